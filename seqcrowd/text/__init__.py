"""What the words say about the tags."""
