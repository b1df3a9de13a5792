"""The gap by joint draws, against the quantiles of simple cases."""

import numpy as np
import pytest
from scipy import stats

from kernelbandits.answers.gap import Contest
from kernelbandits.spaces.points import Points

FREEDOM = 10


class DenseView:
    def __init__(self, mean, covariance, points):
        self.mean = mean[points.arms]
        self.matrix = covariance[np.ix_(points.arms, points.arms)]
        self.variance = self.matrix.diagonal().copy()

    def covariance(self, index):
        return self.matrix[index]


def gap(mean, covariance, delta=0.05):
    """The average over a few seeds, with the first point as the leader."""
    points = Points(np.zeros((len(mean), 1)), np.arange(len(mean)))
    contest = Contest.among(DenseView(mean, covariance, points), 0, delta)
    view = DenseView(mean, covariance, points.take(contest.positions))
    draws = (contest.draws(view, FREEDOM, np.random.default_rng(seed)) for seed in range(10))
    return np.mean([contest.gap(each.max(axis=1), each[:, 0]) for each in draws])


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
