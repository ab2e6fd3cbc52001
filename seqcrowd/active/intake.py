"""Take an export into the votes so far."""

import hashlib
import json
from collections.abc import Set
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from seqcrowd.active.situation import Pair
from seqcrowd.data.alignment import match_documents, project
from seqcrowd.data.arrays import Ints
from seqcrowd.data.corpus import Corpus, Vote
from seqcrowd.data.documents import Documents
from seqcrowd.errors import warn

Answers = dict[Pair, Vote | None]
"""What each annotator made of each document; None is a skip."""


class Intake(NamedTuple):
    """What was new in an export. `revised` counts answers that replaced an earlier one."""

    documents: int
    votes: int
    skips: int
    revised: int


def answers_of(corpus: Corpus) -> Answers:
    """Return the votes and skips of a corpus."""
    answers: Answers = dict.fromkeys(corpus.iter_skips())
    return answers | {vote[:2]: vote for vote in corpus.iter_votes()}


def with_answers(corpus: Corpus, answers: Answers, labels: tuple[str, ...] = ()) -> Corpus:
    """Return the documents of `corpus` with these answers in place of its own."""
    votes = [vote for vote in answers.values() if vote is not None]
    skips = [pair for pair, vote in answers.items() if vote is None]
    packed = Corpus.from_votes(corpus.documents, votes, skips, corpus.labels + labels)
    return replace(packed, scopes=corpus.scopes)


def merge(corpus: Corpus, export: Corpus, retired: Set[str]) -> tuple[Corpus, set[str], Intake]:
    """Add the documents and answers of `export` to `corpus`, whose documents keep their places.

    An annotator's new answer replaces their former one, whose fingerprint joins the `retired`.
    Retired answers are passed over, so that an old export cannot undo a correction.

    Returns
    -------
    corpus : Corpus
    retired : set of str
    intake : Intake
    """
    if not len(corpus):
        return export, set(), Intake(len(export), export.n_votes, len(export.skips.values), 0)
    places = _places(export.documents, corpus.documents)
    new = np.flatnonzero(places < 0)
    places[new] = len(corpus) + np.arange(len(new))
    documents = _extended(corpus.documents, export.documents.take(new))
    answers, retired = answers_of(corpus), set(retired)
    votes = skips = revised = stale = 0
    for pair, vote in _moved(export, documents, places).items():
        if pair not in answers:
            votes, skips = votes + (vote is not None), skips + (vote is None)
        elif vote == answers[pair]:
            continue
        elif _fingerprint(pair, vote) in retired:
            stale += 1
            continue
        else:
            retired.add(_fingerprint(pair, answers[pair]))
            revised += 1
        answers[pair] = vote
    if stale:
        warn(f"{stale:,} of the answers were revised since this export; the revisions stand.")
    grown = replace(corpus, documents=documents, scopes={**corpus.scopes, **export.scopes})
    intake = Intake(len(new), votes, skips, revised)
    return with_answers(grown, answers, export.labels), retired, intake


def _fingerprint(pair: Pair, vote: Vote | None) -> str:
    return hashlib.blake2b(json.dumps(vote or pair).encode(), digest_size=12).hexdigest()


def _moved(export: Corpus, documents: Documents, places: Ints) -> Answers:
    """Return the answers of an export in the positions and tokens of `documents`."""
    numbered = replace(export, documents=replace(export.documents, ids=places.tolist()))
    return answers_of(project(numbered, replace(documents, ids=range(len(documents)))))


def _places(new: Documents, known: Documents) -> Ints:
    """Return where each new document is among the known ones, or -1."""
    places = match_documents(new, known)
    renamed = [
        i
        for i, place in enumerate(places.tolist())
        if place >= 0
        and None not in (new.ids[i], known.ids[place])
        and new.key(i) != known.key(place)
    ]
    # A tool that renumbers does so throughout. A few equal texts are sentences that recur.
    if 2 * len(renamed) > min(len(new), len(known)):
        warn(f"{len(renamed):,} of the documents have new ids, and were known by their text.")
    else:
        places[renamed] = -1
    return places


def _extended(known: Documents, new: Documents) -> Documents:
    """Append documents; one that a tool has given an id already in use goes by its text."""
    used = {str(name) for name in known.ids}
    ids = [None if str(name) in used else name for name in new.ids]
    return Documents.concatenate([known, replace(new, ids=ids)])
