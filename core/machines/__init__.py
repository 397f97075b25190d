"""Fitted machines: the only prediction code."""
