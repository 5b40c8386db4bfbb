"""Measures of what advice does to decisions, for any table with a row per decision."""
