"""The lending command."""

import typer

app = typer.Typer()
