"""Coarsened exact matching, its balance, and pairs within its strata."""
