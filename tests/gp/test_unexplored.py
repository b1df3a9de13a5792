"""The doubt about what lies beyond a plateau."""

import numpy as np
import pytest

import kernelbandits as kb

SQUARE = {"x": kb.Real(0, 1), "y": kb.Real(0, 1)}
LEDGES = {
    "strip": lambda x, y: 2.0 * (x < 1 / 3),
    "triangle": lambda x, y: 2.0 * (x + y < 0.7),
    "disc": lambda x, y: 2.0 * (np.hypot(x - 0.25, y - 0.25) < 0.28),
}
SLOPES = {
    "bowl": lambda x, y: 1 - 2 * (x**2 + y**2),
    "valley": lambda x, y: 1 - 4 * x**2 + 0 * y,
    "steep costs": lambda x, y: -np.exp(6 * np.hypot(x, y)),
}


def logged(f, noise, seed):
    """Sixty results from the lower left of the square."""
    rng = np.random.default_rng(seed)
    x, y = rng.uniform(0, 0.6, (2, 60))
    bandit = kb.Bandit(SQUARE, rng=seed)
    bandit.observe_table({"x": x, "y": y, "reward": f(x, y) + rng.normal(0, noise, len(x))})
    return bandit


@pytest.mark.parametrize("noise", [0.0, 0.06])
@pytest.mark.parametrize("shape", LEDGES)
def test_a_plateau_of_any_shape_leaves_room_for_a_peak_elsewhere(shape, noise):
    bandits = [logged(LEDGES[shape], noise, seed) for seed in range(5)]
    assert sum(each.certificate().gap > 2 and not each.advice(tolerance=0.6).stop for each in bandits) >= 4


@pytest.mark.parametrize("shape", SLOPES)
def test_a_top_with_slopes_is_not_searched_as_a_plateau(shape):
    for seed in range(5):
        assert logged(SLOPES[shape], 0.01, seed).ask().params["x"] < 0.25
