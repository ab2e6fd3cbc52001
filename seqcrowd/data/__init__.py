"""Spans, tags, the packed corpus and the consensus."""
