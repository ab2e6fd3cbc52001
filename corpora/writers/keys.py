"""The names under which our own fields travel inside other tools' data."""

PREFIX = "seqcrowd_"
ID_KEY = f"{PREFIX}id"
