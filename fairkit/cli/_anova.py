"""The anova command."""

import typer

app = typer.Typer()
