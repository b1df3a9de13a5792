"""The posterior on a fixed basis, against a dense solve."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from reference import Dense, quick
from scipy import integrate, special, stats

import kernelbandits as kb
from kernelbandits._randomness import Normals
from kernelbandits.gp.likelihoods.link import Link
from kernelbandits.gp.posterior import chunks, on_basis
from kernelbandits.gp.posterior.arrowhead import Design, Information, rows_by_arm
from kernelbandits.gp.posterior.on_basis import BasisForm
from kernelbandits.spaces.points import NO_ARM, Points


@quick
@given(seed=st.integers(0, 999), count=st.integers(1, 4), own=st.integers(1, 3), built=st.integers(0, 12))
def test_an_arrowhead_is_the_posterior_of_all_its_weights(seed, count, own, built):
    """Whether results are built in or observed, and with some that are at no arm."""
    rng = np.random.default_rng(seed)
    variances, arms = rng.uniform(0.1, 3, (count, own)), rng.integers(NO_ARM, count, 15)
    H, Phi, y, noise = (
        rng.normal(size=(15, 2)),
        rng.normal(size=(15, own)),
        rng.normal(size=15),
        rng.uniform(0.1, 2, 15),
    )
    design = Design(H[:built], Phi[:built], rows_by_arm(arms[:built]))
    dense = Information.of_prior(2, variances).plus(design, y[:built], 1 / noise[:built]).solved()

    def read():
        return dense.read(H, Phi, dense.products_of(Phi, rows_by_arm(arms), 15))

    for row in range(built, 12):
        reading = read()
        dense.observe(reading, row, arms[row], y[row] - reading.mean[row], noise[row])

    features = np.hstack([H, *(Phi * np.sqrt(variances[arm]) * (arms == arm)[:, None] for arm in range(count))])
    exact = Dense(lambda A, B: A @ B.T, features[:12], y[:12], np.diag(noise[:12]), features)
    np.testing.assert_allclose(read().mean, exact.mean, atol=1e-9)
    np.testing.assert_allclose(read().variance, np.diagonal(exact.covariance), atol=1e-9)
    gram = features[:12] @ features[:12].T
    assert dense.gain == pytest.approx(np.linalg.slogdet(np.eye(12) + gram / noise[:12])[1] / 2)


def logged(space, width, rows, shops=0, blocks=0, seed=0):
    """A bandit with a log of uniform play, its estimate, and a draw of contexts."""
    rng = np.random.default_rng(seed)
    declared = {"u": kb.Vector(width)} | ({"shop": kb.Choice([], other=True)} if shops else {})
    bandit = kb.Bandit(space, context=declared, rng=seed)
    slopes, of_shops = rng.normal(size=(2, width)) / width**0.5, rng.normal(size=(2, shops or 1))
    x = rng.choice(space.table()["x"], rows) if isinstance(space, kb.Arms) else rng.random(rows)
    u, shop, block = (
        rng.normal(size=(rows, width)),
        rng.integers(shops or 1, size=rows),
        np.arange(rows) * blocks // rows,
    )
    rewards = u @ slopes[0] + np.sin(3 * x) * (u @ slopes[1]) + of_shops[0, shop] + x * of_shops[1, shop]
    table = {
        "x": x,
        "u": u,
        "shop": shop,
        "block": block,
        "reward": rewards + 3 * np.sin(block) + rng.normal(0, 0.5, rows),
    }
    bandit.observe_table(table, block="block" if blocks else None)
    estimate = bandit._cache.chooser().surrogates["reward"].sync()
    assert isinstance(estimate.form, BasisForm)
    return bandit, estimate


def exact_at(estimate, points):
    fitted, results = estimate.fitted, estimate.data.series(estimate.done)
    targets = fitted.likelihood.observations(results)
    errors = np.diag(1 / targets.weights)
    if results.blocks is not None:
        errors += fitted.prior.block_variance * (results.blocks[:, None] == results.blocks)
    X = fitted.encoding(estimate.data.points.locate(results.point_ids))
    return Dense(
        fitted.prior.kernel.matrix, X, targets.values, errors, fitted.encoding(points), mean=fitted.prior.level
    )


def some_actions(bandit):
    """On a list, the last is none of the arms."""
    rows = bandit._study.ledger.goal.space.rows
    arms = np.arange(0) if rows is None else np.linspace(0, len(rows) - 1, 4).astype(int)
    unlisted = Points.unlisted(np.array([[0.4]] if len(arms) else [[0.1], [0.4], [0.9]]))
    return unlisted if rows is None else Points.join(Points(rows[arms], arms), unlisted)


def line(count):
    return kb.Arms({"x": np.linspace(0, 1, count)})


# Each has the error allowed in the mean, in exact standard deviations; and for the ratio of the standard deviations,
# the least that is allowed and the greatest median. The last three have independent weights.
CASES = {
    "dense": (line(5), {"width": 3}, 0.2, (0.9, 1.1)),
    "a box": ({"x": kb.Real(0, 1)}, {"width": 3}, 0.2, (0.9, 1.1)),
    "many arms": (line(300), {"width": 3}, 0.5, (0.75, 1.5)),
    "a long vector": (line(5), {"width": 100}, 1.0, (0.75, 1.5)),
    "ids": (line(5), {"width": 2, "shops": 150}, 1.0, (0.6, 1.5)),
}


@pytest.mark.parametrize("case", CASES)
def test_it_is_near_the_exact_posterior(case):
    """Of 1,300 results, 1,024 are built in as a chunk and the rest are observed."""
    space, settings, error, (least, most) = CASES[case]
    bandit, estimate = logged(space, rows=1300, **settings)
    actions, points = some_actions(bandit), estimate.data.points
    rng = np.random.default_rng(1)
    contexts = [(*rng.normal(size=settings["width"]), *points.context_of(id)[settings["width"] :]) for id in range(20)]
    exact = exact_at(estimate, Points.join(*map(actions.in_context, contexts)))
    views = [estimate.posterior.at(actions, context) for context in contexts]
    std = np.sqrt(np.diagonal(exact.covariance))
    assert np.sqrt(np.mean(((np.concatenate([view.mean for view in views]) - exact.mean) / std) ** 2)) < error
    ratios = np.sqrt(np.concatenate([view.variance for view in views])) / std
    assert least < ratios.min() and 0.9 < np.median(ratios) < most


@pytest.mark.parametrize("case", list(CASES)[1:])
def test_weak_results_teach_the_independent_weights_together_what_they_would_one_by_one(case, monkeypatch):
    space, settings, *_ = CASES[case]
    _, estimate = logged(space, rows=300, **settings)
    points, results = estimate.data.points, estimate.fitted.likelihood.observations(estimate.data.series(300))
    weak = results._replace(weights=results.weights / 1000)

    def taught(share):
        monkeypatch.setattr(chunks, "SLIGHT_SHARE", share)
        weights = estimate.form.build(weak, points.locate, 0.0).weights
        played = points.locate(results.point_ids)
        actions, contexts = weights.basis.actions(played), weights.basis.contexts(played.codes[:, 1:])
        before, after = (
            each.independent.contribution(actions, contexts) for each in (weights.of_prior(weights.basis), weights)
        )
        return after.mean, before.variance(actions) - after.variance(actions)

    for together, one_by_one in zip(taught(chunks.SLIGHT_SHARE), taught(0.0), strict=True):
        assert 0 < np.abs(together - one_by_one).max() < 0.05 * np.abs(one_by_one).max()


def test_blocks_leave_the_differences_between_arms_as_the_exact_posterior_has_them():
    bandit, estimate = logged(line(5), 3, 1300, blocks=9)
    actions, context = some_actions(bandit).take(slice(4)), (0.5, -1.0, 0.3)
    exact, view = exact_at(estimate, actions.in_context(context)), estimate.posterior.at(actions, context)
    variances = np.diagonal(exact.covariance) + exact.covariance[0, 0] - 2 * exact.covariance[0]
    assert (np.abs(view.mean - view.mean[0] - exact.mean + exact.mean[0])[1:] < 0.3 * np.sqrt(variances[1:])).all()
    np.testing.assert_allclose((view.variance + view.variance[0] - 2 * view.covariance(0))[1:], variances[1:], rtol=0.2)
    assert view.variance[0] + estimate.posterior.level_variance > 0.5 * exact.covariance[0, 0]


@pytest.mark.parametrize("case", CASES)
def test_draws_have_the_covariances_of_the_view_however_it_is_cut(case, monkeypatch):
    space, settings, *_ = CASES[case]
    bandit, estimate = logged(space, rows=300, **settings)
    actions, context = some_actions(bandit), estimate.data.points.context_of(0)
    view = estimate.posterior.at(actions, context)
    covariance = np.array([view.covariance(index) for index in range(len(actions))])
    draws = np.array([view.draw(Normals(0), trial) for trial in range(3000)])
    scales = np.sqrt(np.outer(view.variance, view.variance))
    np.testing.assert_allclose(np.cov(draws.T) / scales, covariance / scales, atol=0.1)
    monkeypatch.setattr(on_basis, "POINTS_AT_ONCE", 2)
    cut = estimate.posterior.at(actions, context)
    np.testing.assert_allclose([cut.mean, cut.variance, cut.covariance(1)], [view.mean, view.variance, covariance[1]])


@pytest.mark.parametrize("case", CASES)
def test_a_copy_and_its_original_do_not_share_updates(case):
    space, settings, *_ = CASES[case]
    _, estimate = logged(space, rows=300, **settings)
    point, original = estimate.data.points.point(0), estimate.posterior
    before = original.moments(point)
    first, second = original.copy(), original.copy()
    first.observe(point, 5.0, 10.0, 0.0)
    original.observe(point, None, 10.0, 0.0)
    second._latest = None
    assert second.moments(point) == before
    assert first.moments(point)[0] > before[0] and first.moments(point)[1] < before[1]
    assert original.moments(point) == pytest.approx((before[0], first.moments(point)[1]))


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize(("mean", "variance"), [(0, 1), (-3, 4), (2, 100), (-6, 0.1)])
@pytest.mark.parametrize("clicked", [0, 1])
def test_one_click_gives_about_the_moments_that_integration_does(sign, mean, variance, clicked):
    link = Link("bernoulli", sign, size=0.5, matches_moments=True)
    target, precision, _ = link.updates(None, lambda *_: (mean, variance))(0, sign * clicked, 1.0, np.nan, -1)
    left = 1 / (1 / variance + precision)

    def moment(power):
        def density(f):
            return f**power * stats.norm.pdf(f, mean, variance**0.5) * special.expit((2 * clicked - 1) * sign * f / 2)

        return integrate.quad(density, mean - 9 * variance**0.5, mean + 9 * variance**0.5)[0]

    exact = moment(1) / moment(0)
    assert left * (mean / variance + precision * target) == pytest.approx(exact, abs=0.05 * variance**0.5)
    assert left == pytest.approx(moment(2) / moment(0) - exact**2, rel=0.1)


@pytest.mark.parametrize(
    ("likelihood", "rates", "pulls"),
    [("poisson", [1000, 0.5], 1), ("bernoulli", [0.6, 0.002], 500), ("bernoulli", [0.9, 0.002], 1)],
)
def test_a_chunk_reaches_a_rate_that_is_far_from_the_others(likelihood, rates, pulls):
    rng = np.random.default_rng(0)
    arms = np.arange(1100) % 2
    means = np.take(rates, arms)
    rewards = rng.poisson(means) if likelihood == "poisson" else rng.binomial(pulls, means) / pulls
    model = kb.Model(likelihood=likelihood)
    bandit = kb.Bandit(kb.Arms({"arm": ["a", "b"]}), context={"x": kb.Real()}, model=model, rng=0)
    table = {"arm": ["a", "b"] * 550, "x": rng.normal(size=1100), "reward": rewards, "n": [pulls] * 1100}
    bandit.observe_table(table, n="n")
    found = bandit.predict(context={"x": 0.0})
    assert (found.lower < rates).all() and (rates < found.upper).all() and found.mean[1] < 3 * rates[1]


def test_answers_do_not_depend_on_when_they_were_last_read():
    rng = np.random.default_rng(0)
    table = {"x0": rng.integers(2, size=1050), "u": rng.normal(size=1050), "reward": rng.integers(2, size=1050)}
    read, unread = (kb.Bandit(kb.Arms([0, 1]), context={"u": kb.Real()}, rng=0) for _ in range(2))
    for rows in (slice(1000), slice(1000, None)):
        for bandit in (read, unread):
            bandit.observe_table({name: column[rows] for name, column in table.items()})
        found = read.predict(context={"u": 0.5})
    np.testing.assert_array_equal(found.mean, unread.predict(context={"u": 0.5}).mean)
