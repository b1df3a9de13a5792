"""Random combinations of features, past each count of distinct points at which the method changes."""

import math
from dataclasses import dataclass

import numpy as np
import pytest
from reference import assert_sane, hill

import kernelbandits as kb

# 32 arms have no warp, 256 points are fitted whole, 512 of a box and 1,024 of a list are held exactly.
DISTINCT = (12, 40, 270, 530, 1040)
NOISE = 0.05
REPEATS = 40  # at one point, which are told last
MISTAKES = 3


@dataclass(frozen=True)
class World:
    distinct: int
    is_box: bool
    sign: int
    kernel: str
    penalty: float
    error_bars: float
    counts: bool
    blocks: bool
    drift: bool
    context: bool
    goal: str

    @classmethod
    def drawn(cls, seed):
        rng = np.random.default_rng(seed)

        def pick(*values):
            return values[rng.integers(len(values))]

        return cls(
            distinct=DISTINCT[seed % len(DISTINCT)],
            is_box=pick(False, True),
            sign=pick(1, -1),
            kernel=pick("default", "default", "default", "stated"),
            penalty=pick(0.0, 50.0, 1e9),
            error_bars=pick(0.0, 0.0, 0.01, 1.0),
            counts=pick(False, True),
            blocks=pick(False, False, True),
            drift=pick(False, False, False, True),
            context=pick(False, False, True),
            goal=pick("reward", "reward", "limit", "ratio"),
        )

    def bandit(self, xs):
        goals = {
            "reward": {},
            "limit": {"metrics": ["y", "cost"], "objective": "y", "constraints": "cost <= 1.9"},
            "ratio": {"metrics": ["y", "cost"], "objective": "y / cost"},
        }
        stated = {"kernel": kb.Matern(2.5, 0.3), "noise": NOISE} if self.kernel == "stated" else {}
        return kb.Bandit(
            {"x": kb.Real(0, 1)} if self.is_box else kb.Arms({"x": xs}),
            model=kb.Model(drift=1e-6 if self.drift else 0.0, **stated),
            direction="maximize" if self.sign > 0 else "minimize",
            context={"site": kb.Choice(["a", "b"])} if self.context else None,
            rng=0,
            **goals[self.goal],
        )

    def mean(self, x):
        """A stated kernel is for the rewards as they are, so it is given no penalty."""
        is_penalised = self.penalty and x < 0.1 and self.kernel == "default"
        return self.sign * (-self.penalty if is_penalised else 1 + hill(x))

    def result(self, x, time, rng):
        """The arguments of `observe`."""
        n = int(rng.integers(1, 5)) if self.counts else 1
        error = NOISE / math.sqrt(n)
        y = self.mean(x) + rng.normal(0, error)
        sem = error if rng.random() < self.error_bars else None
        has_metrics = self.goal != "reward"
        return {
            "point": {"x": x},
            "reward": {"y": y, "cost": 1 + x + rng.normal(0, error)} if has_metrics else y,
            "n": n,
            "sem": {"y": sem} if has_metrics else sem,
            "block": int(rng.integers(4)) if self.blocks else None,
            "context": {"site": "ab"[rng.integers(2)]} if self.context else None,
            "time": time,
        }


def with_mistakes(bandit, history, xs, rng):
    """Tell a history with a wrong reward, a wrong time and a trial too many, and then correct them."""
    wrong_reward, wrong_time, extra = rng.choice(len(history), MISTAKES, replace=False).tolist()
    trials = []
    for place, result in enumerate(history):
        reward = result["reward"]
        typo = {name: 100 * value for name, value in reward.items()} if isinstance(reward, dict) else 100 * reward
        if place == extra:
            spurious = bandit.observe(**result | {"reward": typo, "time": 1e6})
        mistake = {wrong_reward: {"reward": typo}, wrong_time: {"time": 1e7}}.get(place, {})
        trials.append(bandit.observe(**result | mistake))
    bandit.predict(xs[:1], context=history[0]["context"])
    bandit.amend(trials[wrong_reward], history[wrong_reward]["reward"])
    bandit.amend(trials[wrong_time], time=history[wrong_time]["time"])
    bandit.retract(spurious)


@pytest.mark.parametrize("seed", range(30))
def test_answers_are_finite_agree_with_the_results_and_forget_corrected_mistakes(seed):
    world, rng = World.drawn(seed), np.random.default_rng(seed)
    xs = np.linspace(0, 1, world.distinct)
    repeated = [xs[1], xs[int(0.45 * len(xs))]]  # the first has the penalty, if there is one
    played = [*rng.permutation(xs), *repeated * REPEATS]
    history = [world.result(x, time, rng) for time, x in enumerate(played)]
    clean, corrected = world.bandit(xs), world.bandit(xs)
    for result in history:
        clean.observe(**result)
    with_mistakes(corrected, history, xs, rng)

    where = {"context": history[0]["context"]}
    points = {"x": [*repeated, *xs[:: len(xs) // 10]]}
    assert_sane(at := clean.predict(points, **where))
    best = clean.best(**where)
    assert np.isfinite([best.mean, best.lower, best.upper, clean.certificate(**where).gap]).all(), world
    assert 0.4 < best.params["x"] < 0.75, world

    told = clean.predict(points, metric=None if world.goal == "reward" else "y", **where).mean[:2]
    assert told == pytest.approx([world.mean(x) for x in repeated], rel=0.05), world

    again = corrected.predict(points, **where)
    np.testing.assert_allclose([again.mean, again.std], [at.mean, at.std], rtol=1e-6, err_msg=str(world))
    assert corrected.best(**where).params == best.params, world
    assert all(math.isfinite(trial.forecast.mean) for trial in clean.ask_batch(2, **where))
