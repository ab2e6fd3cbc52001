"""Bayesian sequence combination (Simpson and Gurevych, 2019)."""

from dataclasses import dataclass, replace
from itertools import product
from typing import Any

from seqcrowd import progress
from seqcrowd.annotators import AnnotatorModel, ConfusionMatrix
from seqcrowd.annotators.names import ANNOTATOR_MODELS
from seqcrowd.data.arrays import Array
from seqcrowd.errors import check_choice
from seqcrowd.sequence.base import Job, Stored
from seqcrowd.sequence.counts import Counts
from seqcrowd.sequence.recipe import Recipe
from seqcrowd.sequence.rounds import Rounds, run_rounds
from seqcrowd.sequence.tuning import METRICS, Judge
from seqcrowd.sequence.variational import Training, VariationalModel, chain_for

GRID = (0.1, 1.0, 10.0, 100.0)
"""The values that the paper tries for each of its three priors."""

_DAWID_SKENE = Recipe(
    annotator_model=ConfusionMatrix(base=0.1, bonus=0.0),
    point_estimate=True,
    chain=False,
    word_weight=0.0,
)
_DAWID_SKENE_ROUNDS = 5  # The authors ran ten, to the same effect.


@dataclass(kw_only=True, eq=False)
class BSC(VariationalModel):
    """A hidden Markov model of true tags, words and annotators, fitted by variational Bayes.

    Parameters
    ----------
    annotator_model : {"acc", "spam", "cv", "cm", "seq"} or subclass of AnnotatorModel
    transition_prior : float
        Prior count of each legal move between true tags (the paper's gamma_0).
    annotator_prior : float
        Prior count of each answer that an annotator might give (alpha_0).
    accuracy_prior : float
        Further prior count of the right answer (epsilon_0).
    word_prior : float
        Prior count of each word under each tag (kappa_0).
    use_text, use_transitions : bool
        The paper's ablations. Decoded tags are valid IOB2 even without transitions.
    point_estimate : bool
        Give annotators smoothed estimates in place of posteriors, as Dawid-Skene does.
    max_iter : int
    tol : float
        Stop once no expected count of an annotator moves by this much in a round.
    tune_metric : {"strict", "relaxed"}
        The F1 that the grid search maximises when `fit` is given `tune_on`.
    n_jobs : int, optional
        Threads to use; all cores by default. No result depends on it.

    Attributes
    ----------
    labels_, annotators_ : tuple of str
    priors_ : dict
        The three priors in effect: those that were set, or those that the search chose.
    elbo_ : list of float
        The evidence lower bound in each round. It is no bound with `point_estimate` or a prior
        model.
    n_iter_ : int
    converged_ : bool
        False is usual on real corpora, and no fault: further rounds seldom improve the spans.
    """

    annotator_model: str | type[AnnotatorModel] = "seq"
    transition_prior: float = 1.0
    annotator_prior: float = 1.0
    accuracy_prior: float = 10.0
    word_prior: float = 1.0
    use_text: bool = True
    use_transitions: bool = True
    point_estimate: bool = False
    max_iter: int = 20
    tol: float = 1e-4
    tune_metric: str = "strict"

    @property
    def priors_(self) -> dict[str, float]:
        self._check_fitted()
        return {
            "transition_prior": self._recipe.transition_prior,
            "annotator_prior": self._recipe.annotator_model.base,
            "accuracy_prior": self._recipe.annotator_model.bonus,
        }

    def describe(self) -> str:
        priors = ", ".join(f"{name.split('_')[0]} {x:g}" for name, x in self.priors_.items())
        return f"{self.n_iter_} rounds with priors {priors}"

    def _fit(self, job: Job) -> None:
        recipe = self._make_recipe()
        training = Training(job)
        start = training.start or self._first_counts(training)

        def run(recipe: Recipe) -> Rounds:
            settings = self.max_iter, self.tol, training.with_history
            return run_rounds(training.features, recipe, start, *settings)

        if job.tune_on is not None:
            judge = Judge(job.tune_on.with_labels(job.labels), self.tune_metric)
            candidates, scores = _grid(recipe), []
            with progress.task("Searching priors", len(candidates)) as advance:
                for candidate in candidates:
                    scores.append(
                        judge.f1(*chain_for(judge.part, candidate, run(candidate).counts))
                    )
                    advance(1)
            recipe = candidates[scores.index(max(scores))]
        counts, self.elbo_, self.converged_ = run(recipe)
        self.n_iter_ = len(self.elbo_)
        self._keep(recipe, counts)

    def _make_recipe(self) -> Recipe:
        self._check_at_least(0, "transition_prior", "annotator_prior", "word_prior", exclusive=True)
        self._check_at_least(0, "accuracy_prior", "tol")
        self._check_at_least(1, "max_iter")
        check_choice("tuning metric", self.tune_metric, METRICS)
        kind = self.annotator_model
        if not (isinstance(kind, type) and issubclass(kind, AnnotatorModel)):
            check_choice("annotator model", kind, ANNOTATOR_MODELS)
            kind = ANNOTATOR_MODELS[kind]
        return Recipe(
            annotator_model=kind(base=self.annotator_prior, bonus=self.accuracy_prior),
            point_estimate=self.point_estimate,
            chain=self.use_transitions,
            transition_prior=self.transition_prior,
            word_prior=self.word_prior,
            word_weight=float(self.use_text),
        )

    def _first_counts(self, training: Training) -> Counts:
        """Start from vote shares; with transitions, go on by Dawid-Skene, as the authors did."""
        counts = training.share_counts() * training.trust_in_majority()
        counts = training.with_history(counts + training.known_counts())
        if not self.use_transitions:
            return counts
        rounds = _DAWID_SKENE_ROUNDS, 0.0, training.with_history
        return run_rounds(training.features, _DAWID_SKENE, counts, *rounds).counts

    def _to_stored(self) -> Stored:
        content, arrays = super()._to_stored()
        content["settings"]["annotator_model"] = content["recipe"]["annotator_model"]["name"]
        return {**content, "elbo": self.elbo_, "converged": self.converged_}, arrays

    def _restore(self, content: dict[str, Any], arrays: dict[str, Array]) -> None:
        super()._restore(content, arrays)
        self.elbo_, self.converged_ = content["elbo"], content["converged"]
        self.n_iter_ = len(self.elbo_)


def _grid(recipe: Recipe) -> list[Recipe]:
    """Return the recipe itself, so that it wins ties, and the paper's variations of it."""
    return [recipe] + [
        replace(
            recipe,
            transition_prior=transition,
            annotator_model=replace(recipe.annotator_model, base=base, bonus=bonus),
        )
        for transition, base, bonus in product(GRID, repeat=3)
    ]
