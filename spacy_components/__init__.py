"""spaCy factories and readers."""
