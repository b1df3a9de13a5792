"""The search for hyperparameters where the points are split into pieces."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from reference import quick
from scipy.optimize import approx_fprime, minimize

import kernelbandits as kb
from kernelbandits.gp.fitting import evidence as evidence_module
from kernelbandits.gp.fitting.evidence import NOISE, Evidence
from kernelbandits.gp.fitting.families import DefaultFamily
from kernelbandits.gp.fitting.pieces import Selection, pieces_of, subsample
from kernelbandits.gp.fitting.quasi_newton import IMPOSSIBLE, TrustRegion, minimise
from kernelbandits.gp.posterior.encoding import Encoding
from kernelbandits.gp.posterior.pooling import Series, pool
from kernelbandits.spaces.box import Box

SQUARE = {"a": kb.Real(0, 1), "b": kb.Real(0, 1)}
REWARDS = {
    "ridge": lambda a, b, rng: np.exp(-4 * (a - b / 2 - 0.3) ** 2) + rng.normal(0, 0.1, len(a)),
    "ripples": lambda a, b, rng: np.sin(60 * a) * np.sin(50 * b) + rng.normal(0, 0.3, len(a)),
    "exact": lambda a, b, rng: np.sin(5 * a) + np.sin(5 * b),
    "noise": lambda a, b, rng: rng.normal(0, 1, len(a)),
}


def evidence_of(name, points):
    rng = np.random.default_rng(0)
    X = rng.random((points, 2))
    rewards = REWARDS[name](*X.T, rng)
    groups = pool(Series(np.arange(points), (rewards - rewards.mean()) / rewards.std(), *np.ones((2, points))))
    family = DefaultFamily(Encoding(kb.Model(), Box(SQUARE), None))
    return Evidence(family, groups, X, noise=NOISE, free_mean=True, max_bend=5.0)


def bowl(hessian, centre, visited):
    def loss(theta):
        visited.append(theta)
        return (theta - centre) @ hessian @ (theta - centre) / 2, hessian @ (theta - centre)

    return loss


@quick
@given(seed=st.integers(0, 99), lowest=st.sampled_from([-9.0, 0.5]))
def test_a_trust_region_finds_the_minimum_of_a_steep_bowl_within_its_bounds(seed, lowest):
    rng, visited = np.random.default_rng(seed), []
    hessian, centre = np.eye(5) + 1e3 * np.cov(rng.normal(size=(5, 4))), rng.normal(0, 0.1, 5)
    bounds = np.array([*[[-9.0, 9.0]] * 4, [lowest, 9.0]])
    found = TrustRegion(bounds).minimise(bowl(hessian, centre, visited), np.ones(5), least_fall=1e-6)
    assert min(theta[4] for theta in visited) >= lowest - 1e-12
    loss = bowl(hessian, centre, [])
    assert loss(found)[0] == pytest.approx(minimize(loss, centre, jac=True, bounds=bounds, tol=1e-14).fun, abs=0.01)


def test_a_second_search_uses_the_curvature_that_the_first_has_learned():
    rng, bounds = np.random.default_rng(0), np.tile([-9.0, 9.0], (8, 1))
    hessian, centre = 10 * np.eye(8) + 1e3 * np.cov(rng.normal(size=(8, 7))), rng.normal(0, 0.2, 8)
    taught, with_it, without = TrustRegion(bounds), [], []
    start = taught.minimise(bowl(hessian, np.zeros(8), []), np.ones(8), least_fall=0.01)
    for search, visited in ((taught, with_it), (TrustRegion(bounds), without)):
        assert bowl(hessian, centre, [])(search.minimise(bowl(hessian, centre, visited), start, 0.01))[0] < 0.2
    assert len(with_it) <= len(without) / 2


def test_a_trust_region_backs_away_from_where_the_loss_cannot_be_computed():
    def loss(theta):
        return (IMPOSSIBLE, np.zeros(1)) if theta[0] > 0.3 else (-100 * theta[0] + theta[0] ** 2, 2 * theta - 100)

    assert TrustRegion(np.array([[-9.0, 9.0]])).minimise(loss, np.zeros(1), 0.01) == pytest.approx([0.3], abs=1e-3)


@pytest.mark.parametrize("points", [1100, 4000, 16_384])
def test_a_subsample_weighs_as_much_as_all_the_points_and_is_spread_over_them(points):
    X = np.random.default_rng(0).random((points, 2))
    selection = subsample(pieces_of(X), 8)
    assert len(selection.weights) == 8 + 1
    assert selection.of_groups.sum() == pytest.approx(points, rel=0.01)
    assert len(np.unique(X[selection.of_groups > 0] > 0.5, axis=0)) == 4


def test_the_gradient_on_a_subsample_is_that_of_its_loss():
    evidence = evidence_of("ridge", 2000)
    selection, theta = subsample(evidence._pieces, 8), evidence.centre + 0.2
    numerical = approx_fprime(theta, lambda at: evidence._loss(selection, at)[0], 1e-6)
    np.testing.assert_allclose(evidence._loss(selection, theta)[1], numerical, rtol=1e-3, atol=0.01)


def test_half_of_the_pieces_and_the_other_half_give_the_whole_loss_on_average():
    evidence = evidence_of("ridge", 2000)
    half, theta = subsample(evidence._pieces, 8), evidence.centre + 0.2
    others = {index: 2.0 for index in range(16) if index not in half.weights}
    rest = Selection(others | {16: 1.0}, 2 - half.of_groups)
    losses = [evidence._loss(selection, theta)[0] for selection in (half, rest)]
    assert losses[0] != pytest.approx(losses[1])
    assert np.mean(losses) == pytest.approx(evidence.evaluate(theta).loss, rel=1e-12)


@pytest.mark.parametrize("points", [600, 3000])
@pytest.mark.parametrize("name", ["ridge", "ripples"])
def test_a_search_in_pieces_is_as_good_as_lbfgsb_on_all_of_them(name, points):
    evidence = evidence_of(name, points)
    plain = minimise(lambda theta: evidence.evaluate(theta)[:2], evidence.centre, evidence._bounds())
    assert evidence.evaluate(evidence.maximise(evidence.centre)).loss < evidence.evaluate(plain).loss + 2


def test_the_work_of_a_fit_is_bounded_and_the_next_goes_on_from_it(monkeypatch):
    evidence, calls, marginal = evidence_of("exact", 9000), [], evidence_module.marginal
    monkeypatch.setattr(evidence_module, "marginal", lambda *given: calls.append(None) or marginal(*given))
    first = evidence.maximise(evidence.centre)
    assert len(calls) < 20 * len(evidence._pieces)
    assert evidence.evaluate(evidence.maximise(first)).loss <= evidence.evaluate(first).loss


@pytest.mark.parametrize("seed", range(3))
def test_pure_noise_on_a_box_is_not_taken_for_a_rough_function(seed):
    rng, bandit = np.random.default_rng(seed), kb.Bandit(SQUARE, model=kb.Model(drift=0), rng=0)
    a, b = rng.random((2, 1500))
    bandit.observe_table({"a": a, "b": b, "reward": REWARDS["noise"](a, b, rng)})
    as_by_two_slopes = np.sqrt(2 / 1500)  # what fitting a plane to the noise would leave in the predictions
    assert bandit.predict({"a": a[:300], "b": b[:300]}).mean.std() < as_by_two_slopes


def test_a_refit_recovers_when_the_last_fit_saw_only_a_corner():
    rng, bandit = np.random.default_rng(0), kb.Bandit(SQUARE, model=kb.Model(drift=0), rng=0)
    for a, b in (0.1 * rng.random((2, 1200)), rng.random((2, 600))):
        bandit.observe_table({"a": a, "b": b, "reward": np.sin(9 * a) * np.sin(9 * b) + rng.normal(0, 0.05, len(a))})
        bandit.ask()
    a, b = rng.random((2, 200))
    assert np.std(bandit.predict({"a": a, "b": b}).mean - np.sin(9 * a) * np.sin(9 * b)) < 0.05


def last_search(monkeypatch, tables):
    """After an ask on each table in turn: its loss and its evaluations of one piece, and those of L-BFGS-B instead."""
    calls, searches, marginal, maximise = [], [], evidence_module.marginal, Evidence.maximise

    def noted(evidence, start):
        calls.clear()
        theta = maximise(evidence, start)
        searches.append((evidence, start, len(calls), evidence.evaluate(theta).loss))
        return theta

    monkeypatch.setattr(evidence_module, "marginal", lambda *given: calls.append(None) or marginal(*given))
    monkeypatch.setattr(Evidence, "maximise", noted)
    bandit = kb.Bandit({name: kb.Real(0, 1) for name in tables[0] if name != "reward"}, model=kb.Model(drift=0), rng=0)
    for table in tables:
        bandit.observe_table(table)
        bandit.ask()
    evidence, start, work, loss = searches[-1]
    evidence._evaluations.clear()
    calls.clear()
    plain = minimise(lambda theta: evidence.evaluate(theta)[:2], start, evidence._bounds())
    return (loss, work), (evidence.evaluate(plain).loss, len(calls))


def test_a_first_fit_to_many_points_is_as_good_as_a_plain_search_with_less_work(monkeypatch):
    rng = np.random.default_rng(0)
    a, b = rng.random((2, 6000))
    tables = [{"a": a, "b": b, "reward": REWARDS["ridge"](a, b, rng)}]
    (loss, work), (plain_loss, plain_work) = last_search(monkeypatch, tables)
    assert loss < plain_loss + 2 and work < 0.6 * plain_work


def test_a_refit_is_as_good_as_a_plain_search_when_the_last_fit_is_far_off(monkeypatch):
    rng = np.random.default_rng(0)
    tables = [
        {"a": a, "b": b, "c": c, "reward": a + rng.normal(0, 0.01 + (b > 0.7))}
        for a, b, c in (0.15 * rng.random((800, 3)).T, rng.random((400, 3)).T)
    ]
    (loss, _), (plain_loss, _) = last_search(monkeypatch, tables)
    assert loss < plain_loss + 20
