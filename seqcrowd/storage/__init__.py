"""Atomic, versioned files of our own."""
