"""One class, grade or number per item."""
