"""Gates: how likely an annotator's label is to come from each group."""

from typing import NamedTuple, Protocol, Self

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax

from seqcrowd.chain.dirichlet import dirichlet_mean
from seqcrowd.data.arrays import Floats

_STEPS_PER_ITERATION = 10


class Gate(Protocol):
    """Maps annotators' profiles, how often they gave each class, to probabilities of groups."""

    @property
    def n_parameters(self) -> int:
        """How many numbers the gate learns."""

    def probabilities(self, profiles: Floats) -> Floats:
        """Return each annotator's probability of each group."""

    def learn(self, profiles: Floats, counts: Floats) -> Self:
        """The M step: return a gate fitted to expected `counts`, (n_profiles, n_groups)."""


class SharedGate(NamedTuple):
    """CMM's gate: the same shares for everyone."""

    shares: Floats

    @property
    def n_parameters(self) -> int:
        return len(self.shares) - 1

    def probabilities(self, profiles: Floats) -> Floats:
        return np.tile(self.shares, (len(profiles), 1))

    def learn(self, profiles: Floats, counts: Floats) -> "SharedGate":
        return SharedGate(dirichlet_mean(0.0, counts.sum(axis=0)))


class NetworkGate(NamedTuple):
    """C-MoA's gate: a network with one hidden layer of n_groups * n_classes ReLUs, and no biases.

    Without biases, its logits scale with an annotator's number of labels.
    """

    hidden: Floats
    output: Floats
    usual_labels: float

    @classmethod
    def random(cls, profiles: Floats, n_groups: int, rng: np.random.Generator) -> Self:
        """Return a gate with random weights, scaled to `profiles`, (n_annotators, n_classes)."""
        n_classes, width = profiles.shape[1], n_groups * profiles.shape[1]
        hidden, output = rng.normal(size=(n_classes, width)), rng.normal(size=(width, n_groups))
        hidden *= np.sign(profiles.mean(axis=0) @ hidden)  # A unit that is never on cannot learn.
        return cls(hidden, output / width, profiles.sum(axis=1).mean())

    @property
    def n_parameters(self) -> int:
        return self.hidden.size + self.output.size

    def probabilities(self, profiles: Floats) -> Floats:
        return np.exp(self._forward(profiles)[1])

    def learn(self, profiles: Floats, counts: Floats) -> "NetworkGate":
        counts = counts / counts.sum()
        totals = counts.sum(axis=1, keepdims=True)

        def cross_entropy(flat: Floats) -> tuple[float, Floats]:
            gate = self._with_weights(flat)
            units, logs = gate._forward(profiles)
            by_scores = totals * np.exp(logs) - counts
            by_units = (by_scores @ gate.output.T) * (units > 0)
            by_hidden = profiles.T @ by_units / self.usual_labels
            return -(counts * logs).sum(), np.append(by_hidden, units.T @ by_scores)

        start, limits = np.append(self.hidden, self.output), {"maxiter": _STEPS_PER_ITERATION}
        found = minimize(cross_entropy, start, method="L-BFGS-B", jac=True, options=limits)
        return self._with_weights(found.x)

    def _forward(self, profiles: Floats) -> tuple[Floats, Floats]:
        units = np.maximum(profiles @ (self.hidden / self.usual_labels), 0)
        return units, log_softmax(np.asfortranarray(units @ self.output), axis=1)

    def _with_weights(self, flat: Floats) -> "NetworkGate":
        hidden, output = np.split(flat, [self.hidden.size])
        return self._replace(
            hidden=hidden.reshape(self.hidden.shape), output=output.reshape(self.output.shape)
        )
