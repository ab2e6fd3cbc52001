"""Part the true answers, whether given apart or as experts' votes, from the votes to be rated."""

import warnings
from dataclasses import replace

import numpy as np

from seqcrowd.data.alignment import project
from seqcrowd.data.arrays import positions
from seqcrowd.data.corpus import Corpus
from seqcrowd.errors import SeqcrowdWarning


def move_answers(corpus: Corpus, answers: Corpus) -> Corpus:
    """Move answers onto the corpus, one for each document. The user has heard what that costs."""
    with warnings.catch_warnings(action="ignore", category=SeqcrowdWarning):
        return _last_votes(project(answers, corpus.documents))


def _last_votes(corpus: Corpus) -> Corpus:
    return corpus.keep_votes(np.diff(corpus.votes.owners, append=len(corpus)) > 0)


def known_answers(corpus: Corpus, known: Corpus | None) -> Corpus | None:
    """Return `known` on the documents of the corpus, and an expert's vote where it has none."""
    if known is not None:
        known = move_answers(corpus, known).with_labels(corpus.labels)
    if not corpus.is_expert.any():
        return known
    experts = _last_votes(corpus.keep_votes(corpus.is_expert))
    if known is None:
        return experts
    rows = np.arange(len(corpus)) + len(corpus) * (known.votes.lengths == 0)
    return replace(Corpus.concatenate([known, experts]).take(rows), documents=corpus.documents)


def without_experts(corpus: Corpus) -> Corpus:
    """Leave out the experts' votes, and the names of those who gave no other."""
    if not corpus.is_expert.any():
        return corpus
    rest = corpus.keep_votes(~corpus.is_expert)
    names = tuple(corpus.annotators[i] for i in np.union1d(rest.votes.values, rest.skips.values))
    number = positions(corpus.annotators, names)
    votes, skips = (who.holding(number[who.values]) for who in (rest.votes, rest.skips))
    return replace(rest, annotators=names, votes=votes, skips=skips)
