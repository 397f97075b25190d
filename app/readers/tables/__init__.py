"""Tables with one sample a row."""
