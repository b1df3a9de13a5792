"""Limits on metrics: weighed by default, never broken under `safe`; and `conservative`."""

import numpy as np
import pytest
from reference import Dense, hill, line, matern52, stated
from scipy import stats
from test_metrics import B, play_all, some_results

import kernelbandits as kb
from kernelbandits.simulation.experiments.claims import safety

SPACES = {"arms": line(41), "box": {"x": kb.Real(0, 1)}}


def service(x):
    return {"rate": x, "p99": 5 * np.exp(9 * x)}


@pytest.mark.parametrize("space", [*SPACES.values(), line(21)], ids=[*SPACES, "few arms"])
def test_a_limit_near_the_bottom_of_a_metric_that_spans_decades(space):
    rng = np.random.default_rng(0)
    bandit = kb.Bandit(space, metrics=["rate", "p99"], objective="rate", constraints="p99 <= 90", rng=0)
    bandit.run(lambda x: {name: value * np.exp(rng.normal(0, 0.05)) for name, value in service(x).items()}, 60)
    late = np.array([trial.params["x"] for trial in bandit.trials[30:]])
    edge = np.log(90 / 5) / 9
    assert np.mean(late <= edge) > 0.75 and np.median(late) > edge - 0.03
    best = bandit.best()
    assert edge - 0.04 < best.params["x"] <= edge and best.probability >= 0.9 and best.metrics["p99"] < 90
    assert bandit.certificate().gap < 0.15


def test_so_it_does_when_the_limit_is_added_later():
    bandit = kb.Bandit(line(41), metrics=["rate", "p99"], objective="rate", rng=0)
    play_all(bandit, service, 10)
    bandit.update(constraints=["p99 <= 90"])
    play_all(bandit, service, 30)
    assert bandit.best().params["x"] == pytest.approx(0.3)


@pytest.mark.parametrize(
    ("limits", "chance"),
    [
        (["b <= 0.8"], lambda b: b.cdf(0.8)),
        (["0.1 <= b <= 0.9"], lambda b: b.cdf(0.9) - b.cdf(0.1)),
        (["2 * b - x <= 1.225", "x < 0.2 or b >= -9"], lambda b: b.cdf(0.8)),
        (["b ** 3 <= 0.512"], lambda b: b.cdf(0.8)),
    ],
)
def test_best_says_how_probably_it_is_within_the_limits(limits, chance):
    best = some_results("a", constraints=limits).best()
    assert best.arm == 3
    assert best.probability == pytest.approx(chance(stats.norm(B.mean[3], B.std[3])), abs=0.02)


def test_best_says_when_no_point_is_known_to_be_within_them():
    bandit = kb.Bandit(line(9), metrics=["rate", "p99"], objective="rate", constraints="p99 <= 1", rng=0)
    outcome = bandit.run(service, 25, tolerance=0.1)
    with pytest.raises(kb.NoBest, match="no point is known to meet the constraints"):
        bandit.best()
    assert outcome.stopped == "rounds" and bandit.front() == []


def test_a_stated_gap_leaves_out_the_arms_that_break_a_limit():
    bandit = kb.Bandit(
        line(9),
        metrics=["a", "b"],
        objective="a",
        constraints="b <= 0.2",
        model=stated(noise=0.01),
        policy=kb.MixtureUCB(),
    )
    outcome = bandit.run(lambda x: {"a": x, "b": x - 0.35}, 300, tolerance=0.1)
    assert outcome.certificate.guaranteed and (outcome.stopped, outcome.certificate.params) == ("tolerance", {"x": 0.5})


@pytest.mark.parametrize("space", SPACES)
@pytest.mark.parametrize(
    "model", [kb.Model(), stated(kernel=kb.Matern(2.5, 1.0), noise=0.01, norm_bound=2)], ids=["learned", "stated"]
)
def test_safe_play_works_outward_and_breaks_no_limit(space, model, caplog):
    settings = {"objective": "a", "constraints": "b <= 0.6", "baseline": {"x": 0.1}, "safe": True}
    bandit = kb.Bandit(SPACES[space], metrics=["a", "b"], model=model, rng=0, **settings)
    played = play_all(bandit, lambda x: {"a": x, "b": x}, 80, noise=0.01)
    assert played[0] == 0.1 and played.max() <= 0.6 and 0.48 < bandit.best().params["x"] <= 0.6
    assert bandit.best().guaranteed == (not model.learned) == ("not guaranteed" not in caplog.text)
    assert ("not guaranteed" in bandit.trials[-1].reason) == bool(model.learned)


@pytest.mark.parametrize("cause", ["retracted", "may drift", "chosen to suit"])
def test_a_safe_trial_says_when_its_bands_are_not_guaranteed(cause, tmp_path, caplog):
    model = stated(kernel=kb.Matern(2.5, 1.0), noise=0.01, norm_bound=2)
    settings = {"objective": "a", "constraints": "b <= 0.6", "baseline": {"x": 0.1}, "safe": True}
    policy = kb.SlidingWindowUCB(50) if cause == "may drift" else None
    bandit = kb.Bandit(line(11), metrics=["a", "b"], model=model, policy=policy, rng=0, **settings)
    play_all(bandit, lambda x: {"a": x, "b": x}, 10, noise=0.01)
    if cause == "retracted":
        bandit.retract(5)
    bandit.save(tmp_path / "study.db")
    given = stated(kernel=kb.Matern(2.5, 1.1), noise=0.01, norm_bound=2) if cause == "chosen to suit" else None
    with kb.Bandit.load(tmp_path / "study.db", model=given) as reopened:
        assert "not guaranteed" in reopened.ask().reason
    assert cause in caplog.text


def test_learned_safe_play_seldom_runs_down_a_steep_slope_in_its_first_rounds():
    """The baseline is 10 times the noise inside the limit, the next arm 4 times, and the one after that outside."""
    settings = {"objective": "a", "constraints": "b >= 0", "baseline": 0, "safe": True}
    farthest = []
    for seed in range(30):
        rng, bandit = np.random.default_rng(seed), kb.Bandit(line(30), metrics=["a", "b"], rng=seed, **settings)
        for _ in range(12):
            trial = bandit.ask()
            bandit.tell(trial, {"a": rng.normal(trial.arm), "b": rng.normal(10 - 6 * trial.arm)})
        farthest.append(max(trial.arm for trial in bandit.trials))
    assert min(farthest) == 1 and np.mean(np.array(farthest) > 1) <= 0.1


def test_learned_safe_play_moves_a_parameter_that_has_few_values():
    space = {"x": kb.Real(0, 1), "k": kb.Integer(1, 4)}
    settings = {"objective": "a", "constraints": "b <= 0.8", "baseline": {"x": 0.2, "k": 1}, "safe": True}
    bandit = kb.Bandit(space, metrics=["a", "b"], rng=0, **settings)
    rng = np.random.default_rng(0)
    bandit.run(lambda x, k: {"a": rng.normal(x + k, 0.01), "b": rng.normal(x + 0.02 * k, 0.01)}, 50)
    assert bandit.best().params["k"] > 2
    assert all(trial.params["x"] + 0.02 * trial.params["k"] <= 0.8 for trial in bandit.trials)


def test_with_nothing_else_safe_it_plays_the_baseline_and_says_why(caplog):
    bandit = kb.Bandit(line(3), model=stated(), constraints="reward >= 0.5", baseline=1, safe=True, rng=0)
    bandit.run(lambda x: 0.6, 5)
    assert {trial.arm for trial in bandit.trials} == {1} and bandit.allocation(floor=0.1).tolist() == [0, 1, 0]
    assert "no other point" in bandit.trials[-1].reason and caplog.text.count("stays at the baseline") == 1
    with pytest.raises(kb.ArmsExhausted, match="baseline is not available"):
        bandit.ask(available=[0, 2])
    bandit.update(constraints="reward >= 2")
    assert "baseline itself" in bandit.ask().reason


def test_a_refuted_model_stops_safe_play():
    bandit = kb.Bandit(line(41), model=stated(noise=0.01), constraints="reward >= -2", baseline=5, safe=True, rng=0)
    rng = np.random.default_rng(0)
    with pytest.warns(kb.AssumptionWarning):
        bandit.run(lambda x: rng.normal(0, 0.5), 40)
    assert bandit.trials[-1].arm == 5 and "refute" in bandit.trials[-1].reason


def test_the_promises_hold_where_plain_play_breaks_them():
    def runs(rule):
        return [safety._run(rule, 120, [0, seed]) for seed in range(12)]

    safe, conservative, plain = map(runs, ("safe, fixed", "conservative, fixed", "not conservative, fixed"))
    assert not any(run.broken.any() for run in safe + conservative) and sum(run.broken.any() for run in plain) > 2
    assert sum(run.named for run in safe) > 0.6 * sum(run.possible for run in safe)
    assert sum(run.gains.sum() for run in conservative) > 0


@pytest.mark.parametrize("share", [0.02, 0.2])
def test_the_baseline_is_left_as_soon_as_a_dense_bound_allows(share):
    x = np.array([0.0, 1.0])
    bandit = kb.Bandit(line(2), model=stated(mean=1.0), policy=kb.MaxVariance(), baseline=0, conservative=share)
    t = 0
    while (trial := bandit.ask()).arm == 0:
        bandit.tell(trial, 1.0)
        t += 1

    def budget(pulls):
        dense = Dense(matern52(0.2), [0.0], [1.0], 0.01 / pulls, x, mean=1.0)
        weights = np.array([pulls - (1 - share) * (pulls + 1), 1])
        width = np.sqrt(9 + 2 * dense.gain + 2 * np.log(20))
        return weights @ dense.mean - width * np.sqrt(weights @ dense.covariance @ weights)

    assert budget(t - 1) < 0 <= budget(t) and "conservative" in bandit.trials[t - 1].reason


@pytest.mark.parametrize("direction", ["maximize", "minimize"])
def test_a_learned_model_keeps_the_sum_in_a_context(direction):
    sign, rng = (1 if direction == "maximize" else -1), np.random.default_rng(0)
    settings = {"context": {"c": kb.Choice([1, 2])}, "baseline": {"x": 0.5}, "conservative": 0.1}
    bandit = kb.Bandit(line(11), direction=direction, rng=0, **settings)
    surplus = []
    for c in rng.integers(1, 3, 100).tolist():
        trial = bandit.ask(context={"c": c})
        mean, usual = (c * (2 + sign * hill(x)) for x in (trial.params["x"], 0.5))
        bandit.tell(trial, rng.normal(mean, 0.05))
        surplus.append(sign * (mean - usual) + 0.1 * usual)
    assert np.cumsum(surplus).min() >= 0 and bandit.trials[-1].arm == 6


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"safe": True, "baseline": 0}, "constraint on a metric"),
        ({"safe": True, "constraints": "reward >= 0"}, "needs a baseline"),
        ({"conservative": 0.1}, "needs a baseline"),
        ({"conservative": 10, "baseline": 0}, "at most 1"),
        ({"max_step": 0}, "max_step"),
    ],
)
def test_caution_that_cannot_be_kept_is_refused(settings, message):
    with pytest.raises(ValueError, match=message):
        kb.Bandit(line(3), **settings)
