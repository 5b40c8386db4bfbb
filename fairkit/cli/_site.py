"""The site command."""

import typer

app = typer.Typer()
