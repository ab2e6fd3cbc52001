"""Phrases on which the annotators differ, from each other or from themselves."""

from typing import NamedTuple

import numpy as np

from seqcrowd.analysis.examples import MOST_EXAMPLES, Excerpt, excerpt
from seqcrowd.analysis.intervals import stands_out, tail_probability
from seqcrowd.analysis.places import OTHER_BOUNDS, UNMARKED, Places, fold_case, quote
from seqcrowd.data.arrays import Ints, Ragged
from seqcrowd.data.corpus import Corpus

_MOST_ROWS = 20
_MOST_SEARCHED = 300  # phrases whose occurrences are counted
_LEAST_CASES = 2
_LEAST_RARER_SHARE = 0.25


class DisputedPhrase(NamedTuple):
    """A phrase on which votes are split at `disputed` of its `occurrences` in the text.

    `labels`, `other_bounds` and `unmarked` count the votes for each reading at those places.
    `stands_out` says whether it is disputed far more often than spans are in general.
    """

    phrase: str
    occurrences: int
    disputed: int
    labels: dict[str, int]
    other_bounds: int
    unmarked: int
    stands_out: bool
    examples: list[Excerpt]


class Inconsistency(NamedTuple):
    """A phrase that one annotator reads in several ways where the votes as a whole read it alike.

    `labels` and `unmarked` count their readings. `stands_out` says whether that is far more than
    their usual rate of slips would give.
    """

    annotator: str
    phrase: str
    labels: dict[str, int]
    unmarked: int
    stands_out: bool
    examples: list[Excerpt]


def find_disputed_phrases(corpus: Corpus, places: Places) -> list[DisputedPhrase]:
    """Return the phrases that are disputed most, by their count of disputes times its rate."""
    disputed = np.bincount(places.phrases[places.is_split], minlength=len(places.words))
    phrases = np.argsort(-disputed, kind="stable")[:_MOST_SEARCHED]
    phrases = phrases[disputed[phrases] >= _LEAST_CASES]
    if not len(phrases):
        return []
    disputed = disputed[phrases]
    occurrences = _count_occurrences(corpus, [places.words[phrase] for phrase in phrases])
    is_notable = stands_out(disputed, occurrences, places.is_split.mean(), len(places.words))
    found = []
    for i in np.argsort(-(disputed**2) / occurrences, kind="stable")[:_MOST_ROWS]:
        own = np.flatnonzero((places.phrases == phrases[i]) & places.is_split)
        counts = places.counts[own].sum(axis=0)
        closest = own[np.argsort(places.counts[own].max(axis=1) / places.counts[own].sum(axis=1))]
        found.append(
            DisputedPhrase(
                phrase=quote(corpus.documents, *_where(places, own[0])),
                occurrences=int(occurrences[i]),
                disputed=int(disputed[i]),
                labels=_by_label(corpus, counts),
                other_bounds=int(counts[OTHER_BOUNDS]),
                unmarked=int(counts[UNMARKED]),
                stands_out=bool(is_notable[i]),
                examples=[excerpt(corpus, *_where(places, x)) for x in closest[:MOST_EXAMPLES]],
            )
        )
    return found


def find_inconsistencies(corpus: Corpus, places: Places) -> list[Inconsistency]:
    """Return the phrases that one annotator reads most unevenly, the least likely by chance first.

    Places of a phrase are compared only if they have the same commonest reading, a label, so that
    a word with two senses is not held against anyone.
    """
    n_readings, n_annotators = places.counts.shape[1], len(corpus.annotators)
    by_phrase = np.zeros((len(places.words), n_readings))
    np.add.at(by_phrase, places.phrases, places.counts)
    tie_break = by_phrase[places.phrases] / (by_phrase.max(initial=0) + 1)
    commonest = np.argmax(places.counts + tie_break, axis=1)
    senses = places.phrases * n_readings + commonest

    is_read = (places.reading != OTHER_BOUNDS) & (commonest[places.place] < n_readings + UNMARKED)
    place, reading = places.place[is_read], places.reading[is_read] % n_readings
    keys = senses[place] * n_annotators + places.annotator[is_read]
    keys, group, trials = np.unique(keys, return_inverse=True, return_counts=True)
    annotators = keys % n_annotators
    cells, cell_counts = np.unique(group * n_readings + reading, return_counts=True)
    usual = np.zeros(len(keys), np.int64)
    np.maximum.at(usual, cells // n_readings, cell_counts)
    rarer = trials - usual

    is_repeated = trials >= 2 * _LEAST_CASES
    slips, chances = (np.bincount(annotators, x * is_repeated)[annotators] for x in (rarer, trials))
    rate = (slips - rarer * is_repeated + 1) / (chances - trials * is_repeated + 10)
    is_notable = stands_out(rarer, trials, rate, int(is_repeated.sum()))
    is_frequent = np.minimum(usual, rarer) >= _LEAST_CASES
    uneven = np.flatnonzero(is_frequent & (rarer >= _LEAST_RARER_SHARE * trials))
    chance = tail_probability(rarer[uneven], trials[uneven], rate[uneven])
    found = []
    for i in uneven[np.argsort(chance, kind="stable")][:_MOST_ROWS]:
        own = np.flatnonzero(group == i)
        counts = np.bincount(reading[own], minlength=n_readings)
        shown = place[own[np.unique(reading[own], return_index=True)[1]]][:MOST_EXAMPLES]
        found.append(
            Inconsistency(
                annotator=corpus.annotators[annotators[i]],
                phrase=quote(corpus.documents, *_where(places, shown[0])),
                labels=_by_label(corpus, counts),
                unmarked=int(counts[UNMARKED]),
                stands_out=bool(is_notable[i]),
                examples=[excerpt(corpus, *_where(places, x), annotators[i]) for x in shown],
            )
        )
    return found


def _where(places: Places, place: int) -> tuple[int, int, int]:
    start, end = places.bounds[place].tolist()
    return int(places.documents[place]), start, end


def _by_label(corpus: Corpus, counts: Ints) -> dict[str, int]:
    """Name the labels among the counts of readings, commonest first."""
    order = np.argsort(-counts[:UNMARKED], kind="stable").tolist()
    return {corpus.labels[i]: int(counts[i]) for i in order if counts[i]}


def _count_occurrences(corpus: Corpus, phrases: list[tuple[int, ...]]) -> Ints:
    """Count each phrase in the documents that two or more read."""
    folded, documents = fold_case(corpus.documents), corpus.documents.words.owners
    tokens = np.flatnonzero(corpus.votes.lengths[documents] > 1)
    by_word = Ragged.from_owners(tokens, folded[tokens], folded.max() + 1)
    counts = []
    for words in phrases:
        starts = by_word[words[0]]
        starts = starts[starts + len(words) <= corpus.documents.offsets[documents[starts] + 1]]
        for i, word in enumerate(words):
            starts = starts[folded[starts + i] == word]
        counts.append(len(starts))
    return np.array(counts)
