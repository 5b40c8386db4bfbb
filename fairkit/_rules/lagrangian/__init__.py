"""Rules by Lagrange multipliers: any decisions and labels, with or without the group."""
