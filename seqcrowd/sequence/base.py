"""What every aggregator of spans offers."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, BinaryIO, NamedTuple, Self

from seqcrowd import progress
from seqcrowd.data.arrays import Array, Floats
from seqcrowd.data.consensus import Consensus
from seqcrowd.data.corpus import Corpus
from seqcrowd.errors import InputError
from seqcrowd.estimator import Estimator
from seqcrowd.execution.placement import AnyCorpus, as_shards
from seqcrowd.execution.shards import Shards
from seqcrowd.sequence.answers import Answers
from seqcrowd.sequence.parts import Part, Survey, prepare
from seqcrowd.storage.archive import write_archive
from seqcrowd.storage.atomic import PathLike

STORED_KIND = "span model"
STORED_VERSION = 1

Stored = tuple[dict[str, Any], dict[str, Array]]


class Job(NamedTuple):
    """What a model is fitted to; `SpanModel.fit` describes the fields."""

    shards: Shards[Corpus]
    survey: Survey
    labels: tuple[str, ...]
    known: Answers | None
    tune_on: Answers | None
    prior: "SpanModel | None"
    start: "SpanModel | None"


@dataclass(kw_only=True, eq=False)
class SpanModel(Estimator, ABC):
    """An aggregator of spans.

    Parameters
    ----------
    n_jobs : int, optional
        Threads to use; all cores by default. No result depends on it.

    Attributes
    ----------
    labels_, annotators_ : tuple of str
    """

    n_jobs: int | None = None

    @property
    def layers_(self) -> tuple[tuple[str, ...], ...]:
        """The labels that are aggregated together."""
        self._check_fitted()
        return (self.labels_,)

    def fit(
        self,
        corpus: AnyCorpus,
        *,
        known: Corpus | None = None,
        tune_on: Corpus | None = None,
        prior: "SpanModel | None" = None,
        start: "SpanModel | None" = None,
    ) -> Self:
        """Learn from the votes of a corpus.

        Parameters
        ----------
        corpus : Corpus
            Or the shards that `read_sharded` or `distribute` returns.
        known : Corpus, optional
            True answers, which stay fixed and inform the annotator models.
        tune_on : Corpus, optional
            A fair sample of true answers, by which settings are chosen.
        prior : SpanModel, optional
            A model fitted to *other* votes. What it learnt is added to what these votes show.
        start : SpanModel, optional
            A model fitted to much the same votes. The rounds begin where it ended.
        """
        shards = as_shards(corpus, self.n_jobs)
        survey = shards.sum(Survey.of)
        if not survey.n_votes:
            raise InputError("The corpus has no votes", "Give the annotators' spans")
        labels = set(survey.labels).union(known.labels if known else ())
        for earlier in filter(None, (prior, start)):
            earlier._check_fitted()
        self._fit(
            Job(
                shards=shards,
                survey=survey,
                labels=tuple(sorted(labels.union(prior.labels_ if prior else ()))),
                known=Answers.find(known, shards, "known") if known else None,
                tune_on=Answers.find(tune_on, shards, "tuning") if tune_on else None,
                prior=prior,
                start=start,
            )
        )
        return self

    def predict(self, corpus: Corpus, *, known: Corpus | None = None) -> Consensus:
        """Return the consensus on any documents, with new words and annotators or with no votes."""
        parts = list(self.predict_shards(corpus, known=known))
        return Consensus.concatenate(parts, corpus.documents)

    def predict_shards(
        self, corpus: AnyCorpus, *, known: Corpus | None = None
    ) -> Iterator[Consensus]:
        """Like `predict`, but yield the consensus of one shard after another."""
        self._check_fitted()
        shards = as_shards(corpus, self.n_jobs)
        labels = shards.sum(Survey.of).labels.union(known.labels if known else ())
        if unknown := sorted(labels.difference(self.labels_)):
            raise InputError(
                f"The model does not know the label {unknown[0]!r}, only "
                f"{', '.join(self.labels_) or 'O'}",
                "Map the label to one of those, or fit the model again",
            )
        return self._predict(shards, Answers.find(known, shards, "known") if known else None)

    def fit_predict(
        self, corpus: Corpus, *, known: Corpus | None = None, **others: Any
    ) -> Consensus:
        """`fit`, then `predict` the same corpus."""
        return self.fit(corpus, known=known, **others).predict(corpus, known=known)

    def save(self, target: PathLike | BinaryIO) -> None:
        """Write the fitted model, for `seqcrowd.load_model`. It holds the corpus's words."""
        self._check_fitted()
        write_archive(target, STORED_KIND, STORED_VERSION, *self._to_stored())

    def confusion(self, annotators: Sequence[str] | None = None) -> Floats:
        """Return the probability of each tag that annotators might give.

        The shape is (annotator, previous tag, true tag, given tag), with a single previous tag
        unless the annotator model is sequential. A name not seen in the fit gets the prior.
        """
        raise InputError("This method has no model of the annotators", "Use another method")

    @abstractmethod
    def describe(self) -> str:
        """Say in a line how the fitted model works."""

    @abstractmethod
    def _fit(self, job: Job) -> None: ...

    def _predict(self, shards: Shards[Corpus], known: Answers | None) -> Iterator[Consensus]:
        with progress.task("Decoding", len(shards)) as advance:
            for consensus in prepare(shards, self.labels_, known).map(_decode, self):
                yield consensus
                advance(1)

    @abstractmethod
    def _decode(self, part: Part) -> Consensus: ...

    def _to_stored(self) -> Stored:
        settings = {name: value for name, value in self.get_params().items() if name != "n_jobs"}
        names = {"labels": self.labels_, "annotators": self.annotators_}
        return {"model": type(self).__name__, "settings": settings, **names}, {}

    def _restore(self, content: dict[str, Any], arrays: dict[str, Array]) -> None:
        self.labels_: tuple[str, ...] = tuple(content["labels"])
        self.annotators_: tuple[str, ...] = tuple(content["annotators"])


def _decode(part: Part, model: SpanModel) -> Consensus:
    return model._decode(part)
