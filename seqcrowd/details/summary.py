"""Count the settled relations, attributes and classes, for the line that a command prints."""

from collections import Counter

from seqcrowd.data.consensus import Consensus

_PLURALS = {"relation": "relations", "attribute": "attributes", "class": "classes"}


def count_details(consensus: Consensus) -> Counter[str]:
    """Count the relations, attributes and classes of a consensus. Counts of shards add up."""
    counts = Counter[str]()
    if consensus.details is not None:
        for vote in consensus.to_corpus().iter_votes():
            counts["relation"] += len(vote.relations)
            counts["attribute"] += len(vote.attributes)
            counts["class"] += len(vote.classes)
    return counts


def describe_details(counts: Counter[str]) -> str:
    """Say in a line what `count_details` counted; it is empty for spans alone."""
    parts = [
        f"{n:,} {group if n == 1 else plural}"
        for group, plural in _PLURALS.items()
        if (n := counts[group])
    ]
    return f"Settled {', '.join(parts)}." if parts else ""
