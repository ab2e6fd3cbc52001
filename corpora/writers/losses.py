"""Say what a format cannot hold."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator

import numpy as np

from seqcrowd.corpora.writers.tasks import Task
from seqcrowd.data.consensus import Consensus
from seqcrowd.data.corpus import Corpus, Vote
from seqcrowd.data.overlaps import flatten, is_outermost
from seqcrowd.errors import warn

_KEEP = "JSONL keeps them."
_DETAILS = {
    "relations": "relations",
    "attributes": "span attributes",
    "categories": "document classes",
    "free text": "free text on documents",
}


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
        "experts": (
            np.count_nonzero(corpus.is_expert),
            "experts' answers as such",
            "now count as votes",
        ),
    }
    for kind, (number, what, fate) in losses.items():
        if number and kind not in holds:
            warn(f"The {format} format cannot hold {what} ({number:,}), so they {fate}. {_KEEP}")
    _warn_of_details(_count_details(corpus), format, holds)
    if corpus.scopes:
        warn("No format holds annotators' label scopes. Declare them again when you read this.")


def warn_of_lost_details(
    shards: Iterable[Consensus], format: str, holds: Collection[str]
) -> Iterator[Consensus]:
    """Pass shards on, then warn of the relations, attributes and classes that a format lacks."""
    counts = Counter[tuple[str, str]]()
    for shard in shards:
        if shard.details is not None:
            counts += _count_details(shard.to_corpus())
        yield shard
    _warn_of_details(counts, format, holds)


def warn_of_lost_task_details(
    tasks: Iterable[Task], format: str, holds: Collection[str]
) -> Iterator[Task]:
    """Like `warn_of_lost_details`, for tasks."""
    counts = Counter[tuple[str, str]]()
    for task in tasks:
        free_text = [name for name, q in task.codebook.classes.items() if q.kind == "text"]
        counts.update(_detail_names(task.as_asked(), free_text))
        yield task
    _warn_of_details(counts, format, holds)


def _count_details(corpus: Corpus) -> Counter[tuple[str, str]]:
    votes = () if corpus.details is None else corpus.iter_votes()
    free_text = [name for name, kind in corpus.schema.kinds.items() if kind == "text"]
    return Counter(key for vote in votes for key in _detail_names(vote, free_text))


def _detail_names(vote: Vote | Task, free_text: Collection[str]) -> Iterator[tuple[str, str]]:
    """Yield the kind and the name of each relation, attribute and class."""
    yield from (("relations", label) for _, _, label in vote.relations)
    yield from (("attributes", name) for _, name, _ in vote.attributes)
    yield from (("free text" if name in free_text else "categories", name) for name in vote.classes)


def _warn_of_details(counts: Counter[tuple[str, str]], format: str, holds: Collection[str]) -> None:
    held = {*holds, "categories", "free text"} if "classes" in holds else holds
    for kind, what in _DETAILS.items():
        lost = [f"{n:,} {name}" for (of, name), n in counts.most_common() if of == kind]
        if lost and kind not in held:
            warn(
                f"The {format} format cannot hold {what}, so these were left out: "
                f"{', '.join(lost)}. {_KEEP}"
            )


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
