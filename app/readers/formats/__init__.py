"""File formats: recognising each, and reading its arrays."""
