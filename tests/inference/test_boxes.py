"""Guarantees on a continuous domain: the slack of a cell, the certificate over all cells, and the grid played."""

import itertools
import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from reference import Dense, OwnMatern, assert_posterior, matern52, play, quick, stated

import kernelbandits as kb
from kernelbandits.gp.kernels.smoothness import Smoothness
from kernelbandits.inference import branch_and_bound
from kernelbandits.inference.recommendation import recommend
from kernelbandits.simulation.experiments.claims.problems import KernelSum
from kernelbandits.spaces.points import Points

SQUARE = {"x": kb.Real(0, 1), "y": kb.Real(0, 1)}
MODEL = kb.Model(kb.Matern(2.5, 0.5), noise=0.05, norm_bound=2.0)
KERNELS = [
    kb.SquaredExponential(0.4),
    kb.Matern(2.5, [0.3, 0.9]),
    kb.Matern(1.5, 0.5),
    kb.Matern(0.5, 0.5),
    3.0 * kb.Matern(3.5, 0.5) + kb.Linear(),
    kb.Matern(2.5, 0.5) * kb.SquaredExponential(1.0),
]


def lattice(*axes):
    return np.array(list(itertools.product(*axes)), dtype=float)


def as_reward(f):
    return lambda **params: f(np.array([list(params.values())], dtype=float)).item()


def dense_gap(X, y, points, leader, R=0.05, B=2.0, delta=0.05):
    """The highest bound on f − f(leader) among the points under `MODEL`, from one row per result."""
    kernel = matern52(0.5)
    cross = kernel(X, points) - kernel(X, leader)
    prior_variance = 2 - 2 * kernel(points, leader)[:, 0]
    grams = {a: kernel(X, X) + a * np.eye(len(X)) for a in R**2 * np.array([0.1, 0.3, 1, 3, 10])}
    misfit = {a: a * y @ np.linalg.solve(gram, y) for a, gram in grams.items()}
    radius = misfit[R**2] + R**2 * (np.linalg.slogdet(grams[R**2] / R**2)[1] + 2 * math.log(1 / delta))
    bounds = [B * np.sqrt(np.maximum(prior_variance, 0))]
    for a, gram in grams.items():
        solved = np.linalg.solve(gram, cross)
        variance = np.maximum(prior_variance - (cross * solved).sum(axis=0), 0)
        bounds.append(y @ solved + np.sqrt((B**2 + (radius - misfit[a]) / a) * variance))
    return np.min(bounds, axis=0).max()


@quick
@given(st.sampled_from(KERNELS), st.floats(0.02, 1.0), st.floats(0.02, 1.0))
def test_no_function_of_norm_one_rises_above_a_cell_s_corners_by_more_than_its_slack(kernel, width, height):
    """The worst function for f(x) − Σ wᵢ f(cornerᵢ) makes it the norm of that functional."""
    corners = lattice([0, width], [0, height])
    needed = 0.0
    for u, v in lattice(np.linspace(0, 1, 7), np.linspace(0, 1, 7)):
        points = np.vstack([[u * width, v * height], corners])
        gram = kernel(points, points)
        mixes = [np.outer([1 - u, u], [1 - v, v]).ravel(), *np.eye(4)]
        needed = max(needed, min(np.r_[1, -mix] @ gram @ np.r_[1, -mix] for mix in mixes))
    assert math.sqrt(needed) <= Smoothness.of(kernel, 2).slack(np.array([[width, height]])).item() + 1e-7


@pytest.mark.parametrize(("kernel", "constant"), [(kb.Matern(2.5, 0.5), 5), (kb.SquaredExponential(0.5), math.sqrt(3))])
def test_the_slack_of_a_small_cell_is_all_but_reached(kernel, constant):
    side = 0.01
    slack = Smoothness.of(kernel, 1).slack(np.array([[side]])).item()
    points = np.array([[0], [side / 2], [side]])
    middle_over_ends = np.array([-0.5, 1, -0.5])
    assert slack == pytest.approx(constant * (side / 0.5) ** 2 / 8)
    assert math.sqrt(middle_over_ends @ kernel(points, points) @ middle_over_ends) == pytest.approx(slack, rel=0.02)


def scattered_study(kernel, seed, results, space=SQUARE):
    """A bandit told at random points, and its f."""
    rng = np.random.default_rng(seed)
    f = KernelSum.drawn(kernel, 2, 2.0, rng)
    bandit = kb.Bandit(space, model=kb.Model(kernel, noise=0.05, norm_bound=2.0), rng=seed)
    for point in rng.random((results, 2)):
        bandit.observe(dict(zip(space, point, strict=True)), f(point[None]).item() + rng.normal(0, 0.05))
    return bandit, f


def highest_bound(bandit, codes):
    """The library's own bound on f − f(leader), taken point by point with no cells."""
    snapshot = bandit._snapshot(None, None)
    return snapshot.metrics["reward"].bounds(0.05).excess_at(Points.unlisted(codes), recommend(snapshot, 0.05)).max()


@pytest.mark.parametrize("kernel", KERNELS, ids=repr)
def test_the_certificate_covers_the_bound_at_every_point_and_is_close_to_it(kernel):
    bandit, f = scattered_study(kernel, 0, 40)
    certificate = bandit.certificate()
    fine = lattice(np.linspace(0, 1, 101), np.linspace(0, 1, 101))
    leader = np.array([list(certificate.params.values())])
    highest = highest_bound(bandit, fine)
    assert certificate.guaranteed and f(fine).max() - f(leader).item() <= certificate.gap
    assert highest <= certificate.gap <= 1.15 * highest


def test_the_certificate_is_just_above_that_of_a_dense_solve_on_a_fine_grid():
    bandit, _ = scattered_study(MODEL.kernel, 1, 150)
    certificate = bandit.certificate()
    X = np.array([list(trial.params.values()) for trial in bandit.trials])
    y = np.array([trial.reward for trial in bandit.trials])
    fine = lattice(np.linspace(0, 1, 81), np.linspace(0, 1, 81))
    dense = dense_gap(X, y, fine, np.array([list(certificate.params.values())]))
    assert dense <= certificate.gap <= 1.06 * dense


def test_a_peak_between_all_the_points_played_is_within_the_gap():
    """Flat results on a lattice, and the highest function of norm B that agrees with them."""
    kernel = kb.Matern(2.5, 0.1)
    played = lattice(np.linspace(0, 1, 12))
    bandit = kb.Bandit({"x": kb.Real(0, 1)}, model=kb.Model(kernel, noise=0.0, norm_bound=1.0), rng=0)
    for (x,) in played:
        bandit.observe({"x": x}, 0.0)
    certificate = bandit.certificate()
    known = np.vstack([played, [[certificate.params["x"]]]])
    peak = Dense(matern52(0.1), known, np.zeros(13), 1e-12, np.linspace(0, 1, 441)[:, None]).std.max()
    assert certificate.guaranteed and certificate.gap >= peak > 0.1


@pytest.mark.parametrize("corners", [1, 16, 256])
def test_at_the_cap_on_work_the_gap_is_looser_and_still_guaranteed(corners, monkeypatch):
    bandit, _ = scattered_study(MODEL.kernel, 2, 200)
    tight = bandit.certificate().gap
    monkeypatch.setattr(branch_and_bound, "MAX_CORNERS", corners)
    capped = bandit.certificate()
    assert capped.guaranteed and tight < capped.gap <= 2 * math.sqrt(2)


def test_integers_choices_and_a_logarithmic_scale_are_covered():
    space = {"rate": kb.Real(0.01, 1, log=True), "count": kb.Integer(0, 6), "kind": kb.Choice(["a", "b"])}
    model = kb.Model(kb.Matern(2.5, 4.0), noise=0.02, norm_bound=2.0)
    rates = np.geomspace(0.01, 1, 60).tolist()
    rows = list(itertools.product(rates, range(7), "ab"))
    on_box = kb.Bandit(space, model=model, rng=0)
    rng = np.random.default_rng(0)
    for i in rng.integers(len(rows), size=120):
        rate, count, kind = rows[i]
        reward = 0.3 * math.sin(count / 2 + rate) + 0.1 * (kind == "b") + rng.normal(0, 0.02)
        on_box.observe(dict(zip(space, rows[i], strict=True)), reward)
    certificate = on_box.certificate()
    highest = highest_bound(on_box, lattice(rates, range(7), range(2)))
    assert certificate.guaranteed and highest <= certificate.gap <= 1.1 * highest


def test_a_kernel_of_one_s_own_says_that_the_gap_leaves_points_out():
    bandit = kb.Bandit({"x": kb.Real(0, 1)}, model=stated(kernel=OwnMatern()), policy=kb.MixtureUCB(), rng=0)
    play(bandit, lambda x: x, 5)
    assert bandit.best().guaranteed
    assert not bandit.certificate().guaranteed and "between" in bandit.certificate().reason


@pytest.mark.parametrize("policy", [kb.IGPUCB(), kb.MixtureUCB(), kb.GPTS()], ids=repr)
def test_the_posterior_stays_exact_as_the_grid_is_refined_and_reopening_changes_nothing(policy, tmp_path):
    f = KernelSum.drawn(MODEL.kernel, 2, 2.0, np.random.default_rng(3))
    bandit = kb.Bandit(SQUARE, model=MODEL, policy=policy, rng=0)
    X = np.array([list(params.values()) for params in play(bandit, as_reward(f), 530, noise=0.05)])
    y = np.array([trial.reward for trial in bandit.trials])
    probes = np.random.default_rng(0).random((20, 2))
    prediction = bandit.predict({"x": probes[:, 0], "y": probes[:, 1]})
    assert prediction.guaranteed and (X * 64 % 1 == 0).all()
    assert_posterior(prediction, Dense(matern52(0.5), X, y, 0.05**2, probes), 1e-6)
    bandit.save(tmp_path / "study.db")
    assert play(kb.Bandit.load(tmp_path / "study.db"), as_reward(f), 5) == play(bandit, as_reward(f), 5)


def test_regret_against_the_whole_box_is_under_the_bound_with_its_slack():
    f = KernelSum.drawn(MODEL.kernel, 2, 2.0, np.random.default_rng(4))
    run = kb.simulate(kb.Environment(SQUARE, as_reward(f), noise=0.05), kb.IGPUCB(), model=MODEL, rounds=300, rng=0)
    gain = kb.theory.information_gain(MODEL.kernel, [list(params.values()) for params in run.params], 0.05**2)
    slack = kb.theory.grid_slack(SQUARE, MODEL, 300)
    on_grid = kb.theory.regret_bound(300, gain, norm_bound=2.0, noise=0.05)
    assert kb.theory.regret_bound(300, gain, norm_bound=2.0, noise=0.05, slack=slack) == on_grid + slack
    assert run.regret.sum() < on_grid and run.regret[-50:].mean() < run.regret[:50].mean() / 3


def test_the_slack_is_that_of_the_grid_played_and_grows_as_the_root_of_the_rounds():
    line = {"x": kb.Real(0, 1)}
    bandit = kb.Bandit(line, model=stated(kernel=kb.Matern(2.5, 0.02)), policy=kb.MaxVariance(), rng=0)
    spacing = np.diff(np.unique([params["x"] for params in play(bandit, lambda x: 0.0, 500)])).min()
    slack = kb.theory.grid_slack(line, stated(kernel=kb.Matern(2.5, 0.02)), [1, 512, 4096, 32_768])
    assert slack[0] == pytest.approx(3 * 5 * (spacing / 0.02) ** 2 / 8)
    assert (slack <= 3 * 3 * np.sqrt([1, 512, 4096, 32_768])).all()


def test_the_slack_of_a_listed_box_is_zero_and_of_a_searched_one_infinite():
    assert kb.theory.grid_slack({"n": kb.Integer(1, 9)}, MODEL, 100) == 0
    assert kb.theory.grid_slack({f"x{i}": kb.Real(0, 1) for i in range(8)}, MODEL, 100) == math.inf
    with pytest.raises(ValueError, match="must state its kernel"):
        kb.theory.grid_slack(SQUARE, kb.Model(), 100)
