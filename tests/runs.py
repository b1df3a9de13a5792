"""Seeded runs across spaces, models, policies and live conditions, with their choices and answers.

`python tests/runs.py > tests/fixtures/runs.json` records them for test_runs.py. The arms are irregular and each run
starts with a result, so that no choice is a tie that rounding could break another way.
"""

import json
import math
from dataclasses import dataclass, field, replace

import numpy as np
from reference import POLICIES, OwnMatern

import kernelbandits as kb


def scattered(count, width=1):
    return kb.Arms(np.random.default_rng(count).random((count, width)))


def stated(kernel=None, **changes):
    return kb.Model(kernel or kb.Matern(2.5, 0.4), **{"noise": 0.1, "norm_bound": 4.0, **changes})


def mean_reward(values):
    numbers = [len(value) / 7 if isinstance(value, str) else value for value in values.values()]
    return math.sin(sum((3 + place) * number for place, number in enumerate(numbers)) / len(numbers) ** 0.5)


@dataclass(frozen=True)
class Plan:
    """A bandit's arguments, and how it is played. `meddle` is called half way."""

    space: object = field(default_factory=lambda: scattered(30))
    options: dict = field(default_factory=dict)
    rounds: int = 30
    batch: int = 1
    delay: int = 0
    fail_every: int = 0
    masked: bool = False
    timed: bool = False
    meddle: object = None

    def using(self, **options):
        return replace(self, options=self.options | options)


def change_arms(bandit):
    bandit.add_arms({"x0": [0.123, 0.789]})
    bandit.retire_arms([bandit.best().arm])


def go_off_the_list(bandit):
    bandit.tell(bandit.ask(), mean_reward({"x0": 0.4321}), params={"x0": 0.4321})


def import_a_log(bandit):
    for arm in range(100):
        bandit.observe(arm % 30, mean_reward(bandit.space[arm % 30]))


ARMS = Plan(options={"model": stated(), "policy": kb.UCB(2.0)})
BOX = replace(ARMS, space={"x": kb.Real(0, 1), "y": kb.Real(0.5, 2, log=True)}, rounds=15)
TABLE = kb.Arms({"dose": [0.11, 0.37, 0.93, 0.19, 0.52, 0.71], "salt": ["Na", "Na", "Na", "Rb+", "Rb+", "Li2+"]})
GRAM = kb.Matern(1.5, 0.4)(*[np.array(scattered(30).table()["x0"])] * 2)
LEARNED = replace(ARMS, rounds=12)

PLANS = {
    **{f"{name} on arms": ARMS.using(policy=policy) for name, policy in POLICIES.items()},
    **{f"{name} on a box": BOX.using(policy=POLICIES[name]) for name in ("IGPUCB", "Mixture", "EI", "Thompson")},
    "many arms": replace(ARMS, space=scattered(600, 2)),
    "many arms, sampled": replace(ARMS, space=scattered(2500, 2), rounds=12).using(policy=kb.GPTS()),
    "categories": replace(ARMS, space=TABLE),
    "listed box": replace(ARMS, space={"n": kb.Integer(1, 6, log=True), "x": kb.Real(0, 1, step=0.13)}),
    "linear kernel": replace(ARMS, space=scattered(500, 3)).using(model=stated(kb.Linear(), norm_bound=None)),
    "sum of kernels": ARMS.using(model=stated(0.5 * kb.SquaredExponential(0.3) + kb.Linear())),
    "own kernel": ARMS.using(model=stated(OwnMatern())),
    "by arm": ARMS.using(model=stated(kb.Precomputed(GRAM), mean=np.linspace(0, 0.3, 30))),
    "minimising": ARMS.using(direction="minimize", model=stated(mean=0.2, regularizer=0.05)),
    "no repeats": replace(ARMS, rounds=20).using(repeats=False),
    "batches": replace(ARMS, batch=4, rounds=10),
    "batches, sampled": replace(ARMS, batch=4, rounds=10).using(policy=kb.GPTS()),
    "batches on a box": replace(BOX, batch=3, rounds=5),
    "late results": replace(ARMS, delay=4),
    "expiry": replace(ARMS, delay=4).using(expire_after=2),
    "failures": replace(ARMS, fail_every=3),
    "masks": replace(ARMS, masked=True),
    "changed arms": replace(ARMS, meddle=change_arms),
    "a result off the list": replace(ARMS, meddle=go_off_the_list),
    "an imported log": replace(ARMS, meddle=import_a_log),
    "continuous context": ARMS.using(context={"z": kb.Real(0, 1)}),
    "context on a box": BOX.using(context={"z": kb.Real(0, 1)}),
    "drift": ARMS.using(model=stated(drift=0.02)),
    "drift, timed and late": replace(ARMS, timed=True, delay=3).using(model=stated(drift=0.02)),
    "learned noise": LEARNED.using(model=stated(noise=None)),
    "learned lengthscale": LEARNED.using(model=stated(kb.Matern(2.5))),
    "learned kernel": LEARNED.using(model=kb.Model()),
    "learned drift": LEARNED.using(model=kb.Model(drift="auto")),
    "no settings": LEARNED.using(model=None, policy=None),
}


def record(plan):
    bandit, rng = kb.Bandit(plan.space, rng=0, **plan.options), np.random.default_rng(0)
    context = {"z": 0.3} if "context" in plan.options else None
    start = 3 if isinstance(plan.space, kb.Arms) else {name: each.low for name, each in plan.space.items()}
    bandit.observe(start, 0.3, context=context)
    waiting = []
    for step in range(plan.rounds):
        if plan.meddle and step == plan.rounds // 2:
            plan.meddle(bandit)
        context = context and {"z": rng.random()}
        available = rng.random(len(plan.space)) < 0.5 if plan.masked else None
        time = 1.7 * step if plan.timed else None
        waiting += bandit.ask_batch(plan.batch, context=context, available=available, time=time)
        while len(waiting) > plan.delay:
            trial = waiting.pop(0)
            if plan.fail_every and trial.id % plan.fail_every == 0:
                bandit.fail(trial)
            else:
                bandit.tell(trial, mean_reward(trial.params | (trial.context or {})) + rng.normal(0, 0.1))
    band = bandit.predict([trial.params for trial in bandit.trials[:3]], context=context)
    best, proof = bandit.best(context=context), bandit.certificate(context=context)
    return {
        "choices": [value for trial in bandit.trials for value in choice_of(trial)],
        "best": choice_of(best),
        "posterior": [*band.mean, *band.std],
        "bounds": [*band.lower, *band.upper, best.lower, best.upper, proof.gap],
        "guaranteed": [band.guaranteed, best.guaranteed, proof.guaranteed],
    }


def choice_of(point):
    return list(point.params.values()) if point.arm is None else [point.arm]


if __name__ == "__main__":
    shortened = json.loads(
        json.dumps({name: record(plan) for name, plan in PLANS.items()}), parse_float=lambda text: round(float(text), 9)
    )
    print("{\n" + ",\n".join(f"{json.dumps(name)}: {json.dumps(run)}" for name, run in shortened.items()) + "\n}")
