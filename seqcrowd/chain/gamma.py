"""The digamma and log gamma functions together, compiled.

Every round needs both for each word and tag, on one thread. They share their logarithms, which
makes this several times faster than two calls of SciPy.
"""

import math

import numpy as np

from seqcrowd.data.arrays import Floats
from seqcrowd.execution.compiled import kernel, subroutine

# The recurrences take an argument up by this much, where Stirling's series is good to 1e-12.
_SHIFT = 8
# Its coefficients, from the last: Bernoulli numbers B(2n) over 2n, and over 2n (2n - 1).
_DIGAMMA = (1 / 132, -1 / 240, 1 / 252, -1 / 120, 1 / 12)
_LOG_GAMMA = (1 / 1188, -1 / 1680, 1 / 1260, -1 / 360, 1 / 12)
_NEXT_TO_NOTHING = 1e-4  # Of the prior. The line is then good to 1e-8.


@subroutine
def _both(x: float) -> tuple[float, float]:
    """Return digamma, and log gamma less a constant."""
    product, derivative = 1.0, 0.0
    for i in range(_SHIFT):
        product, derivative = product * (x + i), derivative * (x + i) + product
    y = x + _SHIFT
    log, inverse, first, second = math.log(y), 1 / y, 0.0, 0.0
    for i in range(len(_DIGAMMA)):
        first = first * inverse**2 + _DIGAMMA[i]
        second = second * inverse**2 + _LOG_GAMMA[i]
    digamma = log - inverse / 2 - first * inverse**2 - derivative / product
    return digamma, (y - 0.5) * log - y + second * inverse - math.log(product)


@kernel
def digamma_and_share(priors: Floats, counts: Floats) -> tuple[Floats, float]:
    """Compute `dirichlet.digamma_and_kl` for flat counts, and one prior or one for each."""
    digammas, share = np.empty(len(counts)), 0.0
    prior, of_prior, least, slope = np.nan, (np.nan, np.nan), 0.0, 0.0
    if len(priors) == 1:
        # Most counts of words are next to nothing, and there digamma is a straight line.
        least = _NEXT_TO_NOTHING * priors[0]
        slope = (_both(priors[0] + least)[0] - _both(priors[0])[0]) / least
    for i in range(len(counts)):
        if i < len(priors) and priors[i] != prior:
            prior, of_prior = priors[i], _both(priors[i])
        if counts[i] <= least:
            digammas[i] = of_prior[0] + slope * counts[i]
            share += slope * counts[i] ** 2 / 2
        else:
            digammas[i], log_gamma = _both(prior + counts[i])
            share += of_prior[1] - log_gamma + counts[i] * digammas[i]
    return digammas, share
