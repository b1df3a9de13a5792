"""Results that stand for many pulls, carry an error bar or share a block; and bounds on the mean."""

import math

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from reference import Dense, assert_posterior, assert_sane, hill, line, matern52, quick, stated

import kernelbandits as kb

X = np.linspace(0, 1, 9)
SPACES = {"arms": line(9), "many arms": line(801), "box": {"x": kb.Real(0, 1)}}
ROWS = st.lists(st.tuples(st.integers(0, 8), st.floats(-0.5, 0.5), st.integers(1, 50)), min_size=1, max_size=12)


def at_every_x(bandit, **more):
    return bandit.predict({"x": X}, **more)


@quick
@given(ROWS, st.sampled_from(list(SPACES)), st.booleans())
def test_a_row_of_n_pulls_gives_the_posterior_of_those_pulls(rows, space, reads_between):
    bandit = kb.Bandit(SPACES[space], model=stated(norm_bound=None))
    for arm, reward, n in rows:
        bandit.observe({"x": X[arm]}, reward, n=n)
        if reads_between:
            at_every_x(bandit)
    arms, rewards, counts = map(np.array, zip(*rows, strict=True))
    singly = Dense(matern52(0.2), X[arms].repeat(counts), rewards.repeat(counts), 0.01, X)
    assert_posterior(at_every_x(bandit), singly)


def test_so_it_does_under_drift():
    bandit = kb.Bandit(line(9), model=stated(drift=0.1))
    arms, rewards, counts, times = [1, 4, 4, 7], [0.2, 0.9, 0.7, 0.1], np.array([3, 40, 1, 9]), [0, 1, 3, 4]
    bandit.observe_table({"x": X[arms], "reward": rewards, "k": counts, "day": times}, n="k", time="day")
    expected = Dense(matern52(0.2), X[arms], rewards, np.diag(0.01 / counts), X, drift=0.1, times=times, now=5)
    assert_posterior(bandit.predict(time=5), expected)


def test_bands_stay_guaranteed_with_n_and_hold():
    truth = 0.8 * matern52(0.2)(X, [0.6])[:, 0]
    for seed in range(30):
        rng = np.random.default_rng(seed)
        bandit = kb.Bandit(line(9), model=stated(noise=1.0, norm_bound=0.8), policy=kb.MixtureUCB())
        for n in rng.choice([1, 30, 10_000], 25):
            trial = bandit.ask()
            bandit.tell(trial, truth[trial.arm] + rng.normal() / math.sqrt(n), n=n)
        band = bandit.predict(delta=0.01)
        assert band.guaranteed and (band.lower <= truth).all() and (truth <= band.upper).all()
        assert (band.upper - band.lower).min() < 0.25  # one pull leaves 1.6


def test_a_standard_error_is_the_noise_of_its_result_and_ends_the_guarantee():
    bandit = kb.Bandit(line(9), model=stated())
    for arm, reward, sem in [(1, 0.3, 0.02), (4, 0.9, 0.5), (7, 0.1, None)]:
        bandit.observe(arm, reward, sem=sem, n=4)
    prediction = bandit.predict()
    errors = np.diag([0.02**2, 0.5**2, 0.01 / 4])
    assert_posterior(prediction, Dense(matern52(0.2), X[[1, 4, 7]], [0.3, 0.9, 0.1], errors, X))
    assert not prediction.guaranteed and "sem" in prediction.reason


@pytest.mark.parametrize("columns", [{"n": "visitors"}, {"sem": "sem"}, {"n": "visitors", "sem": "sem"}], ids=str)
def test_one_purchase_from_twelve_visitors_does_not_outweigh_forty_thousand(columns):
    day = pd.DataFrame(
        {
            "price": [10, 20, 30, 40],
            "visitors": [40_000, 40_000, 40_000, 12],
            "revenue": [0.5, 1.0, 0.75, 3.33],
            "sem": [0.011, 0.022, 0.023, 3.2],
        }
    )
    bandit = kb.Bandit(kb.Arms(day[["price"]]), rng=0)
    bandit.observe_table(day, reward="revenue", **columns)
    assert bandit.best().params == {"price": 20}
    assert bandit.certificate().gap > 0


@pytest.mark.parametrize(
    ("details", "message"),
    [
        ({"n": 0}, "number of pulls"),
        ({"n": 2.5}, "number of pulls"),
        ({"n": math.nan}, "number of pulls"),
        ({"n": "3"}, "number of pulls"),
        ({"n": 10**13}, "number of pulls"),
        ({"sem": -1}, "sem"),
        ({"sem": math.inf}, "sem"),
        ({"sem": 1e300}, "at most"),
        ({"block": [1]}, "block"),
        ({"notes": "cloudy"}, "mapping"),
        ({"notes": {"a": {"b": 1}}}, "the note 'a'"),
    ],
    ids=str,
)
def test_a_bad_detail_is_named_and_nothing_is_recorded(details, message):
    bandit = kb.Bandit(line(3))
    trial = bandit.ask()
    for attempt in (lambda: bandit.tell(trial, 1.0, **details), lambda: bandit.observe(0, 1.0, **details)):
        with pytest.raises((TypeError, ValueError), match=message):
            attempt()
    assert [trial.state for trial in bandit.trials] == ["pending"]


def test_a_bad_count_in_a_table_names_its_row():
    bandit = kb.Bandit(line(3))
    with pytest.raises(ValueError, match=r"row 1 .*number of pulls"):
        bandit.observe_table({"x": [0, 1], "reward": [1, 2], "k": [5, -5]}, n="k")
    assert not bandit.trials


@pytest.mark.parametrize("space", SPACES)
@pytest.mark.parametrize("reads_between", [False, True])
def test_blocks_are_integrated_out_as_a_dense_solve_does(space, reads_between):
    rng = np.random.default_rng(0)
    arms, days, counts = rng.integers(9, size=41), np.arange(41) // 6, rng.integers(1, 4, 41)
    rewards = hill(X[arms]) + rng.normal(0, 0.5, 7)[days] + rng.normal(0, 0.1, 41)
    bandit = kb.Bandit(SPACES[space], model=stated())
    for arm, reward, n, day in zip(arms, rewards, counts, days, strict=True):
        bandit.observe({"x": X[arm]}, reward, n=n, block=f"day {day}")
        if reads_between:
            at_every_x(bandit)
    prediction = at_every_x(bandit)
    learned = bandit._cache.chooser().surrogates["reward"].estimate.fitted.prior.block_variance
    errors = np.diag(0.01 / counts) + learned * (days[:, None] == days)
    dense = Dense(matern52(0.2), X[arms], rewards, errors, X)
    np.testing.assert_allclose(prediction.mean, dense.mean, atol=1e-6)

    # The doubt of the level that all points share is kept apart from theirs, which is close to exact.
    assert (dense.std <= prediction.std).all() and (prediction.std < 1.05 * dense.std).all()
    lift, contrast = bandit.lift({"x": X[5]}, over={"x": X[1]}), np.eye(9)[5] - np.eye(9)[1]
    assert lift.upper - lift.mean == pytest.approx(1.96 * math.sqrt(contrast @ dense.covariance @ contrast), rel=0.01)
    assert 0.2 < math.sqrt(learned) < 1
    assert not prediction.guaranteed and "blocks" in prediction.reason


def test_with_day_effects_the_lift_is_nearly_as_tight_as_a_paired_sequential_test():
    means = np.array([0.0, 0.1, 0.3, 0.2, 0.05])
    lifts = []
    for seed in range(20):
        rng = np.random.default_rng(seed)
        rewards = means + rng.normal(0, 1, (14, 1)) + rng.normal(0, 0.1, (14, 5))
        bandit = kb.Bandit(kb.Arms({"x": range(5)}), baseline=0)
        table = {"x": np.tile(range(5), 14), "reward": rewards.ravel(), "day": np.arange(14).repeat(5)}
        bandit.observe_table(table, block="day")
        lifts.append(bandit.lift(2))
    variance = 2 * 0.1**2 / 14  # of a paired difference
    tuned = math.sqrt(
        variance * (math.log(1 + 0.2**2 / variance) + 2 * math.log(4 / 0.05))
    )  # Robbins', for four rivals
    assert 0.75 * tuned < np.median([lift.upper - lift.lower for lift in lifts]) / 2 < 1.25 * tuned
    assert sum(lift.lower <= 0.3 <= lift.upper for lift in lifts) >= 17


def test_an_arm_that_was_played_on_good_days_is_not_taken_for_the_best():
    rng = np.random.default_rng(0)
    bandit = kb.Bandit(kb.Arms({"layout": ["old", "lucky", "good"]}))
    for day in range(12):
        other, effect = (1, 5.0) if day % 2 else (2, 0.0)
        for arm in (0, other):
            bandit.observe(arm, [0.0, -0.5, 0.5][arm] + effect + rng.normal(0, 0.05), block=day)
    assert bandit.best().params == {"layout": "good"}


@pytest.mark.parametrize(("direction", "yields"), [("maximize", [20, 99.8, 60]), ("minimize", [80, 0.2, 40])])
def test_predictions_and_gaps_keep_to_the_bounds(direction, yields):
    bandit = kb.Bandit(line(30), model=kb.Model(bounds=(0, 100)), direction=direction)
    for arm, reward in zip([2, 12, 20] * 4, yields * 4, strict=True):
        bandit.observe(arm, reward + 0.01 * len(bandit.trials))
    prediction = bandit.predict()
    assert_sane(prediction)
    assert (prediction.lower.min(), prediction.upper.max()) == (0, 100)
    assert bandit.certificate().gap < 1


def test_a_result_may_lie_outside_the_bounds_and_one_far_outside_gets_a_notice(caplog):
    bandit = kb.Bandit(line(3), model=kb.Model(bounds=(0, 100)))
    bandit.observe(0, 101.5)
    assert not caplog.text and bandit.best().mean == 100
    bandit.observe(1, 450.0)
    assert "outside the bounds, 0 to 100" in caplog.text and len(bandit.trials) == 2


@pytest.mark.parametrize("bounds", [(1, 0), (0,), 5, (0, math.nan)], ids=str)
def test_bad_bounds_are_refused(bounds):
    with pytest.raises((TypeError, ValueError), match="bounds"):
        kb.Model(bounds=bounds)


DETAILS = st.fixed_dictionaries(
    {
        "n": st.sampled_from([1, 3, 10**12]),
        "sem": st.sampled_from([None, 0.0, 1e-300, 0.1, 1e100]),
        "block": st.sampled_from([None, 1, "a"]),
    }
)


@quick
@given(
    st.lists(st.tuples(st.integers(0, 8), st.sampled_from([0.0, 1.0, -3e7, 1e-9]), DETAILS), min_size=1, max_size=8),
    st.sampled_from([kb.Model(), kb.Model(drift="auto"), stated(norm_bound=None), kb.Model(kb.Matern(2.5))]),
)
def test_any_mix_of_details_gives_sane_answers(rows, model):
    bandit = kb.Bandit(line(9), model=model, rng=0)
    for arm, reward, details in rows:
        bandit.observe(arm, reward, **details)
    assert len(bandit.ask_batch(2)) == 2
    assert_sane(bandit.predict())
    assert bandit.allocation().sum() == pytest.approx(1)
    assert math.isfinite(bandit.certificate().gap)
