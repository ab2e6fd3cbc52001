"""Words that some annotators put inside the edge of a span and others leave out."""

from collections.abc import Iterator
from itertools import product
from typing import NamedTuple

import numpy as np

from seqcrowd.analysis.examples import MOST_EXAMPLES, Excerpt, excerpt
from seqcrowd.analysis.intervals import stands_out
from seqcrowd.analysis.places import LEAST_MINORITY, fold_case, quote
from seqcrowd.analysis.vote_matrix import VoteMatrix, incidence
from seqcrowd.data.arrays import Array, Bools, Floats, Ints
from seqcrowd.data.corpus import Corpus

_WIDTHS = (1, 2)  # tokens, as in "the" and "Mr ."
_LEAST_CASES = 3
_LEAST_SHARE = 1 / 4000  # of all places, below which a word is not worth a rule
_MOST_ROWS = 12


class Convention(NamedTuple):
    """Words at the `side` ("start" or "end") of spans, on which votes split at `disputed` places.

    `places` counts all where the words stand just inside or outside a span of two or more votes,
    and `labels` are those of the disputed ones. `including` and `excluding` are the annotators who
    mostly do so at the disputed places, and `included` and `excluded` count the votes there.
    """

    side: str
    words: str
    labels: list[str]
    places: int
    disputed: int
    included: int
    excluded: int
    including: list[str]
    excluding: list[str]
    examples: list[Excerpt]


def find_conventions(corpus: Corpus, matrix: VoteMatrix) -> list[Convention]:
    """Return the words that split the votes far more often than other words at that edge do."""
    if not len(matrix.candidates):
        return []
    folded = fold_case(corpus.documents)
    # Two stray bounds are no split if most of the votes on that span end elsewhere.
    n_overlapping = matrix.count_marking(*matrix.same_label_overlaps())
    least_votes = np.maximum(n_overlapping // 2 + 1, LEAST_MINORITY * matrix.n_eligible)
    found = [
        convention
        for side, width in product(("start", "end"), _WIDTHS)
        for convention in _conventions(corpus, matrix, folded, least_votes, side, width)
    ]
    return sorted(found, key=lambda convention: -convention.disputed)[:_MOST_ROWS]


def _conventions(
    corpus: Corpus, matrix: VoteMatrix, folded: Ints, least_votes: Floats, side: str, width: int
) -> Iterator[Convention]:
    rows, first_tokens, is_inside = _edges(corpus, matrix, side, width)
    n_labels = len(corpus.labels)
    keys = first_tokens * n_labels + matrix.candidates.spans.values[rows, 2]
    places, place = np.unique(keys, return_inverse=True)
    tokens, labels = np.divmod(places, n_labels)
    inside, outside = (
        incidence(place[chosen], rows[chosen], len(places), len(matrix.candidates)) @ matrix.marks
        for chosen in (is_inside, ~is_inside)
    )
    n_inside, n_outside = inside.sum(axis=1), outside.sum(axis=1)
    needed = np.full(len(places), 2.0)
    np.maximum.at(needed, place, least_votes[rows])
    n_votes = n_inside + n_outside
    is_compared = n_votes >= needed
    is_split = is_compared & (np.minimum(n_inside, n_outside) >= LEAST_MINORITY * n_votes)

    spellings = folded[tokens] * len(folded) + folded[tokens + width - 1]
    _, word = np.unique(spellings, return_inverse=True)
    disputed, compared, lead = (
        np.bincount(word, x * is_compared) for x in (is_split, 1, n_inside - n_outside)
    )
    rate = _rate_of_the_others(disputed, compared, lead > 0)
    n_tests = 2 * len(_WIDTHS) * int(np.sum(compared >= _LEAST_CASES))
    is_common = disputed >= max(_LEAST_CASES, _LEAST_SHARE * compared.sum())
    for i in np.flatnonzero(is_common & stands_out(disputed, compared, rate, n_tests)):
        own = np.flatnonzero((word == i) & is_split)
        leaning = inside[own].sum(axis=0) - outside[own].sum(axis=0)
        shown = own[np.linspace(0, len(own) - 1, MOST_EXAMPLES).astype(int)]
        documents = np.searchsorted(corpus.documents.offsets, tokens[shown], side="right") - 1
        starts = tokens[shown] - corpus.documents.offsets[documents]
        # The next token of the span is quoted too, so that both readings touch the stretch.
        stretch = (0, width + 1) if side == "start" else (-1, width)
        yield Convention(
            side=side,
            words=quote(corpus.documents, documents[0], starts[0], starts[0] + width),
            labels=[corpus.labels[label] for label in np.unique(labels[own])],
            places=int(compared[i]),
            disputed=len(own),
            included=int(n_inside[own].sum()),
            excluded=int(n_outside[own].sum()),
            including=_strongest(corpus, leaning),
            excluding=_strongest(corpus, -leaning),
            examples=[
                excerpt(corpus, x, *(at + stretch)) for x, at in zip(documents, starts, strict=True)
            ],
        )


def _edges(corpus: Corpus, matrix: VoteMatrix, side: str, width: int) -> tuple[Ints, Ints, Bools]:
    """Return the runs of `width` tokens just inside and just outside one side of the candidates.

    For each run: its candidate, the corpus position of its first token, and whether it is inside.
    """
    start, end = matrix.candidates.spans.values[:, :2].T
    inside, outside = (start, start - width) if side == "start" else (end - width, end)
    has_inside = end - start > width
    has_outside = (outside >= 0) & (outside + width <= corpus.documents.lengths[matrix.documents])
    rows = np.append(np.flatnonzero(has_inside), np.flatnonzero(has_outside))
    first = np.append(inside[has_inside], outside[has_outside])
    is_inside = np.arange(len(rows)) < has_inside.sum()
    return rows, corpus.documents.offsets[matrix.documents[rows]] + first, is_inside


def _rate_of_the_others(cases: Array, trials: Array, is_inside: Bools) -> Floats:
    """Return each word's smoothed rate of cases among the other words that mostly lie on its side.

    A slip cuts a span's own word more often than it adds a neighbour, so the two are kept apart.
    """
    side = is_inside.astype(np.int64)
    others, chances = (np.bincount(side, x, 2)[side] - x for x in (cases, trials))
    rate: Floats = (others + 1) / (chances + 10)
    return rate


def _strongest(corpus: Corpus, leaning: Floats) -> list[str]:
    order = np.argsort(-leaning, kind="stable")
    return [corpus.annotators[i] for i in order[leaning[order] > 0]]
