"""The market command."""

import typer

app = typer.Typer()
