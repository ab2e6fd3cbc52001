"""A local web page on which an expert settles disputes, while the model learns from the answers."""
