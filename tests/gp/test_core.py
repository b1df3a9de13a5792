"""What the parts of the core promise each other: weights, metrics, fits made apart, and snapshots."""

import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from reference import OwnMatern, hill, line, matern52, play, quick, stated

import kernelbandits as kb
from kernelbandits.gp.changes import OutlierRuns
from kernelbandits.gp.dataset import Dataset
from kernelbandits.gp.estimate import Use
from kernelbandits.gp.fitting.evidence import Evidence
from kernelbandits.gp.fitting.fit import Hyperparameters, Refit
from kernelbandits.gp.schedule import Schedule
from kernelbandits.gp.surrogate import Surrogate
from kernelbandits.inference.gap import certificate
from kernelbandits.inference.recommendation import best
from kernelbandits.spaces.points import Points
from kernelbandits.spaces.used import UsedPoints
from kernelbandits.study.ledger.events import Fit

KERNEL = kb.Matern(2.5, 0.2)
# A space and a model for each form of the posterior.
FORMS = {
    "a root on the arms": (line(20), stated(kernel=KERNEL)),
    "a basis that tracks the arms": (line(450), stated(kernel=KERNEL)),
    "drifting": (line(20), stated(kernel=KERNEL, drift=0.05)),
}
RESULTS = st.lists(st.tuples(st.integers(0, 19), st.floats(-2, 2), st.floats(0.01, 100)), min_size=1, max_size=12)


def dataset_of(space, results=()):
    """From (arm, reward, weight), with an ask before each."""
    data = Dataset(UsedPoints(space, None), 1.0)
    for result in results:
        add(data, *result)
    return data


def add(data, arm, reward, weight=1):
    data.append(data.size, data.points.action_at(arm), (reward, weight, None), None, 0.0, data.size + 1)


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("at_once", [False, True])
@quick
@given(RESULTS)
def test_a_weight_divides_the_variance_of_the_noise(form, at_once, results):
    space, model = FORMS[form]
    estimate = Surrogate(dataset_of(space, results), model, Use(seed=0)).sync()
    if at_once:
        estimate.build(len(results))
    view = estimate.posterior.at(Points.every_arm(space))

    arms, rewards, weights = map(np.array, zip(*results, strict=True))
    cross = matern52(0.2)(space.rows[arms], space.rows)
    solved = np.linalg.solve(cross[:, arms] + np.diag(model.noise**2 / weights), cross)
    np.testing.assert_allclose(view.mean, rewards @ solved, atol=1e-4)
    np.testing.assert_allclose(view.variance, 1 - (cross * solved).sum(axis=0), atol=1e-6)


def test_each_metric_has_its_own_results_and_its_own_fit():
    bandit = kb.Bandit(line(9), metrics=["reward", "cost"], objective="cost", rng=0)
    for arm in range(9):
        bandit.observe(arm, {"reward": arm / 8})
        bandit.observe(arm, {"cost": 500.0 - 10 * arm})
    assert [bandit.predict(metric=name).mean.argmax() for name in ("reward", "cost")] == [8, 0]
    bandit.ask()
    ledger = bandit._study.ledger
    assert (ledger.dataset("reward").fit, ledger.dataset("cost").fit.results) == (None, 9)


def test_the_revision_grows_only_when_taking_in_results_is_not_enough():
    bandit = kb.Bandit(line(5), model=stated())
    ledger = bandit._study.ledger
    play(bandit, hill, 5)
    bandit.retire_arms(0)
    assert ledger.revision == 0
    bandit.add_arms({"x": [0.3]})
    bandit.observe({"x": 0.31}, 0.5)
    bandit.observe({"x": 0.32}, 0.5)
    assert ledger.revision == 2


def test_the_schedule_follows_from_the_dataset():
    data, fitted_at = dataset_of(line(5)), []
    schedule = Schedule(kb.Model(), data)
    for count in range(1, 41):
        add(data, count % 5, count % 2)
        plan = schedule.plan()
        assert plan == Schedule(kb.Model(), data).plan()
        if plan.refit is not Refit.REUSE:
            fitted_at.append(plan.results)
            data.fit = Hyperparameters("default 1", {}, plan.results)
    assert fitted_at == [*range(1, 11), 12, 14, 16, 18, 20, 23, 26, 29, 32, 36, 40]


def test_a_fit_made_apart_and_recorded_afterwards_is_the_one_that_an_ask_would_make(monkeypatch):
    apart, straight = (kb.Bandit(line(15), rng=0) for _ in range(2))
    for bandit in (apart, straight):
        play(bandit, hill, 20, noise=0.1)
    surrogate = Surrogate(apart._study.ledger.dataset(), kb.Model(), Use(seed=0))
    job = surrogate.job(surrogate.schedule.plan())
    for bandit in (apart, straight):
        bandit.observe(9, 1.0)  # the study goes on meanwhile
    with apart._study.lock, ThreadPoolExecutor(1) as pool:
        _, found = pool.submit(job.run).result(timeout=60)
    apart.record(lambda transaction: transaction.events.append(Fit(found.results, found.family, found.values)))

    expected = straight.ask()
    with monkeypatch.context() as patch:
        patch.setattr(Evidence, "maximise", lambda *_, **__: pytest.fail("the ask searched for parameters"))
        assert apart.ask() == expected
    assert apart.predict().mean.tolist() == straight.predict().mean.tolist()


@pytest.mark.parametrize(
    ("space", "model"),
    [*FORMS.values(), (line(20), None), ({"x": kb.Real(0, 1)}, stated())],
    ids=[*FORMS, "learned", "a box"],
)
def test_a_snapshot_is_not_changed_by_what_happens_later(space, model):
    def answers(snapshot):
        band = snapshot.predict(Points.unlisted(np.array([[0.123], [0.777]])), 0.05)
        return best(snapshot, 0.05), certificate(snapshot, 0.05), band.mean.tolist(), band.upper.tolist()

    bandit = kb.Bandit(space, model=model, policy=kb.UCB(2.0), rng=0)
    late = bandit.ask()
    play(bandit, hill, 6, noise=0.1)
    read_now, read_later = (bandit._snapshot(None, None) for _ in range(2))
    expected = answers(read_now)
    bandit.tell(late, 0.0, params={"x": 1.0})
    play(bandit, hill, 40, noise=0.1)
    bandit.fail(bandit.ask_batch(3)[0])
    if isinstance(space, kb.Arms):
        bandit.retire_arms(expected[0].arm)
        bandit.add_arms({"x": [0.6201]})
    assert answers(read_later) == expected != answers(bandit._snapshot(None, None))


def test_a_slow_reading_does_not_hold_up_a_tell():
    reading, told = threading.Event(), threading.Event()

    class Slow(OwnMatern):
        def matrix(self, X, Y):
            if len(Y) == 77:
                reading.set()
                assert told.wait(60)
            return super().matrix(X, Y)

    bandit = kb.Bandit({"x": kb.Real(0, 1)}, model=kb.Model(Slow(), noise=0.1), rng=0)
    play(bandit, hill, 3)
    trial, grid = bandit.ask(), np.linspace(0, 1, 77)
    before = bandit.predict(grid[:76]).mean
    with ThreadPoolExecutor(1) as pool:
        band = pool.submit(bandit.predict, grid)
        assert reading.wait(60)
        bandit.tell(trial, 50.0)
        told.set()
    np.testing.assert_allclose(band.result().mean[:76], before)


@pytest.mark.parametrize("base", [kb.Policy, kb.AutoUCB, kb.ShrinkGap])
def test_a_users_policy_is_played_by_its_score_whatever_else_it_defines(base):
    class Lowest(base):
        def score(self, belief):
            return -belief.mean

        def choose(self):
            return "a method of my own"

    bandit = kb.Bandit(line(5), model=stated(), policy=Lowest())
    for arm in range(5):
        bandit.observe(arm, abs(arm - 3) / 10)
    assert bandit.ask().arm == 3


@pytest.mark.parametrize("seed", range(20))
def test_runs_of_outliers_are_found_alike_however_the_rewards_are_read(seed):
    rng = np.random.default_rng(seed)
    rewards = rng.normal(size=600)
    for start in rng.integers(64, 590, 4):
        rewards[start : start + rng.integers(2, 6)] += 30
    singly, in_parts = OutlierRuns(), OutlierRuns()
    for count in range(1, 601):
        singly.read(rewards.data, count)
        if count % 75 == 0:
            in_parts.read(rewards.data, count)
            assert in_parts.last == singly.last
    assert (rewards[singly.last - 3 : singly.last] > 20).all() and singly.last
