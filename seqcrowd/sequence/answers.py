"""True answers, laid over the shards of a corpus."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from seqcrowd.data.alignment import project, squeeze
from seqcrowd.data.arrays import Ints, Ragged
from seqcrowd.data.corpus import Corpus
from seqcrowd.data.overlaps import flatten
from seqcrowd.data.tags import encode_spans
from seqcrowd.errors import InputError, warn
from seqcrowd.execution.shards import Shards
from seqcrowd.sequence.marks import uncovered


@dataclass(frozen=True, eq=False)
class Answers:
    """Some documents of a corpus, once with the crowd's votes and once with one true answer."""

    crowd: Corpus
    truth: Corpus

    @classmethod
    def find(cls, answers: Corpus, shards: Shards[Corpus], role: str) -> Self:
        """Look up the answered documents; `role` names the answers in messages."""
        ids = {str(name) for name in answers.documents.ids if name is not None}
        crowd = gather(shards, _candidates, ids, set(map(squeeze, answers.documents.texts)))
        truth = project(answers, crowd.documents) if len(crowd) else crowd
        answered = np.flatnonzero(truth.votes.lengths)
        if not len(answered):
            raise InputError(
                f"None of the {role} answers is on a document of the corpus",
                "Give them the corpus's ids or texts",
            )
        if repeated := truth.n_votes - len(answered):
            warn(
                f"{repeated:,} {role} answers are on a document that has another; "
                "that of the annotator last in the alphabet counts."
            )
            truth = truth.keep_votes(np.diff(truth.votes.owners, append=len(truth)) > 0)
        return cls(crowd.take(answered), truth.take(answered))

    def with_labels(self, labels: Sequence[str]) -> Self:
        """Return the answers under these labels, each answer a single tag sequence."""
        truth, overlaps = flatten(self.truth.with_labels(labels))
        overlaps.warn("true answers")
        return replace(self, crowd=flatten(self.crowd.with_labels(labels))[0], truth=truth)

    @property
    def tags(self) -> Ragged:
        """The true tag of each token, or -1 where the answer leaves it open."""
        tags = encode_spans(self.truth.spans, self.truth.documents.offsets)
        tags[uncovered(self.truth)[0]] = -1
        return self.truth.documents.words.holding(tags)

    def tags_by_key(self) -> dict[tuple[str, str], Ints]:
        """Return `tags` under what identifies each document."""
        tags = self.tags
        return {self.truth.documents.key(i): tags[i] for i in range(len(tags))}


def gather(shards: Shards[Corpus], choose: Callable[..., Ints], *arguments: Any) -> Corpus:
    """Bring the documents that ``choose(shard, *arguments)`` picks into this process."""
    return Corpus.concatenate(list(shards.map(_take, choose, arguments)))


def _take(corpus: Corpus, choose: Callable[..., Ints], arguments: tuple[Any, ...]) -> Corpus:
    return corpus.take(choose(corpus, *arguments))


def _candidates(corpus: Corpus, ids: set[str], texts: set[str]) -> Ints:
    pairs = zip(corpus.documents.ids, corpus.documents.texts, strict=True)
    return np.flatnonzero([str(name) in ids or squeeze(text) in texts for name, text in pairs])
