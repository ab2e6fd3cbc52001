"""The names under which our own fields travel inside other tools' data."""

PREFIX = "seqcrowd_"
ID_KEY = f"{PREFIX}id"

# In spaCy: the span group that `spancat` trains on, and a consensus record in a group's attrs.
SPANCAT_KEY = "sc"
DETAILS_KEY = "seqcrowd"
