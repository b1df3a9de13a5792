"""`belief.rng`: a user's random policy follows from the seed and the round."""

import numpy as np
import pytest
from reference import hill, line, play, stated
from scipy import stats

import kernelbandits as kb

SPACES = {"arms": line(30), "box": {"x": kb.Real(0, 1)}}
WORLD = kb.Environment(line(30), hill, noise=0.0)  # so that only the policy is random


class Uniform(kb.Policy):
    def score(self, belief):
        return belief.rng.random(len(belief.mean))


def chosen(space, seed, rounds=20):
    return play(kb.Bandit(space, model=stated(), policy=Uniform(), rng=seed), hill, rounds)


@pytest.mark.parametrize("space", SPACES.values(), ids=SPACES)
def test_it_repeats_under_one_seed_and_differs_between_seeds(space):
    assert chosen(space, 0) == chosen(space, 0) != chosen(space, 1)


def test_every_round_of_every_seed_has_uniform_numbers_of_its_own():
    numbers = []

    class Noting(kb.Policy):
        def score(self, belief):
            numbers.extend([belief.rng.random(), belief.rng.random()])
            return belief.mean

    for seed in range(5):
        bandit = kb.Bandit(line(3), model=stated(), policy=Noting(), rng=seed)
        play(bandit, hill, 40)
        bandit.ask_batch(10)
    assert len(set(numbers)) == len(numbers) == 500
    assert stats.kstest(numbers, "uniform").pvalue > 0.01


@pytest.mark.parametrize("space", SPACES.values(), ids=SPACES)
def test_a_reopened_study_goes_on_as_a_straight_run(space, tmp_path):
    with kb.Bandit(space, model=stated(), policy=Uniform(), rng=0, storage=tmp_path / "s.db") as bandit:
        first = play(bandit, hill, 8)
    with kb.Bandit.load(tmp_path / "s.db", policy=Uniform()) as bandit:
        assert first + play(bandit, hill, 12) == chosen(space, 0)


def test_simulate_chooses_as_a_bandit_with_its_seed():
    for seed in (0, 1):
        run = kb.simulate(WORLD, Uniform(), model=stated(), rounds=20, rng=seed)
        assert np.linspace(0, 1, 30)[run.arms].tolist() == [params["x"] for params in chosen(line(30), seed)]


def test_a_comparison_repeats_on_several_workers_and_its_trials_differ():
    class Sent(kb.Policy):  # a local class, which reaches the workers by value
        def score(self, belief):
            return belief.rng.random(len(belief.mean))

    def curves(seed, workers):
        result = kb.compare(WORLD, {"a": Sent()}, model=stated(), rounds=20, trials=4, rng=seed, workers=workers)
        return result.curves["environment 1", "a"]

    alone = curves(0, workers=1)
    np.testing.assert_array_equal(curves(0, workers=2), alone)
    assert len(np.unique([*alone, *curves(1, workers=1)], axis=0)) == 8
