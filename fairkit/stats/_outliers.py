"""The former place of the check for outliers."""

from fairkit.stats._diagnostics.outliers import GROSS, describe_outliers, find_outliers

__all__ = ["GROSS", "describe_outliers", "find_outliers"]
