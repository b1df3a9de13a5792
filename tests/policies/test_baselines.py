"""`MaxVariance` and `PhasedElimination`, against dense solves."""

import math

import numpy as np
import pytest
from reference import Dense, hill, line, matern52, play, stated

import kernelbandits as kb

X = np.sort(np.random.default_rng(0).random(25))[:, None]  # uneven, so that variances do not tie
MEANS = hill(X[:, 0])


def played(policy, rounds, seed=0):
    world = kb.Environment(kb.Arms(X), MEANS, noise=0.1)
    return kb.simulate(world, policy, model=stated(norm_bound=1.5), rounds=rounds, rng=seed)


def posterior(run, start, stop):
    return Dense(matern52(0.2), X[run.arms[start:stop]], run.rewards[start:stop], 0.01, X)


def test_max_variance_plays_the_largest_variance_whatever_the_rewards():
    run = played(kb.MaxVariance(), 40)
    for t, arm in enumerate(run.arms):
        std = posterior(run, 0, t).std
        assert std[arm] == pytest.approx(std.max(), abs=1e-8)
    assert (played(kb.MaxVariance(), 40, seed=1).arms == run.arms).all()


def test_phased_elimination_forgets_each_phase_and_plays_the_largest_variance_among_the_survivors():
    run = played(kb.PhasedElimination(0.1), 200)
    survives = np.ones(len(X), dtype=bool)
    for phase, (start, stop) in enumerate([(0, 16), (16, 32), (32, 64), (64, 128), (128, 200)], 1):
        for t in range(start, stop):
            std = posterior(run, start, t).std
            assert survives[run.arms[t]] and std[run.arms[t]] == pytest.approx(std[survives].max(), abs=1e-8)
        end = posterior(run, start, stop)
        radius = (1.5 + math.sqrt(2 * math.log(2 * len(X) * phase * (phase + 1) / 0.1))) * end.std
        survives &= end.mean + radius >= (end.mean - radius)[survives].max()
    assert survives[MEANS.argmax()] and survives.sum() < len(X) / 2


@pytest.mark.parametrize("space", [line(30), {"x": kb.Real(0, 1)}], ids=["arms", "box"])
def test_phased_elimination_closes_in_and_goes_on_after_reopening(space, tmp_path):
    bandit = kb.Bandit(space, model=stated(noise=0.02), policy=kb.PhasedElimination(), rng=0)
    chosen = play(bandit, hill, 140, noise=0.02)
    assert all(abs(params["x"] - 0.62) < 0.25 for params in chosen[128:])
    assert bandit.certificate().guaranteed
    bandit.save(tmp_path / "study.db")
    assert play(kb.Bandit.load(tmp_path / "study.db"), hill, 10) == play(bandit, hill, 10)


def test_phased_elimination_plays_what_is_on_offer_when_all_of_that_was_dropped():
    bandit = kb.Bandit(line(30), model=stated(noise=0.02), policy=kb.PhasedElimination(), rng=0)
    play(bandit, hill, 130, noise=0.02)
    assert bandit.ask(available=[0, 1]).arm in (0, 1)
    assert len({trial.arm for trial in bandit.ask_batch(3)}) == 3


@pytest.mark.parametrize(
    ("model", "cause"),
    [
        (kb.Model(norm_bound=2.0), "fixed hyperparameters"),
        (stated(norm_bound=None), "norm_bound"),
        (stated(drift=0.1), "drift"),
    ],
)
def test_phased_elimination_refuses_a_model_that_it_cannot_rely_on(model, cause):
    with pytest.raises(ValueError, match=cause):
        kb.Bandit(line(5), model=model, policy=kb.PhasedElimination())
