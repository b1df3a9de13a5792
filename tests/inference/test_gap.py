"""The gap by joint draws, against the quantiles of simple cases."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

import kernelbandits as kb
from kernelbandits.inference import gap as gaps
from kernelbandits.spaces.points import Points

FREEDOM = 10


def gap(mean, covariance, delta=0.05):
    """Of the first arm under this prior, with Student's t errors. It is the average over a few seeds."""
    arms = kb.Arms(np.arange(len(mean), dtype=float))
    model = kb.Model(kb.Precomputed(covariance), mean=mean, noise=1.0)

    def under(seed):
        snapshot = kb.Bandit(arms, model=model, rng=seed)._snapshot(None, None)
        metrics = {name: replace(metric, freedom=FREEDOM) for name, metric in snapshot.metrics.items()}
        return gaps._from_draws(replace(snapshot, metrics=metrics), Points.every_arm(arms), delta)

    return np.mean([under(seed) for seed in range(10)])


def test_against_one_rival_it_is_the_quantile_of_their_difference():
    expected = -0.3 + np.sqrt(1 + 2 - 2 * 0.5) * stats.t(FREEDOM).ppf(0.95)
    assert gap(np.array([0.3, 0.0]), np.array([[1, 0.5], [0.5, 2]])) == pytest.approx(expected, rel=0.08)


def test_rivals_that_move_together_count_as_one():
    covariance = np.zeros((500, 500))
    covariance[1:, 1:] = 1.0
    assert gap(np.zeros(500), covariance) == pytest.approx(stats.t(FREEDOM).ppf(0.95), rel=0.08)


@pytest.mark.parametrize("count", [20, 200])
def test_among_independent_rivals_it_matches_many_draws(count):
    draws = stats.multivariate_t(shape=np.eye(count), df=FREEDOM, seed=0).rvs(20_000)
    expected = np.quantile(draws.max(axis=1) - draws[:, 0], 0.95)
    assert gap(np.zeros(count), np.eye(count)) == pytest.approx(expected, rel=0.08)


def test_a_smaller_delta_widens_it_and_hopeless_rivals_leave_none():
    assert gap(np.zeros(5), np.eye(5), delta=1e-4) > 1.5 * gap(np.zeros(5), np.eye(5))
    assert gap(np.array([100.0, 0.0]), np.eye(2)) == 0
