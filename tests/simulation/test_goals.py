"""Metrics, objectives and constraints in the simulator."""

from functools import partial

import numpy as np
import pytest
from reference import hill, line, stated

import kernelbandits as kb

GAIN, COST = np.array([1.0, 2.0, 4.0, 8.0]), np.array([0.5, 1.0, 3.0, 5.0])
SHOP = kb.Environment(line(4), {"gain": GAIN, "cost": COST}, noise={"gain": 0.1, "cost": 0.5})
CAPPED = {"objective": "gain", "constraints": "cost <= 3"}
X = np.linspace(0, 1, 30)
HILL = kb.Environment(line(30), {"gain": hill, "cost": lambda x: x}, noise=0.03)
MODELS = {"gain": stated(noise=0.03), "cost": stated(kernel=kb.Matern(2.5, 1.0), noise=0.03)}
SQUARE = {"x": kb.Real(0, 1), "y": kb.Real(0, 1)}


class InTurn:
    def __init__(self, *_, says, names, log):
        self.says, self.names, self.log = says, names, log

    def ask(self, **context):
        self.context = context.get("context")
        return self.says[len(self.log) % len(self.says)]

    def tell(self, point, reward):
        self.log.append((self.context, reward))

    def best(self, **context):
        return self.names


def in_turn(says=(0, 1, 2, 3), names=None, log=None):
    names = says[0] if names is None else names
    return kb.Agent(lambda *_: InTurn(says=says, names=names, log=[] if log is None else log))


@pytest.mark.parametrize(
    ("aim", "regret", "violations"),
    [
        (CAPPED, [3, 2, 0, 0], [0, 0, 0, 1]),
        ({"objective": "gain", "constraints": "cost < 3"}, [1, 0, 0, 0], [0, 0, 1, 1]),
        ({"objective": "gain", "constraints": ["cost >= 1", "x <= 0.5"]}, [1, 0, 0, 0], [1, 0, 1, 1]),
        ({"objective": "cost", "constraints": "gain >= 2", "direction": "minimize"}, [0, 0, 2, 4], [1, 0, 0, 0]),
        ({"objective": "x", "constraints": "cost <= 1"}, [1 / 3, 0, 0, 0], [0, 0, 1, 1]),
        ({"objective": "gain - 2 * cost"}, [0, 0, 2, 2], None),
        ({"objective": "gain / cost"}, [0, 0, 2 / 3, 0.4], None),
        ({"metrics": ["cost"]}, [4.5, 4, 2, 0], None),
    ],
)
def test_regret_is_against_the_best_feasible_arm_and_violations_go_by_the_means(aim, regret, violations):
    run = kb.simulate(SHOP, in_turn(), rounds=4, rng=0, **aim)
    assert run.regret == pytest.approx(regret)
    assert (run.violations if violations is None else run.violations.tolist()) == violations


@pytest.mark.parametrize(("arm", "expected"), [(2, (0, True, True)), (0, (3, False, True)), (3, (7, False, False))])
def test_an_infeasible_recommendation_costs_the_whole_range(arm, expected):
    run = kb.simulate(SHOP, in_turn(names=arm), rounds=4, **CAPPED)
    assert (run.simple_regret, run.named_best, run.named_feasible) == expected


def test_so_does_having_none():
    sure_of_high_costs = kb.Model(kb.Matern(2.5, 1.0), noise=10.0, mean=5.0)
    run = kb.simulate(SHOP, model=sure_of_high_costs, rounds=1, rng=0, objective="gain", constraints="cost <= 0.6")
    assert (run.simple_regret, run.named_best, run.named_feasible) == (7, False, False)


def test_each_metric_has_independent_noise_which_all_players_meet():
    log = []
    run = kb.simulate(SHOP, in_turn(log=log), rounds=3000, rng=0, objective="gain - 2 * cost")
    errors = np.array([run.metrics["gain"] - GAIN[run.arms], run.metrics["cost"] - COST[run.arms]])
    assert errors.std(axis=1) == pytest.approx([0.1, 0.5], rel=0.05) and abs(np.corrcoef(errors)[0, 1]) < 0.06
    assert run.rewards == pytest.approx(run.metrics["gain"] - 2 * run.metrics["cost"])
    assert log[5][1] == {name: results[5] for name, results in run.metrics.items()}
    other = kb.simulate(SHOP, rounds=10, rng=0, metrics=["cost"])
    assert other.metrics["cost"] - COST[other.arms] == pytest.approx(errors[1, :10])


def test_one_named_metric_plays_as_a_plain_reward():
    plain, named = (
        kb.simulate(kb.Environment(line(30), means, noise=0.1), kb.GPTS(), model=stated(), rounds=40, rng=0)
        for means in (hill, {"y": hill})
    )
    np.testing.assert_array_equal([plain.rewards, plain.regret], [named.metrics["y"], named.regret])
    assert (plain.metrics, plain.violations, plain.named_feasible) == (None, None, None)


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"policy": kb.IGPUCB(), "metrics": MODELS},
        {"metrics": MODELS, "safe": True, "baseline": 0},
        {"metrics": MODELS, "conservative": 0.2, "baseline": {"x": X[10]}, "max_step": 0.2},
    ],
)
def test_a_policy_chooses_and_recommends_as_a_bandit_does(settings):
    settings = {"metrics": ["gain", "cost"], "objective": "gain", "constraints": "cost <= 0.5", "rng": 1} | settings
    run = kb.simulate(HILL, rounds=30, checkpoints=[10, 20], **settings)
    bandit, simple = kb.Bandit(line(30), **settings), []
    for t in range(30):
        trial = bandit.ask()
        assert trial.arm == run.arms[t]
        bandit.tell(trial, {name: results[t] for name, results in run.metrics.items()})
        if t % 10 == 9:
            x = bandit.best().params["x"]
            simple.append(hill(X[14]) - hill(x) if x <= 0.5 else np.ptp(hill(X)))
    assert run.simple_curve == pytest.approx(simple)
    np.testing.assert_array_equal(run.violations, X[run.arms] > 0.5)


def test_safe_play_breaks_no_constraint_where_plain_play_does():
    settings = {"metrics": MODELS, "objective": "gain", "constraints": "cost <= 0.5", "baseline": 0, "rng": 0}
    bold, safe = (kb.simulate(HILL, rounds=60, safe=safe, **settings) for safe in (False, True))
    assert bold.violations.any() and not safe.violations.any() and safe.arms.max() > 5
    assert repr(safe).endswith(", 0 violations)")


@pytest.mark.parametrize(
    ("constraints", "best"),
    [("cost <= 0.5", 2.5**0.5), ("cost <= 0.00001", 0.00005**0.5), (["x + y == 1", "cost <= 0.625"], 1.75)],
)
def test_the_best_feasible_point_of_a_box_is_found(constraints, best):
    world = kb.Environment(SQUARE, {"gain": lambda x, y: x + 2 * y, "cost": lambda x, y: x * x + y * y}, noise=0.1)
    run = kb.simulate(world, in_turn([{"x": 0, "y": 0}]), rounds=1, objective="gain", constraints=constraints)
    assert run.regret.item() == pytest.approx(best, abs=2e-3)


def test_a_given_optimum_is_used_only_for_the_goal_that_it_describes():
    play = partial(kb.simulate, policy=in_turn([{"x": 0.25, "y": 0}]), rounds=1)
    named = kb.Environment(SQUARE, {"loss": lambda x, y: x}, noise=0.1, optimum=-1.0)
    assert play(named, direction="minimize").regret.item() == 1.25
    plain = kb.Environment(SQUARE, lambda x, y: x, noise=0.1, optimum=1.0)
    assert play(plain, constraints="x <= 0.5").regret.item() == pytest.approx(0.25, abs=1e-3)


def test_the_best_feasible_arm_follows_the_context_and_the_drift():
    log = []
    means = {"gain": lambda x, load: x, "cost": lambda x, load: x * load}
    world = kb.Environment(line(5), means, noise=0.1, context={"load": kb.Choice([1, 2, 4])})
    run = kb.simulate(world, in_turn([2], log=log), rounds=20, rng=0, objective="gain", constraints="cost <= 1")
    expected = [{1: (0.5, False), 2: (0, False), 4: (0, True)}[context["load"]] for context, _ in log]
    assert list(zip(run.regret, run.violations, strict=True)) == expected and len(set(expected)) == 3
    world = kb.Environment(line(4), {"gain": GAIN, "cost": [COST, COST / 2, COST * 4]}, noise=0.1)
    run = kb.simulate(world, in_turn([1]), rounds=3, **CAPPED)
    assert (run.regret.tolist(), run.violations.tolist()) == ([2, 6, 0], [False, False, True])


def test_a_comparison_reports_violations_on_any_number_of_workers():
    players = {"all": in_turn(names=3), "first": in_turn([0])}
    result = kb.compare({"shop": SHOP}, players, rounds=8, trials=2, rng=0, **CAPPED)
    assert result.violations["shop", "all"].tolist() == [[0, 0, 0, 1, 1, 1, 1, 2]] * 2
    figures = [[row[name] for name in ("regret", "violations", "named_feasible")] for row in result.summary()]
    assert figures == [[10, 2, 0], [24, 0, 1]] and "violations" in repr(result)
    assert result.to_frame(table="runs")["violations"].tolist() == [2, 2, 0, 0]
    assert result.to_frame(table="curves")["violations"].tolist() == [0, 0, 0, 1, 1, 1, 1, 2] + [0] * 8
    alone, spread = (kb.compare(SHOP, kb.UCB(), rounds=8, trials=2, rng=0, workers=n, **CAPPED) for n in (1, 2))
    np.testing.assert_equal([spread.curves, spread.violations], [alone.curves, alone.violations])


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: kb.Environment(line(4), {}, noise=0.1), "at least one metric"),
        (lambda: kb.Environment(line(4), {1: GAIN}, noise=0.1), "name of its own"),
        (lambda: kb.Environment(line(4), {"gain": GAIN[:3]}, noise=0.1), "gain: means must have one value per arm"),
        (lambda: kb.Environment(line(4), SHOP.means, noise={"gain": 1}), "noise lacks the metric 'cost'"),
        (lambda: kb.Environment(line(4), SHOP.means, noise={"gian": 1}), "did you mean 'gain'"),
        (lambda: kb.Environment(line(4), GAIN, noise={"gain": 1}), "means must be one too"),
        (lambda: kb.Environment(line(4), lambda x: {"gain": x}, noise=1), "a function for each"),
        (lambda: kb.simulate(SHOP, rounds=2), "say what to aim at"),
        (lambda: kb.simulate(SHOP, rounds=2, metrics=["gian"]), "no metric 'gian'; did you mean 'gain'"),
        (lambda: kb.simulate(kb.Environment(line(4), GAIN, noise=1), rounds=2, metrics=["gain"]), "name its means"),
        (lambda: kb.simulate(SHOP, rounds=2, objective=["gain", "-cost"]), "one objective"),
        (lambda: kb.simulate(SHOP, rounds=2, objective="gain", constraints="cost <= 0"), "no point meets.*cost <= 0"),
        (lambda: kb.simulate(SHOP, in_turn(), rounds=2, objective="gain / x"), "no value at x"),
        (lambda: kb.simulate(kb.Environment(line(4), {"gain": [GAIN] * 2}, noise=1), rounds=3), "rows for 2 rounds"),
        (lambda: kb.compare(SHOP, kb.UCB(), rounds=2, safe=True, **CAPPED), "needs a baseline"),
    ],
)
def test_mistakes_name_their_cause(make, cause):
    with pytest.raises((ValueError, TypeError), match=cause):
        make()
