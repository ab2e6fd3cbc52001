"""The default method. docs/auto.md gives the reason for each part, and what it is worth."""

from dataclasses import asdict, dataclass, replace
from typing import Any

from seqcrowd import progress
from seqcrowd.annotators.blend import Blend
from seqcrowd.chain.model import Decoding, Features, Weights
from seqcrowd.data.arrays import Array, Ragged
from seqcrowd.errors import check_choice
from seqcrowd.execution.shards import LocalShards
from seqcrowd.sequence.base import Job, Stored
from seqcrowd.sequence.calibration import Calibration
from seqcrowd.sequence.counts import Counts
from seqcrowd.sequence.index import Index
from seqcrowd.sequence.parts import Part, Survey
from seqcrowd.sequence.recipe import Recipe
from seqcrowd.sequence.rounds import run_rounds
from seqcrowd.sequence.tagging import Lessons, Witness, with_witness
from seqcrowd.sequence.tuning import METRICS, Judge
from seqcrowd.sequence.variational import Training, VariationalModel, chain_for
from seqcrowd.text.tagger import Tagger

K = dict(
    r0=4,
    passes=3,
    r=1,
    anchor=200,
    seq0=0.75,
    seq1=0.3,
    cv=0.25,
    cm=0.25,
    ww=0.75,
    tw=3,
    tt=0.6,
    known=4,
    base=1.0,
    bonus=10.0,
    minskill=0.1,
)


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
        anchor = K["anchor"] / (K["anchor"] + job.survey.n_spans)
        votes = training.majority_counts()
        extra = _known_counts(job, training)

        def adjust(counts: Counts) -> Counts:
            counts = counts * (1 - anchor) + votes * anchor
            return training.with_history(counts + extra if extra else counts)

        recipe, witness = _first_recipe(job.survey, self.use_text), None
        start = adjust(votes) * 0.5 + training.start * 0.5 if training.start else adjust(votes)
        counts = run_rounds(training.features, recipe, start, K["r0"], adjust=adjust).counts
        lessons = Lessons.draw(job, self.encoder) if self.use_text else None
        with progress.task("Training the tagger", K["passes"]) as advance:
            for _ in range(K["passes"]):
                pupil = lessons and lessons.teach(recipe, counts, witness, self.n_jobs)
                if not pupil or pupil.skill < K["minskill"]:
                    break
                recipe, witness = _weigh(recipe, pupil, K["tw"] * pupil.skill)
                features = training.parts.derive(_encode, training.index, witness)
                counts = run_rounds(features, recipe, counts, K["r"], adjust=adjust).counts
                advance(1)

        self._calibration = Calibration()
        if job.tune_on is not None:
            judge = Judge(job.tune_on.with_labels(job.labels), self.tune_metric)
            recipe, witness = _tune(judge, recipe, counts, witness)
            self._calibration = Calibration.fit(judge, *_chain(judge.part, recipe, counts, witness))
        self._keep(recipe, counts)
        self._witness = witness
        self._description = _describe(job, anchor, witness)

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


def _first_recipe(survey: Survey, use_text: bool) -> Recipe:
    inside = 1 - survey.n_spans / max(survey.n_span_tokens, 1)
    blend = Blend(
        base=K["base"],
        bonus=K["bonus"],
        seq_weight=K["seq0"] - K["seq1"] * inside,
        cv_weight=K["cv"] * inside,
        cm_weight=K["cm"] * inside,
    )
    return Recipe(annotator_model=blend, word_weight=K["ww"] * (1 - inside) * use_text)


def _weigh(recipe: Recipe, witness: Witness, weight: float) -> tuple[Recipe, Witness]:
    return replace(recipe, transition_weight=max(1.0, weight - K["tt"])), replace(
        witness, weight=weight
    )


def _known_counts(job: Job, training: Training) -> Counts | None:
    if job.known is None:
        return None
    known = job.known.with_labels(job.labels)
    part = Part.of(known.crowd, job.labels, known.tags_by_key())
    cells = training.majority_counts(LocalShards([part])).cells
    return replace(Counts.zero(training.index), cells=K["known"] * cells)


def _tune(
    judge: Judge, recipe: Recipe, counts: Counts, witness: Witness | None
) -> tuple[Recipe, Witness | None]:
    return recipe, witness


def _describe(job: Job, anchor: float, witness: Witness | None) -> str:
    return f"anchor {anchor:.0%}, tagger {witness and (witness.skill, witness.weight)}"


def _encode(part: Part, index: Index, witness: Witness) -> Features:
    return with_witness(index.encode(part.corpus, part.fixed), part, witness)


def _chain(
    part: Part, recipe: Recipe, counts: Counts, witness: Witness | None
) -> tuple[Features, Weights]:
    features, weights = chain_for(part, recipe, counts)
    return with_witness(features, part, witness), weights
