"""Selecting, from the training set alone, whatever the user left open."""
