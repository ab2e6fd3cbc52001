"""The projects on which the default is fitted and scored: real corpora, and variations of them."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

import seqcrowd
from benchmarks.auto_grid import simulated, subsample
from benchmarks.common import answered, crowd, gold
from seqcrowd.data.corpus import Vote
from seqcrowd.simulation.crowds import simulate_crowd

KINDS = {
    "Crowds": ("ner", "pico", "oei", "ebm-interventions"),
    "Teams": ("nemo", "measeval", "redewiedergabe"),
    "Models": ("conll03-systems",),
    "Rules": ("wikigold-rules", "bc5cdr-rules", "restaurant-rules"),
}
CORPORA = [name for names in KINDS.values() for name in names]

WORD_LISTS = {
    "LOC": "Germany France Britain Russia China Japan Australia Italy Spain Israel England",
    "PER": "Clinton Dole Yeltsin Arafat Lebed Netanyahu",
    "ORG": "Reuters U.N. NATO EU",
    "MISC": "German French British Russian Israeli Dutch",
}


class Project(NamedTuple):
    """Votes, and gold for some of their documents."""

    votes: seqcrowd.Corpus
    gold: seqcrowd.Corpus


def whole(name: str) -> Project:
    """Return a corpus with its dev gold."""
    return Project(crowd(name), gold(name, "dev"))


def sampled(name: str, size: int, votes: int) -> Project:
    """Return so many documents with at most so many votes each."""
    return Project(*subsample(name, size, votes, seed=0))


def some_sources(name: str, sources: Sequence[int]) -> Project:
    """Return a corpus with the votes of some of its sources, by their place in the alphabet."""
    votes = crowd(name)
    return Project(votes.keep_votes(np.isin(votes.votes.values, sources)), gold(name, "dev"))


def with_word_lists() -> Project:
    """Return the NER crowd with a short word list for each label as a further source."""
    corpus = crowd("ner")
    votes, lists = (
        list(corpus.iter_votes()),
        {x: set(words.split()) for x, words in WORD_LISTS.items()},
    )
    for document in range(len(corpus)):
        tokens = corpus.documents.tokens(document)
        for label, words in lists.items():
            spans = [(i, i + 1, label) for i, token in enumerate(tokens) if token in words]
            votes.append(Vote(document, f"list-{label}", spans))
    return Project(seqcrowd.Corpus.from_votes(corpus.documents, votes), gold("ner", "dev"))


def gold_as_votes(every: int) -> Project:
    """Deal 600 gold sentences to two annotators, of whom both read each `every`-th."""
    answers = gold("ner", "dev").take(range(600))
    votes = [
        Vote(vote.document, name, vote.spans)
        for vote in answers.iter_votes()
        for name in ("ab" if vote.document % every == 0 else "ab"[vote.document % 2])
    ]
    return Project(seqcrowd.Corpus.from_votes(answers.documents, votes), answers)


def simulated_on_news(size: int, votes: int) -> Project:
    """Have a simulated crowd annotate real sentences."""
    answers = answered("ner", "dev")
    answers = answers.take(np.flatnonzero(answers.votes.lengths)[:size])
    return Project(simulate_crowd(answers, 5, votes_per_document=votes, random_state=1), answers)


def invented(kind: str, size: int, votes: int) -> Project:
    """Have a simulated crowd annotate invented sentences."""
    return Project(*simulated(kind, size, votes, seed=0))


# Smaller projects than the corpora are, under the corpus that they are made of.
VARIATIONS: dict[str, list[Callable[[], Project]]] = {
    "ner": [
        partial(sampled, "ner", 2800, 2),
        partial(sampled, "ner", 400, 3),
        partial(sampled, "ner", 80, 9),
        partial(simulated_on_news, 1500, 3),
        partial(simulated_on_news, 800, 2),
        with_word_lists,
    ],
    "pico": [partial(sampled, "pico", 500, 2), partial(sampled, "pico", 96, 3)],
    "oei": [partial(sampled, "oei", 2318, 2), partial(sampled, "oei", 200, 9)],
    "ebm-interventions": [partial(sampled, "ebm-interventions", 423, n) for n in (3, 5)],
    "nemo": [partial(sampled, "nemo", 500, 2)],
    "redewiedergabe": [partial(sampled, "redewiedergabe", 60, 2)],
    "conll03-systems": [partial(some_sources, "conll03-systems", x) for x in ([1, 4, 9], [2, 10])],
    "wikigold-rules": [
        partial(some_sources, "wikigold-rules", x) for x in ([2, 4, 5, 7, 12, 14], [0, 1, 5, 14])
    ],
    "bc5cdr-rules": [partial(some_sources, "bc5cdr-rules", [3, 5, 8])],
    "invented": [
        partial(invented, "five in all", 300, 4),
        partial(invented, "spammers", 300, 3),
        partial(invented, "boundary errors", 300, 2),
        partial(invented, "copiers", 100, 3),
        partial(invented, "five in all", 30, 3),
    ],
}
