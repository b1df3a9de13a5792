"""Costs and budgets."""

import numpy as np
import pytest

import kernelbandits as kb

SPACE = {"x": kb.Real(0, 1), "size": kb.Real(1, 100, log=True)}


def train(x, size):
    return {"loss": (x - 0.7) ** 2, "seconds": size}


def bandit_with(cost, **settings):
    return kb.Bandit(SPACE, metrics=["loss", "seconds"], objective="loss", direction="minimize", cost=cost, **settings)


@pytest.mark.parametrize(
    "policy", [kb.AutoUCB(), kb.UCB(2.0), kb.ExpectedImprovement(), kb.ProbabilityOfImprovement(0.1)]
)
@pytest.mark.parametrize("cost", ["size", "seconds"])
def test_what_can_be_learned_cheaply_is(policy, cost):
    def spent(cost):
        bandits = [bandit_with(cost, policy=policy, rng=seed) for seed in range(3)]
        for bandit in bandits:
            bandit.run(train, 20)
            assert bandit.best().params["x"] == pytest.approx(0.7, abs=0.1)
        return sum(trial.params["size"] for bandit in bandits for trial in bandit.trials)

    assert spent(cost) < 0.6 * spent(None)


def test_a_cost_that_is_the_same_everywhere_changes_no_choice():
    runs = [kb.Bandit(kb.Arms({"x": np.linspace(0, 1, 30)}), cost=cost, rng=0) for cost in (None, "7")]
    for bandit in runs:
        bandit.run(lambda x: np.sin(9 * x), 20)
    assert [trial.arm for trial in runs[0].trials] == [trial.arm for trial in runs[1].trials]


def test_an_expensive_optimum_is_still_found():
    bandit = kb.Bandit(SPACE, cost="size", rng=0)
    bandit.run(lambda x, size: np.log(size) - 5 * (x - 0.7) ** 2, budget=1500)
    assert bandit.best().params["size"] > 80


def test_a_known_cost_never_exceeds_the_budget():
    bandit = bandit_with("2 + size", rng=0)
    outcome = bandit.run(train, budget=150)
    spent = sum(2 + trial.params["size"] for trial in bandit.trials)
    assert (outcome.stopped, outcome.rounds) == ("budget", len(bandit.trials)) and 146 < spent <= 150
    assert bandit.run(train, 2, budget=1000).stopped == "rounds" and bandit.run(train, budget=0).rounds == 0


def test_a_measured_cost_ends_the_run_near_the_budget():
    bandit = bandit_with("seconds", rng=0)
    assert bandit.run(train, budget=200).stopped == "budget"
    costs = [trial.metrics["seconds"] for trial in bandit.trials]
    assert sum(costs[:-1]) < 200 and sum(costs) > 200 - min(costs)


def test_running_out_of_arms_is_not_put_down_to_the_budget():
    bandit = kb.Bandit(kb.Arms({"x": [1, 2]}), cost="x", repeats=False)
    assert bandit.run(lambda x: x, budget=100).stopped == "exhausted"


def test_a_cost_can_be_added_and_taken_away(tmp_path):
    with bandit_with(None, storage=tmp_path / "s.db") as bandit:
        bandit.run(train, 5)
        bandit.update(cost="seconds")
    with kb.Bandit.load(tmp_path / "s.db") as bandit:
        assert bandit.run(train, budget=30).stopped == "budget"
        bandit.update(cost="")
        with pytest.raises(ValueError, match="has none; pass cost="):
            bandit.run(train, budget=30)


def test_refusals():
    with pytest.raises(ValueError, match=r"in the cost.*no name 'second'"):
        bandit_with("second")
    with pytest.raises(ValueError, match=r"the cost must be above 0, but x - 0\.5 is"):
        bandit_with("x - 0.5")
    with pytest.raises(ValueError, match="the cost must be above 0, but x is 0"):
        bandit_with("x")
    with pytest.raises(TypeError, match="rounds, or a budget"):
        bandit_with("seconds").run(train)
    with pytest.raises(ValueError, match="have cost nothing"):
        bandit_with("seconds").run(lambda x, size: {"loss": x}, budget=10)


def test_a_budget_ends_a_run_whose_trials_become_free():
    costs = iter([1.0, 1.0])
    with pytest.raises(ValueError, match="5 of 7 trials have cost nothing"):
        bandit_with("seconds").run(lambda x, size: {"loss": x, "seconds": next(costs, 0.0)}, budget=10)
