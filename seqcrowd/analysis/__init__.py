"""Agreement, annotator ratings, habits and clusters."""
