"""A trained model, and what can be asked of it."""
