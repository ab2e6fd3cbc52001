import numpy as np
import pytest
from scipy import stats
from scipy.special import digamma, gammaln

from seqcrowd.chain.dirichlet import digamma_and_kl, dirichlet


def test_expected_logs_and_divergence_match_sampling():
    prior, counts = np.array([1.0, 2.5, 0.7]), np.array([4.0, 0.0, 1.5])
    samples = np.random.default_rng(0).dirichlet(prior + counts, 100_000).T
    expected, divergence = dirichlet(prior, counts)
    np.testing.assert_allclose(expected, np.log(samples).mean(axis=1), atol=0.01)
    ratio = stats.dirichlet.logpdf(samples, prior + counts) - stats.dirichlet.logpdf(samples, prior)
    assert divergence == pytest.approx(ratio.mean(), abs=0.01)


def test_an_entry_without_prior_is_excluded():
    expected, divergence = dirichlet(np.array([1.0, 0.0, 2.0]), np.array([3.0, 9.0, 1.0]))
    without, same = dirichlet(np.array([1.0, 2.0]), np.array([3.0, 1.0]))
    assert expected.tolist() == [without[0], -np.inf, without[1]]
    assert divergence == pytest.approx(same)


@pytest.mark.parametrize("prior", [1e-6, 0.1, 1.0, 1e4])
def test_moments_agree_with_scipy(prior):
    counts = np.r_[0, np.geomspace(1e-9, 1e9, 60)]
    for priors in (prior, prior * np.linspace(1, 2, len(counts))):
        np.testing.assert_allclose(
            digamma_and_kl(priors, counts)[0], digamma(priors + counts), 1e-8, 1e-8
        )
    for count in counts:
        share = gammaln(prior) - gammaln(prior + count) + count * digamma(prior + count)
        assert digamma_and_kl(prior, np.array([count]))[1] == pytest.approx(
            share, rel=1e-8, abs=1e-8
        )
