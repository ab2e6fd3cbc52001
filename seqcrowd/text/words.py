"""Words as emissions of the tags."""

import numpy as np

from seqcrowd.chain.dirichlet import digamma_and_kl
from seqcrowd.data.arrays import Floats


def word_posterior(prior: float, counts: Floats) -> tuple[Floats, float]:
    """Return each word's expected log probability under each tag, and the KL divergence.

    `counts` has a row for each word. The result has one more, for any word never seen.
    """
    entries, entry_share = digamma_and_kl(prior, np.vstack([counts, np.zeros(counts.shape[1])]))
    totals, total_share = digamma_and_kl(
        prior * max(len(counts), 1), counts.sum(axis=0, keepdims=True)
    )
    entries -= totals
    return entries, entry_share - total_share
