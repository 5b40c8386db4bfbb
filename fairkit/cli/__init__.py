"""The ``fairkit`` command: parsing and printing only."""

from fairkit.cli._app import main

__all__ = ["main"]
