"""A result far from all others is never replaced: answers and limits agree with what was measured."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from reference import hill, line, play, quick

import kernelbandits as kb

RATES = {"a": 100, "b": 110, "c": 120, "d": 130, "fast": 200}


@pytest.mark.parametrize(
    ("limit", "usual", "noise", "breach"),
    [("g <= 200", 50, 1, 900), ("g <= 200", 50, 1, 1e9), ("g >= 95", 99.9, 0.05, 60), ("g / rate <= 2", 50, 1, 900)],
)
def test_an_arm_that_always_breaks_a_limit_is_known_to(limit, usual, noise, breach):
    for seed in range(3):
        rng = np.random.default_rng(seed)
        means = {name: usual + 3 * noise * place for place, name in enumerate(RATES)} | {"fast": breach}
        bandit = kb.Bandit(
            kb.Arms({"v": list(RATES)}), metrics=["rate", "g"], objective="rate", constraints=limit, rng=0
        )
        for _ in range(30):
            v = (trial := bandit.ask()).params["v"]
            bandit.tell(trial, {"rate": rng.normal(RATES[v], 2), "g": rng.normal(means[v], noise)})
        assert bandit.best().params == {"v": "d"}
        assert bandit.predict({"v": "fast"}, metric="g").mean == pytest.approx(breach, rel=0.05)
        assert sum(trial.arm == 4 for trial in bandit.trials) <= 2


@pytest.mark.parametrize("space", [line(200), {"x": kb.Real(0, 1)}], ids=["arms", "box"])
def test_one_breach_among_many_results_of_pure_noise_is_not_smoothed_away(space):
    rng, x = np.random.default_rng(0), np.linspace(0, 1, 200)
    bandit = kb.Bandit(space, metrics=["rate", "p99"], objective="rate", constraints="p99 <= 200", rng=0)
    bandit.observe_table({"x": x, "rate": x, "p99": np.r_[rng.normal(50, 2, 199), 900]})
    assert bandit.predict([{"x": 1.0}], metric="p99").mean == pytest.approx(900, rel=0.1)
    assert bandit.best().params["x"] < 1


def test_safe_play_steps_over_a_cliff_once():
    rng = np.random.default_rng(0)
    settings = {"objective": "rate", "constraints": "p99 <= 200", "baseline": {"threads": 1}, "safe": True}
    bandit = kb.Bandit({"threads": kb.Integer(1, 8)}, metrics=["rate", "p99"], rng=0, **settings)

    def load_test(threads):
        return {"rate": rng.normal(100 * threads, 5), "p99": rng.normal(50 + 2 * threads if threads <= 5 else 900)}

    bandit.run(load_test, 60)
    assert sum(trial.params["threads"] > 5 for trial in bandit.trials) == 1
    assert bandit.best().params == {"threads": 5}


@pytest.mark.parametrize("details", [{}, {"sem": 2.0}, {"n": 4}, {"block": "Monday"}], ids=str)
def test_a_large_lift_is_reported_whole(details):
    times, rng = {"none": 900, "btree": 100, "hash": 104, "brin": 110, "gin": 120}, np.random.default_rng(0)
    bandit = kb.Bandit(kb.Arms({"index": list(times)}), direction="minimize", baseline={"index": "none"}, rng=0)
    for _ in range(30):
        trial = bandit.ask()
        bandit.tell(trial, rng.normal(times[trial.params["index"]], 2), **details)
    lift = bandit.lift()
    assert lift.mean == pytest.approx(-800, abs=10) and -900 < lift.lower < -800 < lift.upper < -700


@pytest.mark.parametrize("per_block", [1, 5])
def test_a_penalty_does_not_spoil_a_search_in_blocks(per_block):
    rng = np.random.default_rng(0)
    bandit = kb.Bandit({"x": kb.Real(0, 1)}, rng=0)
    bandit.observe({"x": 0.1}, -1e9, block=0)
    for block in range(40 // per_block):
        effect = rng.normal(0, 0.05)
        for trial in bandit.ask_batch(per_block):
            x = trial.params["x"]
            bandit.tell(trial, -1e9 if x < 0.2 else rng.normal(hill(x) + effect, 0.02), block=block + 1)
    assert bandit.best().params["x"] == pytest.approx(0.62, abs=0.06)
    assert bandit.predict([{"x": 0.1}]).mean == pytest.approx(-1e9, rel=0.05)


@pytest.mark.parametrize("effects", [[0], [-5, 5], [-9, 1, 2, 6]])
def test_beside_a_penalty_predictions_are_for_an_average_block(effects):
    rng, xs = np.random.default_rng(0), np.linspace(0, 1, 12)
    means, bandit = np.where(xs < 0.1, -1e9, 80 - 100 * (xs - 0.63) ** 2), kb.Bandit(line(12), rng=0)
    for block, effect in enumerate(effects):
        for arm in [*range(12)] * 2:
            bandit.observe(arm, rng.normal(means[arm] + effect, 0.1), block=block)
    at = bandit.predict()
    assert at.mean == pytest.approx(means, rel=0.01)
    assert at.upper[0] < -1e6 and at.lower[7] > 0


def test_a_block_that_lies_far_below_is_no_penalty():
    bandit = kb.Bandit(line(41), rng=0)
    for x in np.linspace(0, 1, 41):
        is_low = 0.5 < x < 0.75  # where the top is
        bandit.observe({"x": x}, hill(x) - 100 * is_low, block="low" if is_low else "usual")
    assert bandit.best().params["x"] == pytest.approx(0.62, abs=0.06)


def test_a_vague_repeat_counts_little_beside_a_penalty():
    bandit, xs = kb.Bandit(line(101), rng=0), np.linspace(0, 1, 101)
    for x in xs:
        bandit.observe({"x": x}, -1e9 if x < 0.1 else hill(x), sem=0.01)
    before = bandit.predict([{"x": xs[60]}]).mean
    bandit.observe({"x": xs[60]}, hill(xs[60]) - 0.3, sem=1.0)
    assert bandit.predict([{"x": xs[60]}]).mean == pytest.approx(before, abs=0.002)


def test_a_penalty_in_a_sum_of_metrics_counts_in_full_and_does_not_spoil_the_search():
    rng = np.random.default_rng(0)
    bandit = kb.Bandit(line(41), metrics=["gain", "cost"], objective="gain - 0.01 * cost", rng=0)

    def measure(x):
        return {"gain": rng.normal(hill(x) + 3 * (x < 0.2), 0.02), "cost": 1e9 if x < 0.2 else rng.normal(1 + x, 0.02)}

    bandit.observe({"x": 0.1}, measure(0.1))
    bandit.run(measure, 60)
    assert bandit.best().params["x"] == pytest.approx(0.62, abs=0.06) and bandit.certificate().gap < 10
    assert sum(trial.params["x"] < 0.2 for trial in bandit.trials[30:]) <= 3


def test_drift_a_block_and_a_penalty_under_a_stated_kernel_give_an_answer():
    bandit = kb.Bandit(line(5), model=kb.Model(kb.SquaredExponential(1.0), noise=0.3, drift=0.01), rng=0)
    for arm, reward in [(4, 0.4), (3, 0.3), (2, 0.4), (1, 0.5), (1, -1e9), (0, 0.7), (0, 0.4)]:
        bandit.observe(arm, reward)
    bandit.observe(1, 0.9, block="B")
    bandit.observe(4, 0.8, block="B")
    assert bandit.ask().state == "pending" and bandit.best().arm != 1


@pytest.mark.parametrize("seed", [2, 5])
def test_results_without_noise_are_predicted_as_told(seed):
    bandit = kb.Bandit({"x": kb.Real(0, 0.4)}, rng=seed)
    play(bandit, hill, 15)
    bandit.update(space={"x": kb.Real(0, 1)})
    played = play(bandit, hill, 60)
    assert bandit.predict(played).mean == pytest.approx([hill(**params) for params in played], abs=0.01)


@quick
@given(st.lists(st.tuples(st.integers(0, 9), st.floats(-1, 1) | st.floats(-1e12, 1e3)), min_size=1, max_size=30))
def test_the_scale_keeps_the_order_of_the_means_and_can_be_undone(results):
    from kernelbandits.gp.likelihoods.tail import compressed, find_tail
    from kernelbandits.gp.posterior.pooling import Series, pool

    results = [*results, (10, 0.0), (11, 0.5), (12, 1.0), (13, -1e17)]  # so that there is a tail
    sites, rewards = (np.array(part) for part in zip(*results, strict=True))
    series = Series(sites, rewards, np.ones(len(sites)), np.zeros(len(sites)))
    tail = find_tail(series)
    before, after = pool(series).mean, pool(compressed(series, tail)).mean
    assert np.ptp(after) < 2.5 * tail.span
    assert (np.diff(after[before.argsort()]) >= -1e-9 * tail.span).all()
    np.testing.assert_allclose(tail.expand(after), before, rtol=1e-6, atol=1e-9 * tail.span)
