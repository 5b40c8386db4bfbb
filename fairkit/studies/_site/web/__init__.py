"""The Flask application: its routes, templates and styles."""
