"""The default method. docs/auto.md gives the reason for each part, and what it is worth."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass, replace
from itertools import product
from typing import Any

from seqcrowd import progress
from seqcrowd.annotators.blend import Blend
from seqcrowd.chain.inputs import Evidence, Weights
from seqcrowd.chain.model import Decoding, decode
from seqcrowd.data.arrays import Array, Ragged
from seqcrowd.errors import check_choice
from seqcrowd.metrics.scores import METRICS
from seqcrowd.sequence.base import SpanModel, Stored
from seqcrowd.sequence.counts import ExpectedCounts
from seqcrowd.sequence.em import run_em
from seqcrowd.sequence.fit_data import FitData
from seqcrowd.sequence.index import Index
from seqcrowd.sequence.prepared import CorpusStats, PreparedShard
from seqcrowd.sequence.spec import ModelSpec
from seqcrowd.sequence.tagging import TaggerSample, WeightedTagger, with_tagger
from seqcrowd.sequence.tempering import Tempering
from seqcrowd.sequence.tuning import DevScorer, clearly_best
from seqcrowd.sequence.variational import VariationalModel, chain_for, counts_of
from seqcrowd.text.crf import EncoderCRF, SparseCRF
from seqcrowd.text.folds import CrossFittedTagger

_FIRST_ROUNDS = 5
_PASSES = 3  # Each trains the tagger anew, then runs one round with it.

# ExpectedCounts are drawn toward majority vote's: halfway in a corpus with this many marked spans.
_ANCHOR_SPANS = 200

# Weights of evidence where all spans are single tokens, and where all are endless. A corpus lies
# between the two by the share of its marked tokens that continue a span.
_SEQ_WEIGHT = (0.75, 0.55)
_CV_WEIGHT = (0.0, 0.3)
_CM_WEIGHT = (0.0, 0.25)
_WORD_WEIGHT = (0.5, 0.0)
_TAGGER_WEIGHT = (3.0, 4.6)  # For a flawless tagger; a real one's is in proportion to its skill.

_LEAST_SKILL = 0.1
_TRANSITION_DISCOUNT, _ENCODED_TRANSITION_DISCOUNT = 0.5, 0.2
_KNOWN_WEIGHT = 4.0  # How many times more a known answer tells of an annotator than an inferred.

# What tuning answers may multiply the weights by, if they show a gain of so many standard errors.
_TAGGER_FACTORS = (1.0, 0.0, 0.5, 1.5)
_TOKENWISE_FACTORS = (1.0, 0.5, 2.0)
_LEAST_GAIN = 2.0


@dataclass(kw_only=True, eq=False)
class Auto(VariationalModel):
    """BSC with settings chosen from the votes alone, and a tagger as a further witness.

    Parameters
    ----------
    encoder : str, optional
        A Hugging Face encoder, by hub name or folder, for the tagger to read through.
    use_text : bool
        Whether the words are evidence at all, through emissions and the tagger.
    tune_metric : {"strict", "relaxed"}
        The F1 that settings are chosen by when `fit` is given `tune_on`.
    n_jobs : int, optional
        Threads to use; all cores by default. No result depends on it.

    Attributes
    ----------
    labels_, annotators_ : tuple of str
    """

    encoder: str | None = None
    use_text: bool = True
    tune_metric: str = "strict"

    def describe(self) -> str:
        return self._description

    def _fit(self, data: FitData, prior: SpanModel | None, start: SpanModel | None) -> None:
        check_choice("tuning metric", self.tune_metric, METRICS)
        data = replace(data, prior=counts_of(prior, "prior"))
        earlier = counts_of(start, "start")
        trust = data.majority_accuracy()
        shrinkage = trust * _ANCHOR_SPANS / max(_ANCHOR_SPANS + data.stats.n_spans, 1)
        counts = data.majority_counts()
        fixed = counts * shrinkage + data.known_counts() * _KNOWN_WEIGHT

        def adjust(counts: ExpectedCounts) -> ExpectedCounts:
            return data.add_prior(counts * (1 - shrinkage) + fixed)

        spec, witness = _first_recipe(data.stats, self.use_text), None
        counts = adjust(counts * trust)
        if earlier is not None:
            counts = (counts + earlier.onto(data.index)) * 0.5
        counts = run_em(data.evidence, spec, counts, _FIRST_ROUNDS, adjust=adjust).counts
        kind = EncoderCRF(self.encoder) if self.encoder else SparseCRF()
        limit = min(120_000 if self.encoder else 250_000, 3_000_000 // data.index.n_tags)
        sample = TaggerSample.draw(data, kind, limit, None) if self.use_text else None
        with progress.task("Training the tagger", _PASSES) as advance:
            for _ in range(_PASSES):
                fitted = sample and sample.fit_tagger(spec, counts, witness, self.n_jobs)
                if not fitted or fitted.heldout_f1 < _LEAST_SKILL:
                    break
                weight = _between(_TAGGER_WEIGHT, data.stats) * fitted.heldout_f1
                spec, witness = _weigh(spec, fitted, weight)
                evidence = data.prepared.derive(_encode, data.index, witness)
                counts = run_em(evidence, spec, counts, 1, adjust=adjust).counts
                advance(1)

        tuning = []
        if data.tune_on is None:
            self._calibration = Tempering.untuned(shrinkage if witness else 1)
        else:
            scorer = DevScorer(data.tune_on, data.labels, self.tune_metric)
            untuned, (spec, witness) = spec, _tune(scorer, spec, counts, witness)
            self._calibration = Tempering.fit(scorer, *_chain(scorer.shard, spec, counts, witness))
            done = "calibrated" if spec is untuned else "reweighted and calibrated"
            tuning = [f"{done} by the tuning answers"]
        self._keep(spec, counts)
        self._witness = witness
        self._description = "; ".join([*self._choices(data.stats, shrinkage), *tuning])

    def _choices(self, stats: CorpusStats, shrinkage: float) -> Iterator[str]:
        yield f"weights for spans of {stats.n_span_tokens / max(stats.n_spans, 1):.1f} tokens"
        if shrinkage >= 0.05:
            yield f"held {shrinkage:.0%} to majority vote, as the project is small"
        reading = f" reading {self.encoder}" if self.encoder else ""
        if witness := self._witness:
            skill = f"held-out F1 {witness.heldout_f1:.2f}"
            yield f"a tagger at weight {witness.weight:.1f}{reading} ({skill})"
        else:
            yield f"no tagger, as one{reading} did not help" if self.use_text else "no tagger"

    def _run_chain(self, part: PreparedShard, asked: Ragged) -> Decoding:
        chain = _chain(part, self._spec, self._counts, self._witness)
        return self._calibration.decode(*chain, asked)

    def _to_stored(self) -> Stored:
        content, arrays = super()._to_stored()
        content |= {"calibration": asdict(self._calibration), "description": self._description}
        if witness := self._witness:
            content["tagger"] = {"skill": witness.heldout_f1, "weight": witness.weight}
            for i, fold in enumerate(witness.folds.taggers):
                arrays |= {f"tagger.{i}.{name}": a for name, a in fold.to_stored().items()}
        return content, arrays

    def _restore(self, content: dict[str, Any], arrays: dict[str, Array]) -> None:
        super()._restore(content, arrays)
        self._calibration = Tempering(**content["calibration"])
        self._description, self._witness = content["description"], None
        if "tagger" in content:
            labels = self._counts.index.labels
            taggers: list[Any] = []
            for i in range(5):
                own = {
                    name.split(".")[-1]: a
                    for name, a in arrays.items()
                    if name.startswith(f"tagger.{i}.")
                }
                kind = EncoderCRF(self.encoder) if self.encoder else SparseCRF()
                taggers.append(kind.from_stored(own, labels))
            skill, weight = content["tagger"].values()
            self._witness = WeightedTagger(CrossFittedTagger(taggers, labels, None), skill, weight)


def _between(weights: tuple[float, float], stats: CorpusStats) -> float:
    inside = 1 - stats.n_spans / max(stats.n_span_tokens, 1)
    return weights[0] + (weights[1] - weights[0]) * inside


def _first_recipe(stats: CorpusStats, use_text: bool) -> ModelSpec:
    blend = Blend(
        seq_weight=_between(_SEQ_WEIGHT, stats),
        cv_weight=_between(_CV_WEIGHT, stats),
        cm_weight=_between(_CM_WEIGHT, stats),
    )
    return ModelSpec(annotator_model=blend, word_weight=_between(_WORD_WEIGHT, stats) * use_text)


def _weigh(
    spec: ModelSpec, witness: WeightedTagger, weight: float
) -> tuple[ModelSpec, WeightedTagger]:
    """Weigh the tagger, and nearly as much the transitions that it was trained against."""
    discount = (
        _ENCODED_TRANSITION_DISCOUNT
        if isinstance(witness.folds.taggers[0], EncoderCRF)
        else _TRANSITION_DISCOUNT
    )
    transition_weight = max(1.0, weight - discount)
    return replace(spec, transition_weight=transition_weight), replace(witness, weight=weight)


def _tune(
    scorer: DevScorer, spec: ModelSpec, counts: ExpectedCounts, witness: WeightedTagger | None
) -> tuple[ModelSpec, WeightedTagger | None]:
    """Return the weights that decode the scorer's documents best, if they are clearly better."""
    evidence, _ = chain_for(scorer.shard, spec, counts)
    scores = replace(witness, weight=1.0).scores(scorer.shard.corpus.documents) if witness else None
    blend = spec.annotator_model
    assert isinstance(blend, Blend)
    candidates, tallies = [], []
    for tokenwise, tagger in product(_TOKENWISE_FACTORS, _TAGGER_FACTORS if witness else [1.0]):
        other = replace(
            blend, cv_weight=tokenwise * blend.cv_weight, cm_weight=tokenwise * blend.cm_weight
        )
        varied, heard = replace(spec, annotator_model=other), None
        if witness and scores is not None:
            varied, heard = _weigh(varied, witness, tagger * witness.weight)
            evidence = evidence.with_scores(heard.weight * scores)
        candidates.append((varied, heard if tagger else None))
        tallies.append(
            scorer.counts(decode(evidence, chain_for(scorer.shard, varied, counts)[1]).spans)
        )
    best = clearly_best(tallies, _LEAST_GAIN)
    return candidates[best] if best else (spec, witness)


def _encode(part: PreparedShard, index: Index, witness: WeightedTagger) -> Evidence:
    return with_tagger(index.encode(part.corpus, part.fixed), part, witness)


def _chain(
    part: PreparedShard, spec: ModelSpec, counts: ExpectedCounts, witness: WeightedTagger | None
) -> tuple[Evidence, Weights]:
    evidence, weights = chain_for(part, spec, counts)
    return with_tagger(evidence, part, witness), weights
