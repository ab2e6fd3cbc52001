"""What the rounds remember: the votes, every assignment ever made, and the last model."""

import io
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Self

import msgspec
import numpy as np

from seqcrowd.active.situation import Pair
from seqcrowd.data.arrays import Array
from seqcrowd.data.corpus import Corpus
from seqcrowd.data.documents import DocumentId, Documents
from seqcrowd.errors import option, warn
from seqcrowd.sequence.base import SpanModel
from seqcrowd.sequence.methods import load_model
from seqcrowd.storage.archive import Archive
from seqcrowd.storage.rounds import pack_corpus, unpack_corpus

ANYONE = ""
"""Stands in for the annotator while nobody's name is known."""


class Assignment(NamedTuple):
    """A document for an annotator, who is None if anybody may take it.

    `document` is its position in the corpus of the rounds. `score` is the strategy's own.
    """

    id: DocumentId | None
    text: str
    annotator: str | None
    score: float
    reason: str
    document: int


class RoundSummary(NamedTuple):
    """One line of the history.

    `votes`, `labelled` (documents with a vote) and `confidence` (the mean over all documents)
    describe the project as the round began. The rest say what became of its assignments.
    """

    round: int
    votes: int
    labelled: int
    confidence: float | None
    assigned: int
    tokens: int
    returned: int
    skipped: int
    released: int
    out: int


@dataclass
class Round:
    """A round as it is stored, with its picks as (document, annotator, score, reason)."""

    picks: list[tuple[int, str, float, str]]
    votes: int
    labelled: int
    confidence: float | None
    futile: int
    delivered: bool = True
    released: bool = False

    @property
    def worthwhile(self) -> bool:
        """Whether more than a tenth of the picks are likely to pay."""
        return 10 * self.futile < 9 * len(self.picks)


@dataclass
class Ledger:
    """The state of a project.

    `retired` has the fingerprint of each answer that was revised, with the time of the export that
    revised it, if known.
    """

    corpus: Corpus = field(default_factory=lambda: Corpus.from_votes(Documents.from_tokens([]), []))
    rounds: list[Round] = field(default_factory=list)
    roster: dict[str, int | None] | None = None
    retired: dict[str, float | None] = field(default_factory=dict)
    model: SpanModel | None = None

    def assignments(self, *rounds: Round, fate: str | None = None) -> list[Assignment]:
        """Return the assignments of some rounds: all, or those that met a certain fate."""
        ids, texts = self.corpus.documents.ids, self.corpus.documents.texts
        return [
            Assignment(ids[document], texts[document], name or None, score, reason, document)
            for round in rounds
            for (document, name, score, reason), met in zip(
                round.picks, self.fates(round), strict=True
            )
            if fate in (None, met)
        ]

    def pairs(self, fate: str) -> list[Pair]:
        """Return the assignments of all rounds that met a certain fate."""
        found = self.assignments(*self.rounds, fate=fate)
        return [(assignment.document, assignment.annotator or ANYONE) for assignment in found]

    def tokens(self, round: Round) -> int:
        """Return the size of a round in tokens."""
        return int(self.corpus.documents.lengths[[pick[0] for pick in round.picks]].sum())

    def warn_of_stand_ins(self, later: Corpus) -> None:
        """Tell the user if, in a later corpus, strangers have answered what is still out."""
        assigned = {pick[1] for round in self.rounds for pick in round.picks}
        waiting = {document for document, _ in replace(self, corpus=later).pairs("out")}
        voters = {later.annotators[i] for document in waiting for i in later.votes[document]}
        if strangers := sorted(voters - assigned - set(self.corpus.annotators)):
            warn(
                f"{strangers[0]!r} answered a document that is assigned to someone else, and "
                f"still out. If they are one person, give them one name with {option('aliases')}."
            )

    def fates(self, round: Round) -> Iterator[str]:
        """Say of each pick whether it is ``returned``, ``skipped``, ``released`` or ``out``."""
        corpus = self.corpus
        for document, name, _, _ in round.picks:
            for fate, rows in (("returned", corpus.votes), ("skipped", corpus.skips)):
                if any(name in (ANYONE, corpus.annotators[i]) for i in rows[document].tolist()):
                    yield fate
                    break
            else:
                yield "released" if round.released else "out"

    def history(self) -> list[RoundSummary]:
        """Summarise each round."""
        lines = []
        for number, round in enumerate(self.rounds, 1):
            fates = Counter(self.fates(round))
            before = round.votes, round.labelled, round.confidence
            size = len(round.picks), self.tokens(round)
            outcome = fates["returned"], fates["skipped"], fates["released"], fates["out"]
            lines.append(RoundSummary(number, *before, *size, *outcome))
        return lines

    def to_stored(self) -> tuple[dict[str, Any], dict[str, Array]]:
        """Return the content and the arrays of an archive."""
        corpus, arrays = pack_corpus(self.corpus)
        if self.model is not None:
            self.model.save(file := io.BytesIO())
            arrays["model"] = np.frombuffer(file.getvalue(), np.uint8)
        own: dict[str, Any] = {"rounds": self.rounds, "roster": self.roster}
        own["retired"] = sorted(self.retired)
        if times := {key: time for key, time in self.retired.items() if time is not None}:
            own["retired_at"] = times
        return {"corpus": corpus, **msgspec.to_builtins(own)}, arrays

    @classmethod
    def from_stored(cls, archive: Archive) -> Self:
        """Undo `to_stored`."""
        _, content, arrays = archive
        return cls(
            corpus=unpack_corpus(content["corpus"], arrays),
            rounds=msgspec.convert(content["rounds"], list[Round]),
            roster=content["roster"],
            retired=dict.fromkeys(content["retired"]) | content.get("retired_at", {}),
            model=load_model(io.BytesIO(arrays["model"].tobytes())) if "model" in arrays else None,
        )
