"""The default method."""

from dataclasses import dataclass

from seqcrowd.annotators import SequentialConfusionMatrix
from seqcrowd.sequence.base import Job
from seqcrowd.sequence.recipe import Recipe
from seqcrowd.sequence.rounds import run_rounds
from seqcrowd.sequence.variational import Training, VariationalModel


@dataclass(kw_only=True, eq=False)
class Auto(VariationalModel):
    """BSC, held to the votes so that it does not drift."""

    def describe(self) -> str:
        return "BSC anchored to the votes"

    def _fit(self, job: Job) -> None:
        training = Training(job)
        votes = training.vote_counts(chain=True)
        recipe = Recipe(annotator_model=SequentialConfusionMatrix(), annotator_weight=0.7)
        rounds = run_rounds(
            training.features,
            recipe,
            training.start or training.with_history(votes),
            10,
            adjust=lambda counts: training.with_history(counts * 0.7 + votes * 0.3),
        )
        self._keep(recipe, rounds.counts)
