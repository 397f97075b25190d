"""Fitting one machine with given settings."""
