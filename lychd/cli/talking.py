"""Commands that speak with an entity."""

import typer

app = typer.Typer()
