"""Picture files as upright levels."""
