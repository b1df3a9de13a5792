"""The posterior on a basis under drift, against a dense solve."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from reference import Dense, quick

import kernelbandits as kb
from kernelbandits.gp.posterior.arrowhead import Design, Information, rows_by_arm
from kernelbandits.gp.posterior.drifting_basis import DriftingBasisForm
from kernelbandits.spaces.points import NO_ARM, Points


@quick
@given(seed=st.integers(0, 999), count=st.integers(1, 4), own=st.integers(0, 3), link=st.floats(0, 1))
def test_ageing_leaves_each_arm_its_exact_posterior(seed, count, own, link):
    rng = np.random.default_rng(seed)
    variances = rng.uniform(0.1, 3, (count, own))
    arms, H, Phi, y = rng.integers(NO_ARM, count, 15), *np.hsplit(rng.normal(size=(15, 3 + own)), [2, 2 + own])
    by_arm = rows_by_arm(arms) if own else []
    design = Design(H[:10], Phi[:10], rows_by_arm(arms[:10]) if own else [])
    aged = Information.of_prior(2, variances).plus(design, y[:10, 0], np.ones(10)).solved().aged(link, variances)

    features = np.hstack([H, *(Phi * np.sqrt(variances[arm]) * (arms == arm)[:, None] for arm in range(count))])
    exact = Dense(lambda A, B: A @ B.T, features[:10], y[:10, 0], 1.0, features, drift=1 - link**2, now=1.0)
    for dense in (aged, Information.of(aged).solved()):
        reading = dense.read(H, Phi, dense.products_of(Phi, by_arm, 15))
        np.testing.assert_allclose(reading.mean, exact.mean, atol=1e-7)
        np.testing.assert_allclose(reading.variance, np.diagonal(exact.covariance), atol=1e-7)
        assert dense.gain == pytest.approx(exact.gain)


def drifting_log(times, drift, width=3, shops=1, one_by_one=0):
    """A bandit with a log of uniform play on slopes that turn half a circle, and its estimate."""
    rng = np.random.default_rng(0)
    declared = {"u": kb.Vector(width), "shop": kb.Choice([], other=True)}
    bandit = kb.Bandit(kb.Arms({"item": list("abc")}), context=declared, model=kb.Model(drift=drift), rng=0)
    u, arms, shop = rng.normal(size=(len(times), width)), *rng.integers([3, shops], size=(len(times), 2)).T
    angles = np.pi * times / times.max() + 2 * arms
    rewards = u[:, 0] * np.cos(angles) + np.sin(angles + shop) + rng.normal(0, 0.5, len(times))
    table = {"item": np.array(list("abc"))[arms], "u": u, "shop": shop, "time": times, "reward": rewards}
    logged = len(times) - one_by_one
    bandit.observe_table({name: column[:logged] for name, column in table.items()}, time="time")
    for row in range(logged, len(times)):
        context = {"u": u[row], "shop": shop[row].item()}
        trial = bandit.ask(context=context, available=[arms[row].item()], time=times[row])
        bandit.tell(trial, rewards[row])
    estimate = bandit._cache.chooser().surrogates["reward"].sync()
    assert isinstance(estimate.form, DriftingBasisForm)
    return estimate


def errors_at(estimate, drift, now):
    """In 20 contexts: the root mean square error of the mean in exact deviations, and the ratios of the deviations."""
    fitted, points, results = estimate.fitted, estimate.data.points, estimate.data.series(estimate.done)
    contexts = [points.context_of(id) for id in range(20)]
    targets = fitted.likelihood.observations(results)
    exact = Dense(
        fitted.prior.kernel.matrix,
        fitted.encoding(points.locate(results.point_ids)),
        targets.values,
        np.diag(1 / targets.weights),
        fitted.encoding(Points.join(*map(estimate.every_arm.in_context, contexts))),
        mean=fitted.prior.level,
        drift=drift,
        times=results.times,
        now=now,
    )
    views = [estimate.posterior.as_of(now).at(estimate.every_arm, context) for context in contexts]
    mean, variance = np.hstack([[view.mean, view.variance] for view in views])
    return np.sqrt(np.mean(((mean - exact.mean) / exact.std) ** 2)), np.sqrt(variance) / exact.std


IN_ORDER = np.arange(1300.0)
TIMES = {
    "in order": IN_ORDER,
    "newest first": IN_ORDER[::-1],
    "shuffled": np.random.default_rng(0).permutation(IN_ORDER),
    "by days": IN_ORDER // 100 * 100 + np.arange(1300) % 100 * 1e-6,
}


@pytest.mark.parametrize("drift", [1e-4, 1e-3, 0.02])
@pytest.mark.parametrize("times", TIMES)
def test_a_log_in_any_order_gives_about_the_exact_posterior(times, drift):
    estimate = drifting_log(TIMES[times], drift)
    for now in (1300, 1400):
        error, ratios = errors_at(estimate, drift, now)
        assert error < 0.4 and ratios.min() > 0.8 and 0.9 < np.median(ratios) < 1.1


@pytest.mark.parametrize("settings", [{}, {"width": 100}, {"shops": 60}])
def test_results_that_come_one_by_one_do_too(settings):
    """The last two have independent weights, whose errors are greater without drift as well."""
    error, ratios = errors_at(drifting_log(IN_ORDER, 1e-3, one_by_one=400, **settings), 1e-3, 1300)
    assert error < (1.0 if settings else 0.4) and ratios.min() > 0.7 and 0.9 < np.median(ratios) < 1.5


def test_a_late_result_says_less_about_the_present():
    estimate = drifting_log(IN_ORDER, 1e-3)
    point = estimate.data.points.point(0)
    mean, variance = estimate.posterior.moments(point)

    def gain_from(time):
        posterior = estimate.posterior.copy()
        posterior.observe(point, mean, 10.0, time)
        return variance - posterior.moments(point)[1]

    assert gain_from(1299) > gain_from(1000) > 2 * gain_from(0) > gain_from(-1e5) == 0
