"""Very many arms or results: what is left undone, shared among threads or streamed must change no answer."""

import tracemalloc

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from reference import Dense, OwnMatern, OwnUCB, assert_posterior, hill, matern52, quick, stated

import kernelbandits as kb
from kernelbandits.gp.posterior import lazy, on_inducing, projection

POINTS = np.random.default_rng(0).random((5000, 2))
MEANS = hill(POINTS).prod(axis=1)


def tell_with_noise(bandit, trials, rng, means=MEANS):
    for trial in trials:
        bandit.tell(trial, means[trial.arm] + rng.normal(0, 0.1))


def dense(bandit, points):
    """Only the diagonal of the posterior, which is all that fits."""
    kernel, played = matern52(0.2), POINTS[[trial.arm for trial in bandit.trials]]
    cross = kernel(played, points)
    solved = np.linalg.solve(kernel(played, played) + 0.01 * np.eye(len(played)), cross)
    return np.array([trial.reward for trial in bandit.trials]) @ solved, np.sqrt(1 - (cross * solved).sum(axis=0))


@pytest.mark.filterwarnings("ignore::kernelbandits.AssumptionWarning")
@settings(quick, max_examples=8)
@given(width=st.sampled_from([0.0, 0.1, 2.0, 8.0]), on_offer=st.sampled_from([0.001, 0.5, 1.0]), seed=st.integers(0, 9))
def test_the_choice_among_many_arms_is_that_of_a_dense_solve(width, on_offer, seed):
    bandit, rng = kb.Bandit(kb.Arms(POINTS), model=stated(), policy=kb.UCB(width)), np.random.default_rng(seed)
    bandit.observe(seed, 0.3)
    for t in range(40):
        if t == 20:
            bandit.observe(int(rng.integers(5000)), 2.0)  # which lifts arms that were left behind
        mean, std = dense(bandit, POINTS)
        available = (rng.random(5000) < on_offer) | (np.arange(5000) == 7)
        scores = np.where(available, mean + width * std, -np.inf)
        trial = bandit.ask(available=available)
        assert scores[trial.arm] > scores.max() - 1e-8
        tell_with_noise(bandit, [trial], rng)
    np.testing.assert_allclose(bandit.predict().mean, dense(bandit, POINTS)[0], atol=1e-8)


@pytest.mark.parametrize("batch", [1, 12])
def test_most_arms_are_left_behind_and_the_choices_are_those_of_scoring_all(batch, monkeypatch):
    scored, score = [], lazy.LazyTracked._scores
    monkeypatch.setattr(lazy.LazyTracked, "_scores", lambda *given: scored.append(len(given[1])) or score(*given))
    runs = []
    for policy in (kb.UCB(2.0), OwnUCB()):
        bandit, rng = kb.Bandit(kb.Arms(POINTS), model=stated(), policy=policy), np.random.default_rng(0)
        bandit.observe(0, 0.3)
        for _ in range(600 // batch):
            tell_with_noise(bandit, bandit.ask_batch(batch), rng)
        runs.append([trial.arm for trial in bandit.trials])
    assert runs[0] == runs[1]
    assert 0 < sum(scored) < 0.1 * 600 * len(POINTS)


@pytest.mark.parametrize("reads", [False, True])
def test_runs_of_repeats_among_many_arms_give_the_posterior_of_a_dense_solve(reads):
    bandit, rng = kb.Bandit(kb.Arms(POINTS), model=stated(), policy=kb.UCB(2.0)), np.random.default_rng(0)
    for arm, repeats in [(3, 1), (4, 12), (3, 2), (5, 7), (4, 9), (6, 1)]:
        for _ in range(repeats):
            bandit.observe(arm, MEANS[arm] + rng.normal(0, 0.1))
            mean, std = dense(bandit, POINTS)
            assert bandit.preview().arm == (mean + 2 * std).argmax()
        if reads:
            np.testing.assert_allclose(bandit.predict().std, std, atol=1e-8)
    prediction = bandit.predict()
    np.testing.assert_allclose([prediction.mean, prediction.std], [mean, std], atol=1e-8)


def test_reading_many_arms_changes_no_choice():
    points = np.linspace(0, 1, 5000)  # evenly spaced, so that there are ties
    runs = []
    for reads in (False, True):
        bandit, rng = kb.Bandit(kb.Arms(points), model=stated(), policy=kb.IGPUCB()), np.random.default_rng(0)
        for t in range(100):
            tell_with_noise(bandit, [bandit.ask()], rng, hill(points))
            if reads and t % 3 == 0:
                bandit.predict()
        runs.append([trial.arm for trial in bandit.trials])
    assert runs[0] == runs[1]


@pytest.mark.parametrize("policy", [kb.IGPUCB(), kb.ExpectedImprovement()], ids=repr)
def test_the_number_of_threads_changes_no_bit(policy, monkeypatch):
    points = np.random.default_rng(0).random((140_000, 2))
    answers = []
    for threads in "13":
        monkeypatch.setenv("OMP_NUM_THREADS", threads)
        bandit, rng = kb.Bandit(kb.Arms(points), model=stated(), policy=policy), np.random.default_rng(0)
        for _ in range(12):
            tell_with_noise(bandit, [bandit.ask()], rng, hill(points).prod(axis=1))
        band = bandit.predict()
        answers.append(np.concatenate([[trial.arm for trial in bandit.trials], band.mean, band.std]))
    np.testing.assert_array_equal(*answers)


def test_an_error_in_any_thread_reaches_the_caller_and_nothing_is_lost(monkeypatch):
    class Flaky(OwnMatern):
        is_broken = False

        def matrix(self, X, Y):
            if Flaky.is_broken and 1.0 in (X.max(), Y.max()):
                raise RuntimeError("the last part")
            return super().matrix(X, Y)

    monkeypatch.setenv("OMP_NUM_THREADS", "3")
    points = np.linspace(0, 1, 140_000)
    bandit = kb.Bandit(kb.Arms(points), model=stated(kernel=Flaky()), policy=OwnUCB())
    bandit.tell(bandit.ask(), 0.5)
    Flaky.is_broken = True
    with pytest.raises(RuntimeError, match="last part"):
        bandit.ask()
    Flaky.is_broken = False
    assert bandit.ask().id == 1
    assert_posterior(bandit.predict(points[:, None][::9999]), Dense(matern52(0.2), [0.0], [0.5], 0.01, points[::9999]))


def with_a_log(results):
    bandit = kb.Bandit({"x": kb.Real(0, 1)}, context={"c": kb.Real(0, 1)}, model=stated(), policy=kb.UCB(2.0), rng=0)
    x, c = np.random.default_rng(0).random((2, results))
    bandit.observe_table({"x": x, "c": c, "reward": hill(x) * c})
    return bandit


def test_a_build_in_parts_equals_one_in_a_piece(monkeypatch):
    queries = [{"x": x} for x in np.linspace(0, 1, 9)]
    whole = with_a_log(1500).predict(queries, context={"c": 0.4})
    monkeypatch.setattr(projection, "ROWS_AT_ONCE", 200)
    monkeypatch.setattr(projection, "MAX_KEPT_CELLS", 100_000)
    assert_posterior(with_a_log(1500).predict(queries, context={"c": 0.4}), whole, 1e-9)


def test_a_build_holds_no_matrix_of_the_basis_by_the_results(monkeypatch):
    monkeypatch.setattr(projection, "MAX_KEPT_CELLS", 0)
    bandit = with_a_log(40_000)
    tracemalloc.start()
    bandit.ask(context={"c": 0.5})
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 0.6 * 8 * 256 * 40_000


@pytest.mark.parametrize("blocks", [False, True])
def test_binning_many_points_changes_the_posterior_by_less_than_its_doubt(monkeypatch, blocks):
    rng = np.random.default_rng(0)
    x, kind, day = rng.random(4000), rng.choice(["a", "b"], 4000), rng.integers(3, size=4000)
    x[:200] = 0.3  # which stay apart
    reward = hill(x) + 0.3 * (kind == "b") + blocks * day + rng.normal(0, 0.1, len(x))
    points = {"x": np.tile(np.linspace(0, 1, 21), 2), "kind": np.repeat(["a", "b"], 21)}
    predictions = []
    for least in (on_inducing.LEAST_POINTS, 1000):
        monkeypatch.setattr(on_inducing, "LEAST_POINTS", least)
        bandit = kb.Bandit({"x": kb.Real(0, 1), "kind": kb.Choice(["a", "b"])}, rng=0)
        bandit.observe_table({"x": x, "kind": kind, "day": day, "reward": reward}, block="day" if blocks else None)
        predictions.append(bandit.predict(points))
    whole, binned = predictions
    assert 0 < np.abs((binned.mean - whole.mean) / whole.std).max() < 1
    np.testing.assert_allclose(binned.std, whole.std, rtol=0.2)
