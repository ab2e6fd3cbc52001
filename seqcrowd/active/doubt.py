"""How much of the doubt about a document one more vote would remove.

The doubt between tags i and j at a token is sqrt(p_i p_j), Bhattacharyya's bound on the chance
of choosing the wrong one. A vote multiplies its expectation by exactly sum_k sqrt(c_ik c_jk),
where c is the voter's confusion matrix, so the worth of a vote is known before it is given, and
so is that of the next. The square root also tempers overconfident posteriors.
"""

from collections.abc import Sequence

import numpy as np

from seqcrowd.active.situation import Situation
from seqcrowd.data.arrays import Floats, Ints, positions
from seqcrowd.data.consensus import Consensus
from seqcrowd.data.corpus import Corpus
from seqcrowd.data.overlaps import flatten
from seqcrowd.data.tags import OUTSIDE, is_inside, label_of
from seqcrowd.sequence.token_labels import token_labels, uncovered

_MAX_PAIRS = 256
_CROWD_PRIOR = 5.0
# A trace of doubt that any vote halves. It orders documents of which the consensus says nothing.
_TRACE = 1e-6


class Doubt:
    """The doubt per token that each document is expected to keep, by pair of tags.

    The votes that are out count as given. Annotators are numbered as on the roster.
    """

    def __init__(self, situation: Situation) -> None:
        corpus, consensus = situation.corpus, situation.consensus
        names = list(dict.fromkeys([*situation.roster, *(name for _, name in situation.out)]))
        self._n_roster = len(situation.roster)
        self._labels = consensus.labels if consensus else ()
        self._pairs: Ints = np.empty((0, 2), np.int64)
        self._left = _TRACE * 0.5 ** corpus.votes.lengths[:, None]
        self._kept = np.full((len(names), 1), 0.5)
        if consensus is not None:
            self._pairs, doubt = _doubt_by_pair(consensus)
            roots = np.sqrt(confusions(corpus, consensus, names))
            likeness = (roots @ roots.transpose(0, 2, 1))[:, *self._pairs.T]
            self._left = np.hstack([doubt, self._left])
            self._kept = np.hstack([np.minimum(likeness, 1), self._kept])
        self._removed = 1 - self._kept[: self._n_roster]
        for document, name in situation.out:
            self.expect(document, names.index(name))

    def gains(self, documents: int | Ints) -> Floats:
        """Return the doubt per token that each annotator's vote would remove."""
        gains: Floats = self._left[documents] @ self._removed.T
        return gains

    def expect(self, document: int, annotator: int) -> None:
        """Count on a vote."""
        self._left[document] *= self._kept[annotator]

    def question(self, document: int, annotator: int) -> str | None:
        """Name what a vote would do most to settle, if there is anything."""
        pair = int(np.argmax(self._left[document] * self._removed[annotator]))
        if pair == len(self._pairs):
            return None
        tags = self._pairs[pair]
        first, second = (self._labels[label] for label in label_of(tags))
        if tags[0] != OUTSIDE and first != second:
            return f"whether a span is {first} or {second}"
        if is_inside(tags[1]):
            return f"where a span of {second} starts or ends"
        return f"whether there is a span of {second}"


def confusions(corpus: Corpus, consensus: Consensus, names: Sequence[str]) -> Floats:
    """Return how annotators answer, of shape (annotator, true tag, given tag).

    They are measured against the consensus, so any method will do, and drawn towards the crowd as
    a whole, which is all that is known of a newcomer. A document's only vote is left out, since the
    consensus can only repeat it.
    """
    assert consensus.probabilities is not None
    corpus = corpus.keep_votes(corpus.votes.lengths[corpus.votes.owners] > 1)
    corpus, _ = flatten(corpus.with_labels(consensus.labels))
    truth, n_tags = consensus.probabilities, corpus.n_tags
    # The last row stays empty, for the names that have not voted.
    counts = np.zeros((len(corpus.annotators) + 1, n_tags, n_tags))
    marks, (open_token, open_by) = token_labels(corpus), uncovered(corpus)
    np.add.at(counts.transpose(0, 2, 1), (marks.annotator, marks.given), truth[marks.token])

    # All else that an annotator read, they called O.
    read = np.zeros(counts.shape[:2])
    by_document = np.column_stack([_sum_by_document(consensus, column) for column in truth.T])
    np.add.at(read, corpus.votes.values, by_document[corpus.votes.owners])
    np.subtract.at(read, open_by, truth[open_token])
    counts[:, :, OUTSIDE] += np.maximum(read - counts.sum(axis=2), 0)

    crowd = counts.sum(axis=0) + 0.1 + np.eye(n_tags)
    own = counts[positions(names, corpus.annotators)] + _CROWD_PRIOR * _normalised(crowd)
    return _normalised(own)


def _doubt_by_pair(consensus: Consensus) -> tuple[Ints, Floats]:
    """Return the most contested pairs of tags, and each document's mean doubt between them."""
    assert consensus.probabilities is not None
    roots = np.sqrt(consensus.probabilities.T, order="C")
    pairs = np.column_stack(np.triu_indices(len(roots), 1))
    pairs = pairs[np.argsort(-(roots @ roots.T)[*pairs.T], kind="stable")[:_MAX_PAIRS]]
    doubt = np.column_stack([_sum_by_document(consensus, roots[i] * roots[j]) for i, j in pairs])
    return pairs, doubt / np.maximum(consensus.documents.lengths, 1)[:, None]


def _sum_by_document(consensus: Consensus, values: Floats) -> Floats:
    documents = consensus.documents
    sums = np.add.reduceat(np.append(values, 0.0), documents.offsets[:-1])
    return np.where(documents.lengths > 0, sums, 0.0)


def _normalised(counts: Floats) -> Floats:
    shares: Floats = counts / counts.sum(axis=-1, keepdims=True)
    return shares
