"""Sources whose silence is no evidence against a span."""

from collections.abc import Collection

import numpy as np

from seqcrowd.annotators.base import sum_rows
from seqcrowd.data.arrays import Bools, Floats, Ragged
from seqcrowd.data.candidates import Candidates
from seqcrowd.data.corpus import Corpus
from seqcrowd.metrics.matching import has_equal, overlapping_pairs
from seqcrowd.sequence.ballots import Ballots
from seqcrowd.text.phrases import find_phrases
from seqcrowd.errors import InputError, option
from seqcrowd.sequence.prepared import CorpusStats

Abstains = str | Collection[str] | None


def declared_abstainers(abstains: Abstains, stats: CorpusStats) -> tuple[str, ...]:
    """Return the sources that the setting `abstains` names, with those that the input declares."""
    names = {abstains} if isinstance(abstains, str) else set(abstains or ())
    if names == {"none"}:
        return ()
    if names == {"all"}:
        return tuple(sorted(stats.annotators))
    if unknown := sorted(names - stats.annotators):
        raise InputError(
            f"{option('abstains', unknown[0])} names no annotator",
            f"Give all, none, or names such as {min(stats.annotators)!r}",
        )
    return tuple(sorted(names | stats.abstainers))


def consistency(corpus: Corpus) -> Floats:
    """Return for each annotator the chance of marking a phrase that they marked elsewhere.

    It is near 1 for rules, about 0.8 for people, and near 0 for those who mark at random.
    """
    candidates = Candidates.from_corpus(corpus)
    offered = find_phrases(corpus.documents, candidates.spans).take(corpus.votes.owners)
    marked = has_equal(_unlabelled(offered), _unlabelled(corpus.spans))
    touched = np.zeros(len(marked), bool)
    touched[overlapping_pairs(offered, corpus.spans)[0]] = True

    n_annotators = len(corpus.annotators)
    keys = offered.values[:, 2] * n_annotators + corpus.votes.values[offered.owners]
    keys, group = np.unique(keys, return_inverse=True)
    n_seen, n_touched, n_marked = (np.bincount(group, x, len(keys)) for x in (None, touched, marked))
    weight = n_marked * (n_seen > 1)
    repeated = weight * (n_touched - 1) / np.maximum(n_seen - 1, 1)
    successes, trials = (np.bincount(keys % n_annotators, x, n_annotators) for x in (repeated, weight))
    return (successes + 0.7 * 4) / (trials + 4)


def _unlabelled(spans: Ragged) -> Ragged:
    return spans.holding(spans.values * [1, 1, 0])
