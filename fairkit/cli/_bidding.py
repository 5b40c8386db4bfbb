"""The bidding command."""

import typer

app = typer.Typer()
