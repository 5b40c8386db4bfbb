"""The public home of the table reader."""

from fairkit._io.table import read_table

__all__ = ["read_table"]
