"""Aggregators of spans."""
