"""Scores and error kinds of spans against spans."""
