"""Samples, as users give them, brought to the shape and range that a model takes."""
