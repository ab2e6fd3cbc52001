"""Inference on a chain of tags; knows nothing of annotators."""
