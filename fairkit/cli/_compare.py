"""The compare command."""

import typer

app = typer.Typer()
