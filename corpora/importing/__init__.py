"""The one path from files to a corpus, which all readers share. It starts in `pipeline`."""
