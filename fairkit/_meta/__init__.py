"""What wrapping a model takes: base classes, cross-fitting, hidden columns and saved state."""
