"""Variational posteriors of Dirichlet distributions, of which every part of the model is made."""

import numpy as np

from seqcrowd.chain.gamma import digamma_and_share
from seqcrowd.data.arrays import Floats


def digamma_and_kl(prior: Floats | float, counts: Floats) -> tuple[Floats, float]:
    """Return ``digamma(prior + counts)``, and the share of those entries in the KL divergence.

    A Dirichlet's expected logs are the digammas of its entries less that of their total, and its
    divergence from the prior is the entries' share less the total's. An entry without counts has
    no share in the divergence, so sparse tables need not list it.
    """
    if np.ndim(prior) and np.shape(prior) != np.shape(counts):
        prior, counts = (x.copy() for x in np.broadcast_arrays(prior, counts))
    flat = (np.ascontiguousarray(x, float).reshape(-1) for x in (prior, counts))
    expected, share = digamma_and_share(*flat)
    return expected.reshape(np.shape(counts)), share


def dirichlet(prior: Floats | float, counts: Floats, axis: int = -1) -> tuple[Floats, float]:
    """Return expected log probabilities along `axis`, and the KL divergence from the prior.

    An entry with a prior of zero is excluded: its expected log is minus infinity.
    """
    allowed = np.asarray(prior) > 0
    if not allowed.all():
        counts = counts * allowed
    entries, entry_share = digamma_and_kl(np.where(allowed, prior, 1.0), counts)
    prior_total = np.broadcast_to(prior, counts.shape).sum(axis, keepdims=True)
    totals, total_share = digamma_and_kl(prior_total, counts.sum(axis, keepdims=True))
    return np.where(allowed, entries - totals, -np.inf), entry_share - total_share


def dirichlet_mean(prior: Floats | float, counts: Floats, axis: int = -1) -> Floats:
    """Return posterior mean probabilities along `axis`; uniform where nothing is known."""
    posterior = prior + counts
    total = posterior.sum(axis, keepdims=True)
    mean = np.full(posterior.shape, 1 / max(posterior.shape[axis], 1))
    np.divide(posterior, total, out=mean, where=total > 0)
    return mean
