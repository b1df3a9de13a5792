"""Simulated sites, and studies that have learned from their logs."""

from functools import cache

import numpy as np
from scipy import special

import kernelbandits as kb

ITEMS = kb.Arms({"item": list("abcd")})
SLOPES = np.random.default_rng(0).normal(size=(3, 4))
MIXED = {
    "user": kb.Vector(3),
    "spend": kb.Real(),
    "visits": kb.Real(log=True),
    "device": kb.Choice(["phone", "desk"]),
    "shop": kb.Choice([], other=True),
}


def rates(users):
    return special.expit(np.asarray(users) @ SLOPES - 1)


def clicks(rows, seed, keyed=True):
    """A log of uniform choices."""
    rng = np.random.default_rng(seed)
    users, arms = rng.normal(size=(rows, 3)), rng.integers(4, size=rows)
    log = {"item": np.array(list("abcd"))[arms], "user": users, "probability": np.full(rows, 0.25)}
    log["reward"] = 1.0 * (rng.random(rows) < rates(users)[np.arange(rows), arms])
    return log | ({"key": [f"{seed}-{row}" for row in range(rows)]} if keyed else {})


def site(*logs, **settings):
    bandit = kb.Bandit(ITEMS, context={"user": kb.Vector(3)}, **{"rng": 0} | settings)
    for log in logs:
        bandit.observe_table(log, probability="probability", key="key" if "key" in log else None)
    return bandit


def value_of(policy):
    users = np.random.default_rng(99).normal(size=(4000, 3))
    return np.mean(
        [policy.probabilities({"user": user}) @ rate for user, rate in zip(users, rates(users), strict=True)]
    )


def visitors(count, seed):
    """With every kind of input, skew, gaps and far values."""
    rng = np.random.default_rng(seed)
    for _ in range(count):
        visitor = {
            "user": rng.standard_t(3, size=3).tolist(),
            "spend": rng.lognormal(0, 1.2),
            "visits": rng.lognormal(2, 1),
            "device": ["phone", "desk"][rng.integers(2)],
            "shop": "big" if rng.random() < 0.2 else int(rng.integers(100)),
        }
        yield {name: value for name, value in visitor.items() if rng.random() > 0.1}


@cache
def mixed_site(rows=900, **settings):
    """The shop's number and the first of the user's numbers say which item pays."""
    bandit, rng = kb.Bandit(ITEMS, context=MIXED, rng=0, **settings), np.random.default_rng(1)
    for visitor in visitors(rows, 0):
        arm = int(rng.integers(4))
        mean = 2 * (visitor.get("shop") == arm) + np.tanh(visitor.get("user", [0])[0]) * (arm - 1.5)
        bandit.observe(arm, rng.normal(mean, 0.3), context=visitor)
    return bandit
