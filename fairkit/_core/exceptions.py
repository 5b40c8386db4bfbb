"""Warnings that users can filter."""


class FairnessWarning(UserWarning):
    """A result is less fair, or less certain, than was asked for."""


class TableWarning(UserWarning):
    """Reading a table took a judgement that its owner should know of."""
