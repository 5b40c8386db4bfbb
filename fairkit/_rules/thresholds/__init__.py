"""The exact search for a threshold for each group."""
