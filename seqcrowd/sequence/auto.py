"""The default method. docs/auto.md gives the reason for each part, and what it is worth."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass, replace
from itertools import product
from typing import Any

from seqcrowd import progress
from seqcrowd.annotators.blend import Blend
from seqcrowd.chain.model import Decoding, Features, Weights
from seqcrowd.data.arrays import Array, Ragged
from seqcrowd.errors import check_choice
from seqcrowd.sequence.base import Job, Stored
from seqcrowd.sequence.calibration import Calibration
from seqcrowd.sequence.counts import Counts
from seqcrowd.sequence.index import Index
from seqcrowd.sequence.parts import Part, Survey
from seqcrowd.sequence.recipe import Recipe
from seqcrowd.sequence.rounds import run_rounds
from seqcrowd.sequence.tagging import Lessons, Witness, with_witness
from seqcrowd.sequence.tuning import METRICS, Judge, clearly_best
from seqcrowd.sequence.variational import Training, VariationalModel, chain_for
from seqcrowd.text.tagger import Tagger

_FIRST_ROUNDS = 5
_PASSES = 3  # Each trains the tagger anew, then runs one round with it.

# Counts are drawn toward majority vote's: halfway in a corpus with this many marked spans.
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

    def _fit(self, job: Job) -> None:
        check_choice("tuning metric", self.tune_metric, METRICS)
        training = Training(job)
        trust = training.trust_in_majority()
        anchor = trust * _ANCHOR_SPANS / max(_ANCHOR_SPANS + job.survey.n_spans, 1)
        counts = training.majority_counts()
        fixed = counts * anchor + training.known_counts() * _KNOWN_WEIGHT

        def adjust(counts: Counts) -> Counts:
            return training.with_history(counts * (1 - anchor) + fixed)

        recipe, witness = _first_recipe(job.survey, self.use_text), None
        counts = adjust(counts * trust)
        counts = (counts + training.start) * 0.5 if training.start else counts
        counts = run_rounds(training.features, recipe, counts, _FIRST_ROUNDS, adjust=adjust).counts
        lessons = Lessons.draw(job, self.encoder) if self.use_text else None
        with progress.task("Training the tagger", _PASSES) as advance:
            for _ in range(_PASSES):
                pupil = lessons and lessons.teach(recipe, counts, witness, self.n_jobs)
                if not pupil or pupil.skill < _LEAST_SKILL:
                    break
                weight = _between(_TAGGER_WEIGHT, job.survey) * pupil.skill
                recipe, witness = _weigh(recipe, pupil, weight)
                features = training.parts.derive(_encode, training.index, witness)
                counts = run_rounds(features, recipe, counts, 1, adjust=adjust).counts
                advance(1)

        tuning = []
        if job.tune_on is None:
            self._calibration = Calibration.untuned(anchor if witness else 1)
        else:
            judge = Judge(job.tune_on.with_labels(job.labels), self.tune_metric)
            untuned, (recipe, witness) = recipe, _tune(judge, recipe, counts, witness)
            self._calibration = Calibration.fit(judge, *_chain(judge.part, recipe, counts, witness))
            done = "calibrated" if recipe is untuned else "reweighted and calibrated"
            tuning = [f"{done} by the tuning answers"]
        self._keep(recipe, counts)
        self._witness = witness
        self._description = "; ".join([*self._choices(job.survey, anchor), *tuning])

    def _choices(self, survey: Survey, anchor: float) -> Iterator[str]:
        yield f"weights for spans of {survey.n_span_tokens / max(survey.n_spans, 1):.1f} tokens"
        if anchor >= 0.05:
            yield f"held {anchor:.0%} to majority vote, as the project is small"
        reading = f" reading {self.encoder}" if self.encoder else ""
        if witness := self._witness:
            skill = f"held-out F1 {witness.skill:.2f}"
            yield f"a tagger at weight {witness.weight:.1f}{reading} ({skill})"
        else:
            yield f"no tagger, as one{reading} did not help" if self.use_text else "no tagger"

    def _run_chain(self, part: Part, asked: Ragged) -> Decoding:
        chain = _chain(part, self._recipe, self._counts, self._witness)
        return self._calibration.decode(*chain, asked)

    def _to_stored(self) -> Stored:
        content, arrays = super()._to_stored()
        content |= {"calibration": asdict(self._calibration), "description": self._description}
        if witness := self._witness:
            content["tagger"] = {"skill": witness.skill, "weight": witness.weight}
            arrays |= {f"tagger.{name}": a for name, a in witness.tagger.to_stored().items()}
        return content, arrays

    def _restore(self, content: dict[str, Any], arrays: dict[str, Array]) -> None:
        super()._restore(content, arrays)
        self._calibration = Calibration(**content["calibration"])
        self._description, self._witness = content["description"], None
        if "tagger" in content:
            own = {name[7:]: a for name, a in arrays.items() if name.startswith("tagger.")}
            tagger = Tagger.from_stored(own, self._counts.index.n_tags)
            self._witness = Witness(tagger, self.encoder, **content["tagger"])


def _between(weights: tuple[float, float], survey: Survey) -> float:
    inside = 1 - survey.n_spans / max(survey.n_span_tokens, 1)
    return weights[0] + (weights[1] - weights[0]) * inside


def _first_recipe(survey: Survey, use_text: bool) -> Recipe:
    blend = Blend(
        seq_weight=_between(_SEQ_WEIGHT, survey),
        cv_weight=_between(_CV_WEIGHT, survey),
        cm_weight=_between(_CM_WEIGHT, survey),
    )
    return Recipe(annotator_model=blend, word_weight=_between(_WORD_WEIGHT, survey) * use_text)


def _weigh(recipe: Recipe, witness: Witness, weight: float) -> tuple[Recipe, Witness]:
    """Weigh the tagger, and nearly as much the transitions that it was trained against."""
    discount = _ENCODED_TRANSITION_DISCOUNT if witness.encoder else _TRANSITION_DISCOUNT
    transition_weight = max(1.0, weight - discount)
    return replace(recipe, transition_weight=transition_weight), replace(witness, weight=weight)


def _tune(
    judge: Judge, recipe: Recipe, counts: Counts, witness: Witness | None
) -> tuple[Recipe, Witness | None]:
    """Return the weights that decode the judge's documents best, if they are clearly better."""
    features, _ = chain_for(judge.part, recipe, counts)
    scores = replace(witness, weight=1.0).scores(judge.part.corpus.documents) if witness else None
    blend = recipe.annotator_model
    assert isinstance(blend, Blend)
    candidates, tallies = [], []
    for tokenwise, tagger in product(_TOKENWISE_FACTORS, _TAGGER_FACTORS if witness else [1.0]):
        other = replace(
            blend, cv_weight=tokenwise * blend.cv_weight, cm_weight=tokenwise * blend.cm_weight
        )
        varied, heard = replace(recipe, annotator_model=other), None
        if witness and scores is not None:
            varied, heard = _weigh(varied, witness, tagger * witness.weight)
            features = features.with_scores(heard.weight * scores)
        candidates.append((varied, heard if tagger else None))
        tallies.append(judge.counts(features, chain_for(judge.part, varied, counts)[1]))
    best = clearly_best(tallies, _LEAST_GAIN)
    return candidates[best] if best else (recipe, witness)


def _encode(part: Part, index: Index, witness: Witness) -> Features:
    return with_witness(index.encode(part.corpus, part.fixed), part, witness)


def _chain(
    part: Part, recipe: Recipe, counts: Counts, witness: Witness | None
) -> tuple[Features, Weights]:
    features, weights = chain_for(part, recipe, counts)
    return with_witness(features, part, witness), weights
