"""Child processes that can be killed at any moment."""
