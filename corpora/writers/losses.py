"""Say what a format cannot hold."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator

import numpy as np

from seqcrowd.data.consensus import Consensus
from seqcrowd.data.corpus import Corpus
from seqcrowd.data.overlaps import flatten, is_outermost
from seqcrowd.errors import warn

_KEEP = "JSONL keeps them."


def warn_of_lost_votes(corpus: Corpus, format: str, holds: Collection[str]) -> None:
    """Warn of each state of a vote that is in `corpus` but not among what the format `holds`."""
    unvoted = corpus.votes.lengths == 0
    if "skips" in holds:
        unvoted &= corpus.skips.lengths == 0
    losses = {
        "skips": (len(corpus.skips.values), "skips", "were left out"),
        "unvoted": (np.count_nonzero(unvoted), "documents without votes", "were left out"),
        "gaps": (
            np.count_nonzero(corpus.gaps.lengths),
            "partial votes",
            "now say that the rest of their text has no spans",
        ),
    }
    for kind, (number, what, fate) in losses.items():
        if number and kind not in holds:
            warn(f"The {format} format cannot hold {what} ({number:,}), so they {fate}. {_KEEP}")
    if corpus.scopes:
        warn("No format holds annotators' label scopes. Declare them again when you read this.")


def without_overlaps(corpus: Corpus, where: str, keep: str = _KEEP) -> Corpus:
    """Return votes that tags can spell, and warn of what that cost."""
    flat, overlaps = flatten(corpus)
    if overlaps.merged or overlaps.dropped:
        warn(
            f"{where} cannot hold overlapping spans: {overlaps.merged:,} merged with one of the "
            f"same label, {overlaps.dropped.total():,} left out for a longer one. {keep}"
        )
    return flat


def warn_of_inner_spans(shards: Iterable[Consensus], where: str, keep: str) -> Iterator[Consensus]:
    """Pass shards on to a writer of tags, then warn of the spans that those tags left out."""
    nested, layered = Counter[str](), Counter[str]()
    for shard in shards:
        in_first = np.isin(shard.labels, shard.layers[0] if shard.layers else shard.labels)
        labels = shard.spans.values[:, 2]
        first_layer = shard.spans.where(in_first[labels])
        inner = first_layer.values[~is_outermost(first_layer), 2]
        nested.update(shard.labels[label] for label in inner.tolist())
        layered.update(shard.labels[label] for label in labels[~in_first[labels]].tolist())
        yield shard
    if layered:
        warn(
            f"{where} can hold the first layer only, and not the spans of "
            f"{', '.join(sorted(layered))} ({layered.total():,}). {keep}"
        )
    if nested:
        warn(
            f"{where} cannot hold nested or overlapping spans, so the shorter ones were left out: "
            f"{', '.join(f'{n:,} {label}' for label, n in nested.most_common())}. {keep}"
        )


warn_of_later_layers = warn_of_inner_spans
