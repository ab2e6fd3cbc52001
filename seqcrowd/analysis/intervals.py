"""95% intervals for shares of spans, which come in documents."""

import numpy as np

from seqcrowd.data.arrays import Array, Floats, Ints
from seqcrowd.metrics.scores import share

_Z = 1.959964


def share_intervals(hits: Array, trials: Array, groups: Ints, n_groups: int) -> Floats:
    """Return each group's share of hits with its lower and upper bound, of shape (n_groups, 3).

    `hits` and `trials` are counted by document. Errors cluster in documents, so this is Wilson's
    interval at the sample size that the variance between documents implies, which is never more
    than the number of trials. A group without trials gets NaN.
    """

    def total(values: Array) -> Floats:
        return np.bincount(groups, values, n_groups).astype(np.float64)

    n, n_documents = total(trials), total(trials > 0)
    p = share(total(hits), n)
    scatter = total((hits - np.nan_to_num(p)[groups] * trials) ** 2)
    variance = share(scatter * n_documents, n**2 * (n_documents - 1))
    n = np.fmin(n, share(p * (1 - p), variance))
    pull = share(_Z**2, n)
    centre = (p + pull / 2) / (1 + pull)
    radius = np.sqrt(pull * p * (1 - p) + pull**2 / 4) / (1 + pull)
    return np.column_stack([p, np.clip(centre - radius, 0, p), np.clip(centre + radius, p, 1)])
