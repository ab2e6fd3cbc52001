"""True answers, laid over the shards of a corpus."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from seqcrowd.data.alignment import project, squeeze
from seqcrowd.data.arrays import Bools, Ints, Ragged
from seqcrowd.data.corpus import Corpus
from seqcrowd.data.documents import Documents
from seqcrowd.errors import InputError, warn
from seqcrowd.execution.placement import not_a_corpus
from seqcrowd.execution.shards import Shards
from seqcrowd.sequence.token_labels import uncovered


@dataclass(frozen=True, eq=False)
class Answers:
    """Some documents of a corpus, once with the crowd's votes and once with one true answer."""

    crowd: Corpus
    truth: Corpus

    @classmethod
    def find(cls, answers: Corpus | None, shards: Shards[Corpus], role: str) -> Self | None:
        """Look up the answered documents, if any; `role` names the answers in messages."""
        if answers is None:
            return None
        if not isinstance(answers, Corpus):
            raise not_a_corpus(answers, f"The {role} answers")
        if not len(answers):
            return None
        ids = {str(name) for name in answers.documents.ids if name is not None}
        crowd = gather(shards, _matching, ids, set(map(squeeze, answers.documents.texts)))
        truth = project(answers, crowd.documents) if len(crowd) else crowd
        if not truth.n_votes:
            raise InputError(
                f"None of the {role} answers is on a document of the corpus",
                "Give them the corpus's ids or texts",
            )
        return cls._one_each(crowd, truth, role)

    @classmethod
    def find_known(cls, known: Corpus | None, shards: Shards[Corpus]) -> Self | None:
        """Return the `known` answers and, on the other documents, the votes of experts."""
        given = cls.find(known, shards, "known")
        crowd = gather(
            shards, _with_expert, set() if given is None else set(_keys(given.truth.documents))
        )
        if not len(crowd):
            return given
        experts = cls._one_each(crowd, crowd.keep_votes(crowd.is_expert), "expert")
        if given is None:
            return experts
        return cls(
            Corpus.concatenate([given.crowd, experts.crowd]),
            Corpus.concatenate([given.truth, experts.truth]),
        )

    @classmethod
    def _one_each(cls, crowd: Corpus, truth: Corpus, role: str) -> Self:
        answered = np.flatnonzero(truth.votes.lengths)
        if repeated := truth.n_votes - len(answered):
            warn(
                f"{repeated:,} {role} answers are on a document that has another; "
                "that of the annotator last in the alphabet counts."
            )
            truth = truth.keep_votes(np.diff(truth.votes.owners, append=len(truth)) > 0)
        return cls(crowd.take(answered), truth.take(answered))


def answers_on(truth: Corpus, documents: Documents) -> tuple[Ragged, Bools]:
    """Return the true spans of each of `documents`, and which of their tokens an answer covers."""
    row_of = {key: row for row, key in enumerate(_keys(truth.documents))}
    rows = np.array([row_of.get(key, -1) for key in _keys(documents)], np.int64)
    answered = np.flatnonzero(rows >= 0)
    spans = truth.spans.take(rows[answered])
    covered = np.ones(truth.documents.n_tokens, bool)
    covered[uncovered(truth)[0]] = False
    is_known = np.zeros(documents.n_tokens, bool)
    is_known[documents.words.positions(answered)] = covered[
        truth.documents.words.positions(rows[answered])
    ]
    return Ragged.from_owners(spans.values, answered[spans.owners], len(documents)), is_known


def gather(shards: Shards[Corpus], choose: Callable[..., Ints], *arguments: Any) -> Corpus:
    """Bring the documents that ``choose(shard, *arguments)`` picks into this process."""
    return Corpus.concatenate(list(shards.map(_take, choose, arguments)))


def _take(corpus: Corpus, choose: Callable[..., Ints], arguments: tuple[Any, ...]) -> Corpus:
    return corpus.take(choose(corpus, *arguments))


def _keys(documents: Documents) -> list[tuple[str, str]]:
    return [documents.key(i) for i in range(len(documents))]


def _with_expert(corpus: Corpus, excluded: set[tuple[str, str]]) -> Ints:
    documents = np.unique(corpus.votes.owners[corpus.is_expert]).tolist()
    return np.array([i for i in documents if corpus.documents.key(i) not in excluded], np.int64)


def _matching(corpus: Corpus, ids: set[str], texts: set[str]) -> Ints:
    pairs = zip(corpus.documents.ids, corpus.documents.texts, strict=True)
    return np.flatnonzero([str(name) in ids or squeeze(text) in texts for name, text in pairs])
