"""What the analyses of all protocols share: results, model terms, power and the report."""
