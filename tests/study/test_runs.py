"""A change to the code's structure changes no choice and no answer, and reopening a long study changes none either.

fixtures/runs.json was recorded from commit b06ff88. Under a stated model, record a run again only to correct a wrong
result. One with the default policy or a learned model changes with those, and one on a box with the grid.
"""

import json
from pathlib import Path

import numpy as np
import pytest
from runs import PLANS, mean_reward, record, scattered, stated

import kernelbandits as kb

RECORDED = json.loads((Path(__file__).parents[1] / "fixtures" / "runs.json").read_text(encoding="utf-8"))


@pytest.mark.parametrize("name", PLANS)
def test_a_run_is_as_recorded(name):
    model = PLANS[name].options["model"]
    tolerance = 1e-3 if model is None or model.learned else 1e-7  # a fit stops near its optimum, not at it
    run = record(PLANS[name])
    for part, expected in RECORDED[name].items():
        assert run[part] == pytest.approx(expected, abs=tolerance), part


UCB = {"policy": kb.UCB(2.0)}
# A space, settings, and the counts of results at which the posterior is rebuilt or the model refitted.
ANCHORS = {
    "square root": (scattered(12), {"model": stated(), "policy": kb.GPTS()}, [8192]),
    "tracked arms": (scattered(450, 2), {"model": stated(), **UCB}, [2048]),
    "box": ({"x": kb.Real(0, 1)}, {"model": stated(), **UCB}, [256, 512]),
    "context past its span": (scattered(5), {"model": stated(), "context": {"z": kb.Real(0, 1)}, **UCB}, [256, 512]),
    "drift": (scattered(12), {"model": stated(drift=0.01), **UCB}, [256]),
    "drift past its span": (scattered(5), {"model": stated(drift=0.01), "context": {"z": kb.Real(0, 1)}, **UCB}, [512]),
    "window": (scattered(12), {"model": stated(), "policy": kb.SlidingWindowUCB(40)}, [40, 256]),
    "elimination": (
        scattered(12),
        {"model": stated(), "policy": kb.EliminationUCB([kb.Linear(), kb.Matern(2.5, 0.3)])},
        [256],
    ),
    "learned": (scattered(12), {}, [32, 69, 114, 274]),
    "learned drift": (scattered(12), {"model": kb.Model(drift="auto")}, [256, 512]),
}
BEFORE, AFTER = 3, 6  # results on either side of an anchor


def advance(bandit, context_names):
    """One round, whose context and noise follow from its number."""
    rng = np.random.default_rng(len(bandit.trials))
    trial = bandit.ask(context={name: rng.random() for name in context_names} or None)
    bandit.tell(trial, mean_reward(trial.params | (trial.context or {})) + rng.normal(0, 0.1))
    return trial


@pytest.mark.parametrize("case", ANCHORS)
def test_a_study_reopened_around_each_anchor_goes_on_as_a_straight_run(tmp_path, case):
    space, options, anchors = ANCHORS[case]
    straight, names = kb.Bandit(space, rng=0, **options), options.get("context", ())
    for anchor in anchors:
        while len(straight.trials) < anchor - BEFORE:
            advance(straight, names)
        straight.save(path := tmp_path / f"{anchor}.db")
        for _ in range(BEFORE + AFTER):
            with kb.Bandit.load(path) as reopened:
                trial = advance(reopened, names)
                assert trial == advance(straight, names)
                ours, theirs = (each.predict(trial.params, context=trial.context) for each in (reopened, straight))
                assert [*ours.mean, *ours.std] == pytest.approx([*theirs.mean, *theirs.std], abs=1e-9)


@pytest.mark.parametrize("model", [stated(), None], ids=["stated", "learned"])
@pytest.mark.parametrize("rows", [63, 64, 65])
def test_a_study_reopened_after_a_bulk_import_goes_on_as_a_straight_run(tmp_path, model, rows):
    straight = kb.Bandit(scattered(12), model=model, rng=0)
    advance(straight, ())
    for row in range(rows):
        straight.observe(row % 12, mean_reward(straight.space[row % 12]))
    straight.save(tmp_path / "s.db")
    for _ in range(4):
        with kb.Bandit.load(tmp_path / "s.db") as reopened:
            assert advance(reopened, ()) == advance(straight, ())
