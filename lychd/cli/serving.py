"""The command of the resident Vessel."""

import typer

app = typer.Typer()
