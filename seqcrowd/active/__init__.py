"""What to have labelled next, and by whom."""
