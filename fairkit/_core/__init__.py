"""Input handling that the whole library shares."""
