"""Rewards as they come in practice: broken, constant, in any units, skewed, or a penalty."""

import numpy as np
import pytest
from reference import POLICIES, Dense, assert_posterior, assert_sane, hill, line, matern52, play, stated

import kernelbandits as kb

GRID = np.linspace(0, 1, 21)
SPACES = pytest.mark.parametrize("space", [line(21), {"x": kb.Real(0, 1)}], ids=["arms", "box"])


@pytest.mark.parametrize("bad", [np.nan, np.inf, -np.inf, None, "abc", "1.0", 1j, 10**400])
def test_a_bad_reward_is_refused_and_the_trial_can_still_be_told(bad, tmp_path):
    with kb.Bandit(line(9), storage=tmp_path / "s.db", rng=0) as bandit:
        play(bandit, hill, 5)
        trial, before = bandit.ask(), bandit.predict().mean.tolist()
        for call in (bandit.tell, bandit.observe):
            with pytest.raises((TypeError, ValueError), match="reward"):
                call(trial.id, bad)
        with kb.Bandit.load(tmp_path / "s.db") as loaded:
            assert loaded.trials == bandit.trials and len(loaded.trials) == 6
        assert bandit.predict().mean.tolist() == before
        bandit.tell(trial, 0.5)
        assert trial.reward == 0.5


@SPACES
@pytest.mark.parametrize("policy", [None, kb.UCB(2), kb.Thompson(), kb.ExpectedImprovement()], ids=repr)
@pytest.mark.parametrize(("count", "value"), [(1, 3.0), (50, 0.0), (50, 7.0)])
def test_exploration_goes_on_after_constant_rewards(space, policy, count, value):
    bandit = kb.Bandit(space, policy=policy, rng=0)
    bandit.observe_table({"x": [0.5] * count, "reward": [value] * count})
    assert_sane(prediction := bandit.predict(GRID))
    assert prediction.mean == pytest.approx(value) and prediction.std.max() > 0
    assert len({params["x"] for params in play(bandit, lambda x: value, 8)}) >= 4


@SPACES
@pytest.mark.parametrize(("factor", "offset"), [(1e6, 1e9), (1e-9, 0), (1e200, 0), (1e-200, 0)])
def test_choices_do_not_depend_on_the_units_of_rewards(space, factor, offset):
    def run(factor, offset):
        bandit, rng = kb.Bandit(space, rng=0), np.random.default_rng(0)
        chosen = play(bandit, lambda x: factor * (hill(x) + rng.normal(0, 0.1)) + offset, 25)
        at = bandit.predict(GRID)
        return [*(p["x"] for p in chosen), *(at.mean - offset) / factor, *at.std / factor]

    np.testing.assert_allclose(run(factor, offset), run(1, 0), atol=1e-4)


@pytest.mark.parametrize("model", [None, stated(noise=0.5, norm_bound=None)], ids=["learned", "stated"])
@pytest.mark.parametrize("pulls", [20, 100])
def test_best_is_the_best_mean_and_not_the_luckiest_pull(model, pulls):
    bandit, rng = kb.Bandit(kb.Arms({"arm": ["A", "B"]}), model=model), np.random.default_rng(0)
    others = rng.normal(0, 0.5, pulls - 1)
    rewards = [*rng.normal(1, 0.5, 100), *(others - others.mean() - 4 / len(others)), 4.0]
    bandit.observe_table({"arm": ["A"] * 100 + ["B"] * pulls, "reward": rewards})
    best = bandit.best()
    assert (best.arm, best.params) == (0, {"arm": "A"}) and 0.7 < best.lower < 1 < best.upper < 1.3


@pytest.mark.parametrize(("space", "learned"), [(line(21), True), ({"x": kb.Real(0, 1)}, False)], ids=["arms", "box"])
@pytest.mark.parametrize("policy", POLICIES)
def test_minimising_mirrors_maximising(space, learned, policy):
    learned = learned and policy != "Phased"  # which refuses a learned model

    def run(sign, direction):
        model = kb.Model(noise=0.1, norm_bound=3) if learned else stated(mean=sign * 0.2)
        bandit = kb.Bandit(space, model=model, policy=POLICIES[policy], direction=direction, rng=0)
        return play(bandit, lambda x: sign * hill(x), 7), bandit.predict(GRID), bandit.best(), bandit.certificate()

    (chosen, up, top, gap), (mirrored, down, bottom, same) = run(1, "maximize"), run(-1, "minimize")
    assert chosen == mirrored and gap == same
    np.testing.assert_array_equal([up.mean, up.std, up.lower], [-down.mean, down.std, -down.upper])
    assert (top.params, top.mean, top.upper) == (bottom.params, -bottom.mean, -bottom.lower)


@SPACES
@pytest.mark.parametrize("penalty", [-1e3, -1e10, -1e300, -np.finfo(float).max])
def test_a_huge_penalty_does_not_flatten_the_rest(space, penalty):
    bandit = kb.Bandit(space, rng=0)
    chosen = play(bandit, lambda x: penalty if x < 0.3 else hill(x), 40, noise=0.02)
    best = bandit.best()
    assert abs(best.params["x"] - 0.62) < 0.08 and best.mean == pytest.approx(1, abs=0.1)
    assert sum(params["x"] < 0.3 for params in chosen[20:]) <= 3


def test_a_stated_model_compresses_no_penalty():
    bandit, y = kb.Bandit(line(21), model=stated(norm_bound=None)), np.r_[-1e6, hill(GRID[1:])]
    bandit.observe_table({"x": GRID, "reward": y})
    assert_posterior(bandit.predict(), Dense(matern52(0.2), GRID, y, 0.01, GRID), 1e-4)


def test_a_huge_good_result_is_not_compressed():
    bandit = kb.Bandit(line(21))
    bandit.observe_table({"x": np.repeat(GRID, 3), "reward": np.repeat(np.r_[1e6, hill(GRID[1:])], 3)})
    assert bandit.best().arm == 0 and bandit.best().mean == pytest.approx(1e6, rel=0.1)


@pytest.mark.parametrize(
    ("draw", "best"),
    [(lambda rng: 30.0 * (rng.random() < 0.1), 0), (lambda rng: 2.0 - 50 * (rng.random() < 0.1), 4)],
    ids=["rare jackpot", "rare disaster"],
)
def test_skewed_rewards_are_judged_by_their_mean(draw, best):
    bandit, rng = kb.Bandit(kb.Arms(list("abcde"))), np.random.default_rng(0)
    for _ in range(200):
        for arm in range(5):
            bandit.observe(arm, 0.25 * arm + rng.normal(0, 0.05) if arm else draw(rng))
    assert bandit.best().arm == best


@SPACES
def test_zero_one_rewards(space):
    bandit, rng = kb.Bandit(space, rng=0), np.random.default_rng(0)
    chosen = play(bandit, lambda x: float(rng.random() < 0.1 + 0.7 * hill(x)), 150)
    assert hill(bandit.best().params["x"]) > 0.7 and np.mean([hill(p["x"]) for p in chosen[100:]]) > 0.7


def test_a_noise_free_objective_is_solved_closely():
    bandit = kb.Bandit({"x": kb.Real(-2, 2), "y": kb.Real(-2, 2)}, direction="minimize", rng=0)
    bandit.run(lambda x, y: (x - 0.7) ** 2 + (y + 0.4) ** 2, 50)
    assert bandit.best().params == pytest.approx({"x": 0.7, "y": -0.4}, abs=0.05)


@SPACES
@pytest.mark.parametrize("model", [None, kb.Model(kb.Matern(2.5)), stated(norm_bound=None)], ids=repr)
@pytest.mark.parametrize("extreme", [np.finfo(float).max, -np.finfo(float).max])
def test_the_largest_float_never_ends_a_run(space, model, extreme):
    bandit = kb.Bandit(space, model=model, rng=0)
    play(bandit, hill, 6)
    bandit.tell(bandit.ask(), extreme)
    play(bandit, hill, 6)
    assert np.isfinite(bandit.predict(GRID).mean).all()


def test_penalties_that_differ_and_cover_most_arms_are_compressed():
    bandit, rng = kb.Bandit(line(21)), np.random.default_rng(0)
    x = np.r_[GRID, np.repeat(GRID[11:15], 5)]
    rewards = np.where(np.abs(x - 0.62) < 0.1, hill(x) + rng.normal(0, 0.01, len(x)), -1e9 - np.abs(x - 0.62))
    bandit.observe_table({"x": x, "reward": rewards})
    best = bandit.best()
    assert best.arm in (12, 13) and 0.9 < best.lower < best.upper < 1.1


def test_best_is_not_a_point_never_played_that_only_the_prior_favours():
    bandit = kb.Bandit(line(5), model=stated(kernel=kb.Matern(2.5, 0.05), norm_bound=None), direction="minimize")
    bandit.observe(0, 100.0)
    bandit.observe(1, 120.0)
    assert bandit.best().arm == 0


def test_a_peak_that_the_model_dismissed_as_luck_is_pulled_again():
    x, rng = np.linspace(0, 1, 200), np.random.default_rng(0)
    means = 0.6 * np.exp(-((x - 0.3) ** 2) / 0.045)
    means[170] = 1.0
    bandit = kb.Bandit(kb.Arms(x), rng=0)
    for arm in [*range(0, 200, 3), *rng.integers(55, 66, 600), 170]:
        bandit.observe(arm, means[arm] + rng.normal(0, 0.1))
    for _ in range(200):
        trial = bandit.ask()
        bandit.tell(trial, means[trial.arm] + rng.normal(0, 0.1))
    assert bandit.best().arm == 170
