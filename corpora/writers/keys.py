"""The names under which our own fields travel inside other tools' data."""

PREFIX = "seqcrowd_"
ID_KEY = f"{PREFIX}id"
COVERS_KEY = f"{PREFIX}covers"  # The stretches that an answer to the task settles, as JSON.
DOUBTS_KEY = f"{PREFIX}doubts"  # What is in doubt and who said what, in words.
DOUBT_NOTE = "In doubt. "  # Opens the note that we put on a region in Label Studio.

# The choices that stand for a flag's values, so that they differ from the words true and false.
FLAG_CHOICES = {"✓": True, "✗": False}

# The class that a tool's plain list of categories stands for.
DOCCANO_CLASS = "cats"
PRODIGY_CLASS = "accept"

# In spaCy: the span group that `spancat` trains on, and a consensus record in a group's attrs.
SPANCAT_KEY = "sc"
DETAILS_KEY = "seqcrowd"
