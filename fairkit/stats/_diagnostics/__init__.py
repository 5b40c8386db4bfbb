"""One check for each assumption of a test. They return figures, and never warn."""
