"""The aligned rank transform (ART): designs, error models, and the choice of a test."""
