"""Commands that hand the body to systemd."""

import typer

app = typer.Typer()
