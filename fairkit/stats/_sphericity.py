"""The epsilon below which sphericity counts as lost."""

LOW_EPSILON = 0.85
