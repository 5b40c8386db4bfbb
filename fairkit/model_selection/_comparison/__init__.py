"""Comparing methods over repeated splits.

`compare` reads a table and calls `cost_study` or `regression_study`. Those hand a `problem` and a
table of methods to the `runner`. A new method is one entry in `classifier_methods` or
`regressor_methods`.
"""
