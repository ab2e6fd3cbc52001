"""What the models that run the variational loop have in common."""

import dataclasses
import threading
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from seqcrowd.annotators import AnnotatorModel
from seqcrowd.annotators.names import STORABLE, name_of
from seqcrowd.chain.model import Decoding, Features, Statistics, Weights, decode, expect
from seqcrowd.data.arrays import Array, Floats, Ragged
from seqcrowd.data.consensus import Consensus
from seqcrowd.data.tags import OUTSIDE, legal_moves
from seqcrowd.errors import InputError
from seqcrowd.execution.shards import LocalShards, Shards
from seqcrowd.sequence.assembly import Proposals, assemble
from seqcrowd.sequence.base import Job, SpanModel, Stored
from seqcrowd.sequence.counts import Counts
from seqcrowd.sequence.index import Index
from seqcrowd.sequence.parts import Part, prepare
from seqcrowd.sequence.recipe import Recipe, legal_only
from seqcrowd.sequence.voting import majority_tags, vote_shares

# An update holds several copies of the annotators' table, which may be most of the memory in use.
_one_update_at_a_time = threading.Lock()


class Training:
    """A job's votes, encoded for the chain, with what earlier models contribute."""

    def __init__(self, job: Job) -> None:
        earlier = _counts_of(job.prior, "prior")
        self.parts = prepare(job.shards, job.labels, job.known)
        indices = list(self.parts.map(_index))
        self.index = Index.union([earlier.index, *indices] if earlier else indices)
        self.features = self.parts.derive(_encode, self.index)
        self.history = earlier and earlier.onto(self.index)
        start = _counts_of(job.start, "start")
        self.start = start and start.onto(self.index)
        self._known = job.known and job.known.with_labels(job.labels)

    def known_counts(self) -> Counts:
        """Return the counts of what annotators said where the truth is known."""
        counts = Counts.zero(self.index)
        if known := self._known:
            part = Part.of(known.crowd, self.index.labels, known.tags_by_key())
            return dataclasses.replace(
                counts, cells=self.majority_counts(LocalShards([part])).cells
            )
        return counts

    def trust_in_majority(self) -> float:
        """Return how often majority vote is right about tokens in spans, by the known answers.

        A fit that started from a majority which those refute would stay near it.
        """
        if not self._known:
            return 1.0
        true = self._known.tags.values
        voted = majority_tags(Part.of(self._known.crowd, self.index.labels))
        in_spans = (true >= 0) & ((true != OUTSIDE) | (voted != OUTSIDE))
        return float((np.sum(in_spans & (true == voted)) + 1) / (np.sum(in_spans) + 1))

    def with_history(self, counts: Counts) -> Counts:
        """Add the prior model's counts, if there is one."""
        return counts + self.history if self.history else counts

    def share_counts(self) -> Counts:
        """Return the counts if each tag were true as often as it was voted for."""
        return Counts.from_statistics(self.index, self.parts.sum(_count_shares, self.index))

    def majority_counts(self, parts: Shards[Part] | None = None) -> Counts:
        """Return the counts if majority vote were right, in all parts or in others."""
        parts = self.parts if parts is None else parts
        return Counts.from_statistics(self.index, parts.sum(_count_majority, self.index))


@dataclass(kw_only=True, eq=False)
class VariationalModel(SpanModel):
    """A model whose learnt state is a recipe and its counts."""

    def confusion(self, annotators: Sequence[str] | None = None) -> Floats:
        self._check_fitted()
        names = self.annotators_ if annotators is None else annotators
        fitted, asked = self._counts.index, tuple(sorted(set(names)))
        n_tags = fitted.n_tags
        said = legal_moves(n_tags) if self._recipe.annotator_model.sequential else None
        said = np.ones((1, n_tags), bool) if said is None else said
        keys = np.arange(len(asked))[:, None] * n_tags**2 + np.flatnonzero(said)
        wanted = dataclasses.replace(fitted, annotators=asked, keys=keys.ravel())
        index = Index.union([fitted, wanted])
        table = self._recipe.mean_likelihood(self._counts.onto(index))[wanted.cells_in(index)]
        confusion = np.zeros((len(asked), len(said), n_tags, n_tags))
        confusion[wanted.cells.annotator, wanted.cells.previous, :, wanted.cells.given] = table
        return confusion[[asked.index(name) for name in names]]

    def _keep(self, recipe: Recipe, counts: Counts) -> None:
        self._recipe, self._counts = recipe, counts
        self.labels_, self.annotators_ = counts.index.labels, counts.index.annotators

    def _decode(self, part: Part) -> Consensus:
        proposals = Proposals.of(part.corpus)
        return assemble(part.corpus, proposals, self._run_chain(part, proposals.spans))

    def _run_chain(self, part: Part, asked: Ragged) -> Decoding:
        return decode(*chain_for(part, self._recipe, self._counts), asked)

    def _to_stored(self) -> Stored:
        content, _ = super()._to_stored()
        model = self._recipe.annotator_model
        stored_model = {"name": name_of(model), **vars(model)}
        content["recipe"] = {**vars(self._recipe), "annotator_model": stored_model}
        content["counts"], arrays = self._counts.to_stored()
        return content, arrays

    def _restore(self, content: dict[str, Any], arrays: dict[str, Array]) -> None:
        priors = dict(content["recipe"]["annotator_model"])
        model: AnnotatorModel = STORABLE[priors.pop("name")](**priors)
        recipe = Recipe(**{**content["recipe"], "annotator_model": model})
        self._keep(recipe, Counts.from_stored(content["counts"], arrays))


def chain_for(part: Part, recipe: Recipe, counts: Counts) -> tuple[Features, Weights]:
    """Set up the chain for any documents. It permits valid IOB2 only, whatever the recipe."""
    index = Index.union([counts.index, Index.of(part.corpus)], counts.index.vocabulary)
    with _one_update_at_a_time:
        weights = recipe.update(counts.onto(index)).weights
    features = index.encode(part.corpus, part.fixed)
    return features, weights._replace(transitions=legal_only(weights.transitions))


def _counts_of(model: SpanModel | None, role: str) -> Counts | None:
    if model is None:
        return None
    if not isinstance(model, VariationalModel):
        raise InputError(
            f"A model of {model.describe()} cannot be the {role} of this one",
            "Give one that was fitted by the same method and with the same layers",
        )
    return model._counts


def _index(part: Part) -> Index:
    return Index.of(part.corpus)


def _encode(part: Part, index: Index) -> Features:
    return index.encode(part.corpus, part.fixed)


def _count_shares(part: Part, index: Index) -> Statistics:
    scores = vote_shares(part)
    np.log(np.maximum(scores, 1e-4, out=scores), out=scores)
    return expect(_encode(part, index).with_scores(scores), _indifferent(index))


def _count_majority(part: Part, index: Index) -> Statistics:
    corpus, tags, weights = part.corpus, majority_tags(part), _indifferent(index)
    unvoted = np.repeat(corpus.votes.lengths == 0, corpus.documents.lengths)
    tags[unvoted] = part.fixed[unvoted] if len(part.fixed) else -1
    chain = weights._replace(transitions=legal_only(weights.transitions))
    return expect(index.encode(corpus, tags), chain)


def _indifferent(index: Index) -> Weights:
    heights = len(index.keys) + len(index.annotators), len(index.vocabulary) + 1, 1
    return Weights(*(np.zeros((height, index.n_tags)) for height in heights))
