"""Bands, certificates, refutation and the guaranteed policies, against dense formulas on the whole history."""

import math
import warnings

import numpy as np
import pytest
from reference import hill, line, play, stated

import kernelbandits as kb

KERNEL, POINTS, R = kb.Matern(2.5, 0.2), np.linspace(0, 1, 25)[:, None], 0.1
K = KERNEL(POINTS, POINTS)
WEIGHTS = np.random.default_rng(0).normal(0, 0.4, 25)
F = K @ WEIGHTS
B = math.sqrt(WEIGHTS @ F)
ARMS, MODEL = kb.Arms(POINTS), kb.Model(KERNEL, noise=R, norm_bound=B)

pytestmark = pytest.mark.filterwarnings("error::kernelbandits.AssumptionWarning")


def dense(arms, y, a, K=K):
    """μₐ, the covariance, q(a) and the gain."""
    gram = K[np.ix_(arms, arms)] + a * np.eye(len(arms))
    weights, gain = np.linalg.solve(gram, K[arms]), np.linalg.slogdet(gram / a)[1] / 2
    return y @ weights, K - K[:, arms] @ weights, a * y @ np.linalg.solve(gram, y), gain


def ellipsoids(arms, y, regularizer, delta):
    _, _, misfit, gain = dense(arms, y, regularizer)
    for a in regularizer * np.array([0.1, 0.3, 1, 3, 10]):
        mean, covariance, own, _ = dense(arms, y, a)
        yield mean, covariance, math.sqrt((misfit + 2 * R * R * (gain - math.log(delta)) + a * B * B - own) / a)


def mixture_bound(arms, y, delta, K=K, B=B):
    mean, covariance, _, gain = dense(arms, y, R * R, K)
    return mean, math.sqrt(B * B + 2 * gain - 2 * math.log(delta)) * np.sqrt(np.diag(covariance))


def observed(count, model=MODEL, values=F, noise=R, **settings):
    rng, bandit = np.random.default_rng(1), kb.Bandit(ARMS, model=model, **settings)
    arms = rng.integers(25, size=count)
    rewards = values[arms] + rng.normal(0, noise, count)
    for arm, reward in zip(arms.tolist(), rewards, strict=True):
        bandit.observe(arm, reward)
    return bandit, arms, rewards


def objective(noise=R, seed=2):
    rng = np.random.default_rng(seed)
    return lambda x0: F[round(x0 * 24)] + rng.normal(0, noise)


@pytest.mark.parametrize("count", [1, 12, 200])
@pytest.mark.parametrize("regularizer", [R * R, 1.0])
def test_band_and_certificate_are_the_best_of_five_ellipsoids_and_the_norm(count, regularizer):
    bandit, arms, y = observed(count, kb.Model(KERNEL, noise=R, norm_bound=B, regularizer=regularizer))
    band, certificate = bandit.predict(delta=0.1), bandit.certificate(0.1)
    kept = certificate.arm
    lower, upper, gaps = [np.full(25, -B)], [np.full(25, B)], [B * np.sqrt(2 - 2 * K[kept])]  # by the norm alone
    for mean, covariance, width in ellipsoids(arms, y, regularizer, 0.1):
        variance = np.diag(covariance)
        lower.append(mean - width * np.sqrt(variance))
        upper.append(mean + width * np.sqrt(variance))
        gaps.append(mean - mean[kept] + width * np.sqrt(np.abs(variance + variance[kept] - 2 * covariance[kept])))
    mean, covariance, _, _ = dense(arms, y, regularizer)
    assert (band.guaranteed, band.reason, certificate.guaranteed, certificate.reason) == (True, None, True, None)
    assert band.mean == pytest.approx(mean, abs=1e-8)
    assert band.std == pytest.approx(np.sqrt(np.diag(covariance)))
    assert band.lower == pytest.approx(np.minimum(np.max(lower, axis=0), mean), abs=1e-7)
    assert band.upper == pytest.approx(np.maximum(np.min(upper, axis=0), mean), abs=1e-7)
    assert certificate.gap == pytest.approx(np.min(gaps, axis=0).max(), abs=1e-6)
    assert (band.lower <= F).all() and (band.upper >= F).all()
    assert F.max() - F[kept] <= certificate.gap <= band.upper.max() - band.lower[kept]


def test_before_any_result_the_band_is_the_norm_bound_or_wider():
    band = kb.Bandit(ARMS, model=MODEL).predict()
    assert band.guaranteed and (band.upper >= B).all() and (band.lower <= -B).all()


def test_minimising_and_a_prior_mean_mirror_and_shift():
    plain, arms, y = observed(60)
    level = np.linspace(-3, 5, 25)
    model = kb.Model(KERNEL, noise=R, norm_bound=B, mean=level)
    mirrored = kb.Bandit(ARMS, model=model, direction="minimize")
    for arm, reward in zip(arms.tolist(), y, strict=True):
        mirrored.observe(arm, level[arm] - reward)
    band, certificate = mirrored.predict(), mirrored.certificate()
    assert band.lower == pytest.approx(level - plain.predict().upper)
    assert band.upper == pytest.approx(level - plain.predict().lower)
    assert certificate.guaranteed and (level - F)[certificate.arm] - (level - F).min() <= certificate.gap


def test_pending_trials_do_not_narrow_a_bound():
    bandit = observed(10)[0]
    band, certificate = bandit.predict(), bandit.certificate()
    bandit.ask_batch(30)
    assert bandit.predict().upper == pytest.approx(band.upper)
    assert bandit.certificate().gap == pytest.approx(certificate.gap)


@pytest.mark.parametrize("level", [0.0, 1e9])
def test_without_noise_the_band_holds_and_nothing_is_refuted(level):
    bandit = observed(150, kb.Model(KERNEL, noise=0.0, norm_bound=B, mean=level), F + level, 0.0)[0]
    band = bandit.predict()
    assert band.guaranteed and (band.lower <= F + level).all() and (F + level <= band.upper).all()
    assert bandit.certificate().arm == F.argmax()


def test_on_a_box_the_band_and_the_certificate_are_guaranteed():
    bandit, rng = kb.Bandit({"x": kb.Real(0, 1)}, model=MODEL), np.random.default_rng(3)
    for x in rng.random(60):
        bandit.observe({"x": x}, (KERNEL([[x]], POINTS) @ WEIGHTS).item() + rng.normal(0, R))
    band, certificate = bandit.predict(POINTS), bandit.certificate()
    assert band.guaranteed and (band.lower <= F).all() and (band.upper >= F).all()
    shortfall = F.max() - (KERNEL([[certificate.params["x"]]], POINTS) @ WEIGHTS).item()
    assert certificate.guaranteed and shortfall <= certificate.gap < B


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"model": kb.Model()}, "kernel"),
        ({"model": kb.Model(kb.Matern(2.5), noise=R, norm_bound=B)}, "lengthscale"),
        ({"model": kb.Model(KERNEL, norm_bound=B)}, "noise"),
        ({"model": kb.Model(KERNEL, noise=R, norm_bound=B, mean="auto")}, "mean"),
        ({"model": kb.Model(KERNEL, noise=R)}, "norm_bound"),
        ({"model": kb.Model(KERNEL, noise=R, norm_bound=B, drift=0.01)}, "drift"),
        ({"policy": kb.SlidingWindowUCB(10)}, "drift"),
    ],
)
def test_an_uncovered_case_says_why(settings, cause):
    bandit = observed(12, **settings)[0]
    for answer in (bandit.predict(), bandit.best(), bandit.certificate()):
        assert not answer.guaranteed and cause in answer.reason


def test_elimination_s_bounds_are_its_kernels_though_the_model_learns_its_own():
    bandit, _, _ = observed(40, kb.Model(noise=R, norm_bound=B), policy=kb.EliminationUCB([KERNEL]))
    band, certificate = bandit.predict(), bandit.certificate()
    assert band.guaranteed and (band.lower <= F).all() and (band.upper >= F).all()
    assert certificate.guaranteed and F.max() - F[certificate.arm] <= certificate.gap


def test_the_bayesian_band_is_a_credible_interval():
    bandit, arms, y = observed(30, kb.Model(KERNEL, noise=R))
    mean, covariance, _, _ = dense(arms, y, R * R)
    assert bandit.predict().upper == pytest.approx(mean + 1.959964 * np.sqrt(np.diag(covariance)), abs=1e-6)


@pytest.mark.parametrize(
    ("values", "noise", "cause"),
    [(F, 3 * R, "noise=0.1"), (30 * F, R, "norm_bound"), (np.resize([1.0, -1.0], 25), R, "kernel")],
    ids=["noise", "norm", "kernel"],
)
def test_a_refuted_model_warns_once_and_loses_its_guarantee(values, noise, cause):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        bandit = observed(300, values=values, noise=noise)[0]
        assert len(caught) == 1  # before anything is read
        answers = [bandit.predict(), bandit.best(), bandit.certificate()]
    assert [warning.category for warning in caught] == [kb.AssumptionWarning]
    assert all(not answer.guaranteed and "refute" in answer.reason and cause in answer.reason for answer in answers)


def test_a_refutation_outlives_the_evidence_and_a_reload(tmp_path):
    with kb.Bandit(ARMS, model=MODEL, storage=tmp_path / "study.db") as bandit:
        with pytest.warns(kb.AssumptionWarning):
            bandit.observe_table({"x0": [0.0] * 32, "reward": F[0] + np.resize([-0.3, 0.3], 32)})
        bandit.observe_table({"x0": [0.0] * 1000, "reward": [F[0]] * 1000})
    with kb.Bandit.load(tmp_path / "study.db") as bandit:
        assert "refute" in bandit.predict().reason


def test_a_refuted_model_never_stops_a_run():
    with pytest.warns(kb.AssumptionWarning):
        bandit = observed(64, noise=3 * R)[0]
    outcome = bandit.run(objective(3 * R), 30, tolerance=50.0)
    assert outcome.stopped == "rounds" and "refute" in outcome.reason


@pytest.mark.parametrize("seed", range(4))
def test_a_true_model_is_not_refuted_however_often_one_looks(seed):
    bandit = kb.Bandit(ARMS, model=MODEL, policy=kb.MixtureUCB())
    bandit.run(objective(seed=seed), 150, tolerance=0.0)
    assert bandit.certificate().guaranteed


def test_run_stops_at_the_first_round_within_the_tolerance():
    bandit, by_hand = (kb.Bandit(ARMS, model=MODEL, policy=kb.ShrinkGap(), rng=0) for _ in range(2))
    outcome, measure = bandit.run(objective(), 2000, tolerance=0.15, delta=0.1), objective()
    while by_hand.certificate(0.1).gap > 0.15:
        trial = by_hand.ask()
        by_hand.tell(trial, measure(**trial.params))
    assert (outcome.stopped, outcome.rounds) == ("tolerance", len(by_hand.trials))
    assert outcome.certificate == by_hand.certificate(0.1) and "(guaranteed)" in outcome.reason
    assert F.max() - F[outcome.certificate.arm] <= 0.15


def test_run_says_when_the_rounds_ran_out_or_the_gap_is_not_guaranteed():
    outcome = kb.Bandit(ARMS, model=MODEL).run(objective(), 5, tolerance=1e-3)
    assert (outcome.stopped, outcome.rounds) == ("rounds", 5) and outcome.certificate.gap > 1e-3
    outcome = kb.Bandit(ARMS, model=kb.Model(KERNEL, noise=R)).run(objective(), 100, tolerance=50.0)
    assert outcome.stopped == "tolerance" and "not guaranteed" in outcome.reason


def assert_best(arm, scores):
    assert scores[arm] >= scores.max() - 1e-7


def test_mixture_ucb_plays_the_top_of_its_band():
    run = kb.simulate(kb.Environment(ARMS, F, noise=R), kb.MixtureUCB(0.1), model=MODEL, rounds=80, rng=0)
    for t, arm in enumerate(run.arms):
        assert_best(arm, sum(mixture_bound(run.arms[:t], run.rewards[:t], 0.1)))


def test_sliding_window_sees_only_its_window_and_errs_by_no_more_than_the_drift():
    shares = np.linspace(1, -1, 120)
    means, step = shares[:, None] * F, B * (shares[0] - shares[1])
    run = kb.simulate(
        kb.Environment(ARMS, means, noise=R), kb.SlidingWindowUCB(20, 0.1), model=MODEL, rounds=120, rng=0
    )
    for t, arm in enumerate(run.arms):
        seen = slice(max(t - 20, 0), t)
        mean, radius = mixture_bound(run.arms[seen], run.rewards[seen], 0.1 / ((t + 1) * (t + 2)))
        assert_best(arm, mean + radius)
        std = np.sqrt(np.diag(dense(run.arms[seen], run.rewards[seen], R * R)[1]))
        assert (np.abs(mean - means[t]) <= radius + std * math.sqrt(20) / R * 20 * step).all()


def test_elimination_drops_a_kernel_that_promises_too_much():
    """The line through the best arm keeps promising more at the last one."""
    kernels = [kb.SquaredExponential(0.03), kb.Linear(), kb.SquaredExponential(0.3)]
    points, means = np.array([[0.3], [1.0], [2.0]]), np.array([0.0, 1.0, -1.0])
    matrices = [kernel(points, points) for kernel in kernels]
    environment, model = kb.Environment(kb.Arms(points), means, noise=R), kb.Model(noise=R, norm_bound=1.5)
    run = kb.simulate(environment, kb.EliminationUCB(kernels, 0.1), model=model, rounds=120, rng=0)
    accounts = {index: np.zeros(3) for index in range(3)}
    for t, (arm, reward) in enumerate(zip(run.arms, run.rewards, strict=True)):
        bands = {i: mixture_bound(run.arms[:t], run.rewards[:t], 0.05, matrices[i], 1.5) for i in accounts}
        assert_best(arm, np.max([sum(band) for band in bands.values()], axis=0))
        boldest = max(bands, key=lambda i: sum(bands[i])[arm])
        accounts[boldest] += 1, reward - bands[boldest][0][arm], bands[boldest][1][arm]
        n, error, allowance = accounts[boldest]
        if abs(error) > allowance + R * math.sqrt(2 * n * math.log(2 * 3 * math.pi**2 * n**2 / 0.3)):
            del accounts[boldest]
    assert list(accounts) == [0, 2] and (run.arms[-30:] == 1).all()


def test_a_run_does_not_stop_before_a_rare_context_is_certified_too():
    rng = np.random.default_rng(0)
    model = kb.Model(kb.Matern(2.5, 0.4), noise=0.02, norm_bound=3.0)
    context = {"site": kb.Choice(["common", "rare"])}
    bandit = kb.Bandit(kb.Arms({"x": [0.0, 0.5, 1.0]}), context=context, model=model, policy=kb.ShrinkGap(), rng=0)
    outcome = bandit.run(
        lambda x, site: (x if site == "rare" else 1 - x) + rng.normal(0, 0.02),
        1000,
        tolerance=0.1,
        context=lambda: {"site": "rare" if rng.random() < 0.05 else "common"},
    )
    assert outcome.stopped == "tolerance" and "in every context (guaranteed)" in outcome.reason
    assert [bandit.best(context={"site": site}).params["x"] for site in ("common", "rare")] == [0, 1]


def test_a_run_among_endless_contexts_names_the_one_that_it_certified():
    rng = np.random.default_rng(0)
    model = kb.Model(kb.Matern(2.5, 1.0), noise=0.01, norm_bound=2.0)
    bandit = kb.Bandit(kb.Arms({"x": [0.0, 1.0]}), context={"c": kb.Real(0, 1)}, model=model, policy=kb.ShrinkGap())
    outcome = bandit.run(lambda x, c: x, 100, tolerance=0.1, context=lambda: {"c": rng.random()})
    assert outcome.stopped == "tolerance" and f"in the context {bandit.trials[-1].context!r}" in outcome.reason


def test_a_model_chosen_after_the_results_guarantees_nothing(tmp_path):
    for name, first in {"learned": kb.Model(), "stated": stated(norm_bound=5.0)}.items():
        bandit = kb.Bandit(line(10), model=first, rng=0)
        play(bandit, hill, 12, noise=0.1)
        bandit.save(tmp_path / name)
        late = kb.Bandit.load(tmp_path / name, model=stated())
        assert not late.best().guaranteed and "chosen to suit the results" in late.certificate().reason
    assert kb.Bandit.load(tmp_path / "stated", model=stated(norm_bound=5.0)).certificate().guaranteed


def test_elimination_s_bounds_hold_though_the_model_s_own_kernel_is_too_smooth():
    rough = kb.Matern(2.5, 0.03)
    x = np.linspace(0, 1, 60)[:, None]
    f = rough(x, x[[17]])[:, 0]
    model = kb.Model(kb.SquaredExponential(1.0), noise=0.1, norm_bound=1.5)
    bandit = kb.Bandit(kb.Arms(x), model=model, policy=kb.EliminationUCB([model.kernel, rough]))
    trusting = kb.Bandit(kb.Arms(x), model=model)
    for arm in [0, 30, 45, 59] * 10:
        bandit.observe(arm, 0.0)
        trusting.observe(arm, 0.0)
    band, certificate = bandit.predict(), bandit.certificate()
    assert trusting.certificate().gap < f.max() - f[certificate.arm] <= certificate.gap
    assert certificate.guaranteed and (band.lower <= f).all() and (f <= band.upper).all()
    assert not bandit.certificate(0.001).guaranteed


@pytest.mark.parametrize("space", [line(20), {"x": kb.Real(0, 1)}], ids=["arms", "box"])
def test_few_results_never_make_a_gap_looser_than_the_norm_alone(space):
    bandit = kb.Bandit(space, model=stated(noise=1.0, norm_bound=0.65), policy=kb.MixtureUCB(), rng=0)
    for seed in range(6):
        play(bandit, lambda x: 0.3 * hill(x), 1, noise=1.0, seed=seed)
        assert bandit.certificate().guaranteed and bandit.certificate().gap <= 0.65 * math.sqrt(2)
        best = bandit.best()
        assert min(best.mean, -0.65) <= best.lower and best.upper <= max(best.mean, 0.65)
