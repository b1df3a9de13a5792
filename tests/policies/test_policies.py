"""Each policy's choice against its formula, and every policy on every kind of space with every feature."""

import math

import mpmath
import numpy as np
import pytest
from reference import POLICIES, Dense, OwnUCB, Spy, assert_sane, hill, line, matern52, play, stated

import kernelbandits as kb

X = np.sort(np.random.default_rng(0).random(25))
B, R, LAMBDA, DELTA = 3.0, 0.1, 0.02, 0.1


def igp(gain, delta=DELTA, scale=R / LAMBDA**0.5):
    return B + scale * math.sqrt(2 * (gain + 1 + math.log(1 / delta)))


def mixture(gain, delta=DELTA):
    return math.sqrt(B**2 + R**2 / LAMBDA * (2 * gain + 2 * math.log(1 / delta)))


def greedy_gain(pulls):
    arms = []
    for _ in range(pulls):
        arms.append(Dense(matern52(0.2), X[arms], np.zeros(len(arms)), LAMBDA, X).std.argmax())
    return Dense(matern52(0.2), X[arms], np.zeros(pulls), LAMBDA, X).gain * math.e / (math.e - 1)


def rounds_of(policy, rounds=30, window=None):
    """For each round: t, the dense posterior, the arms played before, and the arm chosen."""
    bandit = kb.Bandit(kb.Arms(X), model=stated(regularizer=LAMBDA), policy=policy, rng=0)
    arms, rewards, rng = [], [], np.random.default_rng(1)
    for t in range(1, rounds + 1):
        recent = slice(-window if window else None, None)
        trial = bandit.ask()
        yield t, Dense(matern52(0.2), X[arms[recent]], rewards[recent], LAMBDA, X), list(arms), trial.arm
        arms.append(trial.arm)
        rewards.append(hill(X[trial.arm]) + rng.normal(0, R))
        bandit.tell(trial, rewards[-1])


@pytest.mark.parametrize(
    ("policy", "width"),
    [
        (kb.IGPUCB(DELTA), lambda t, gain: igp(gain)),
        (kb.IGPUCB(DELTA, as_published=True), lambda t, gain: igp(gain, scale=R)),
        (kb.IGPUCB(DELTA, gain=40), lambda t, gain: igp(40)),
        (kb.IGPUCB(DELTA, gain="rate"), lambda t, gain: igp((t - 1) ** (2 / 7) * math.log(max(t - 1, 1)))),
        (kb.IGPUCB(DELTA, gain="greedy"), lambda t, gain: igp(greedy_gain(t - 1))),
        (kb.GPUCB(DELTA), lambda t, gain: math.sqrt(2 * B**2 + 300 * gain * math.log(t / DELTA) ** 3)),
        (kb.GPUCB(DELTA, bayesian=True), lambda t, gain: math.sqrt(2 * math.log(25 * (t * math.pi) ** 2 / 6 / DELTA))),
        (kb.MixtureUCB(DELTA), lambda t, gain: mixture(gain)),
        (kb.UCB(1.5), lambda t, gain: 1.5),
        (kb.UCB(lambda t: t / 4), lambda t, gain: t / 4),
        (OwnUCB(), lambda t, gain: 2.0),
    ],
)
def test_ucb_rules_play_the_highest_bound(policy, width, monkeypatch):
    score, seen = type(policy).score, []
    monkeypatch.setattr(type(policy), "score", lambda self, belief: seen.append(score(self, belief)) or seen[-1])
    for t, dense, _, arm in rounds_of(policy):
        bounds = dense.mean + width(t, dense.gain) * dense.std
        assert bounds[arm] >= bounds.max() - 1e-7
        np.testing.assert_allclose(seen[-1], bounds, rtol=1e-4, atol=1e-6)


def test_sliding_window_plays_the_highest_bound_of_its_window():
    for t, dense, _, arm in rounds_of(kb.SlidingWindowUCB(7, DELTA), window=7):
        bounds = dense.mean + mixture(dense.gain, DELTA / (t * (t + 1))) * dense.std
        assert bounds[arm] >= bounds.max() - 1e-7


@pytest.mark.parametrize(
    ("policy", "value"),
    [
        (kb.ExpectedImprovement(), lambda gap, std: std * mpmath.npdf(gap / std) + gap * mpmath.ncdf(gap / std)),
        (kb.ProbabilityOfImprovement(), lambda gap, std: mpmath.ncdf(gap / std)),
        (kb.ProbabilityOfImprovement(0.1), lambda gap, std: mpmath.ncdf((gap - 0.1) / std)),
    ],
)
def test_improvement_is_on_the_best_posterior_mean_played(policy, value):
    for _, dense, played, arm in rounds_of(policy):
        gaps = dense.mean - (dense.mean[played].max() if played else 0.0)
        values = [value(gap, std) for gap, std in zip(gaps, dense.std, strict=True)]
        assert values[arm] >= max(values) * (1 - 1e-6)


def test_expected_improvement_does_not_underflow():
    class Late:
        mean = -np.array([0, 1, 10, 19.9, 20.1, 38, 50, 1e3, 1e5])
        std, incumbent, regularizer = np.ones(9), 0.0, 1e-20

    with mpmath.workdps(60):
        exact = [float(mpmath.log(mpmath.npdf(z) + z * mpmath.ncdf(z))) for z in map(mpmath.mpf, Late.mean)]
    scores = kb.ExpectedImprovement().score(Late)
    np.testing.assert_allclose(scores - scores[0], np.array(exact) - exact[0], rtol=1e-9)


def test_gpts_is_thompson_sampling_at_its_width():
    same = kb.GPTS(DELTA, gain=2.0), kb.Thompson(igp(2.0, DELTA / 2))
    first, second, other = ([arm for *_, arm in rounds_of(policy, 60)] for policy in (*same, kb.Thompson(igp(2.0) / 2)))
    assert first == second != other


@pytest.mark.parametrize(
    ("arms", "kernel", "reference", "off_list"),
    [
        (12, kb.Matern(2.5, 0.2), matern52(0.2), False),
        (12, kb.Matern(2.5, 0.2), matern52(0.2), True),
        (900, kb.Matern(2.5, 0.2), matern52(0.2), False),
        (
            900,
            0.5 * kb.Matern(2.5, 0.1) + kb.Linear(),
            lambda X, Y: 0.5 * matern52(0.1)(X, Y) + np.outer(X, Y),
            False,
        ),
    ],
    ids=["square root", "basis", "pathwise", "pathwise sum"],
)
def test_draws_have_the_posterior_covariance(arms, kernel, reference, off_list):
    x, rows = np.linspace(0, 1, arms), np.linspace(0, arms - 1, 12).astype(int)
    told = [x[rows[2]], x[rows[2]], 0.333 if off_list else x[rows[7]]]
    spy = Spy(lambda belief: belief.draw()[rows])
    bandit = kb.Bandit(line(arms), model=stated(kernel=kernel, noise=0.3), policy=spy, rng=0)
    for point in told:
        bandit.observe({"x": point}, 0.5)
    for _ in range(1500):
        bandit.expire(bandit.ask())
    draws, exact = np.array(spy.seen), Dense(reference, told, [0.5] * 3, 0.09, x[rows])
    assert np.abs(draws.mean(axis=0) / exact.std).max() < 0.1
    assert np.abs((np.cov(draws.T) - exact.covariance) / np.outer(exact.std, exact.std)).max() < 0.2


@pytest.mark.parametrize("arms", [12, 500])
def test_a_policy_is_shown_the_posterior(arms):
    spy = Spy(lambda b: (b.mean, b.covariance(3), b.gain, b.incumbent, b.round, b.arms, b.noise, b.norm_bound))
    bandit, x = kb.Bandit(line(arms), model=stated(), policy=spy), np.linspace(0, 1, arms)
    pulled, rewards = [1, 9, 9, 3, 3], [0.1, 0.9, 0.7, 0.2, 0.3]
    for arm, reward in zip(pulled, rewards, strict=True):
        bandit.observe(arm, reward)
    bandit.ask()
    (mean, covariance, *numbers), dense = spy.seen[0], Dense(matern52(0.2), x[pulled], rewards, 0.01, x)
    np.testing.assert_allclose([mean, covariance], [dense.mean, dense.covariance[3]], atol=1e-7)
    assert numbers == pytest.approx([dense.gain, dense.mean[pulled].max(), 6, arms, 0.1, 3.0])


def test_ucb_on_a_box_comes_close_to_the_highest_bound():
    grid = np.stack(np.meshgrid(*[np.linspace(0, 1, 101)] * 2), axis=-1).reshape(-1, 2)
    bandit = kb.Bandit({"x": kb.Real(0, 1), "y": kb.Real(0, 1)}, model=stated(), policy=kb.UCB(1.0), rng=0)
    for _ in range(5):
        play(bandit, lambda x, y: hill(x) * hill(y), 3)
        trial = bandit.ask()
        everywhere, chosen = bandit.predict(grid), bandit.predict(trial.params)
        assert chosen.mean + chosen.std >= (everywhere.mean + everywhere.std).max() - 0.02
        bandit.expire(trial)


def test_elimination_drops_a_kernel_that_is_too_smooth():
    def peak(x):
        return 0.5 * x + np.exp(-(((x - 0.3) / 0.03) ** 2) / 2)

    policy = kb.EliminationUCB([kb.SquaredExponential(2.0), kb.SquaredExponential(0.03)])
    bandit = kb.Bandit(line(41), model=kb.Model(noise=0.05, norm_bound=2.0), policy=policy, rng=0)
    late = play(bandit, peak, 300, noise=0.05)[-50:]
    assert np.mean([abs(params["x"] - 0.3) < 0.03 for params in late]) > 0.8


SPACES = {
    "few arms": lambda: kb.Arms({"x": np.linspace(0, 1, 24), "kind": ["a", "b", "c"] * 8}),
    "many arms": lambda: kb.Arms({"x": np.random.default_rng(0).random(2100)}),
    "grid": lambda: {"x": kb.Real(0, 1, step=0.1), "n": kb.Integer(1, 3)},
    "box": lambda: {"x": kb.Real(0, 1), "rate": kb.Real(1e-3, 1, log=True), "kind": kb.Choice(["a", None])},
}
FEATURES = {
    "stated": {"batch", "failures", "changing", "off list"},
    "drift": {"drift", "batch", "changing", "no repeats"},
    "context": {"context", "minimize", "failures", "off list"},
    "learned": {"learned", "batch", "failures", "changing", "no repeats"},
    "all": {"learned", "drift", "context", "minimize", "batch", "failures", "changing", "off list"},
}


@pytest.mark.parametrize("features", FEATURES)
@pytest.mark.parametrize("space", SPACES)
@pytest.mark.parametrize("policy", POLICIES)
def test_every_combination_works_or_is_refused_when_built(policy, space, features):
    on, space = FEATURES[features], SPACES[space]()
    drift = None if "drift" not in on else "auto" if "learned" in on else 0.02
    learned = {"kernel": None, "noise": 0.1 if policy == "Elimination" else None} if "learned" in on else {}
    settings = {
        "model": stated(drift=drift, **learned),
        "policy": POLICIES[policy],
        "direction": "minimize" if "minimize" in on else "maximize",
        "context": {"c": kb.Real(0, 1)} if "context" in on else None,
        "repeats": "no repeats" not in on,
    }
    if (drift and policy in ("Window", "Elimination", "Phased")) or (learned and policy == "Phased"):
        with pytest.raises(ValueError, match="drift" if drift else "fixed hyperparameters"):
            kb.Bandit(space, **settings)
        return
    bandit, retired = kb.Bandit(space, **settings, rng=0), None
    for step in range(4 if "learned" in on else 3):
        context = {"c": step / 4} if "context" in on else None
        for trial in reversed(bandit.ask_batch(2 if "batch" in on else 1, context=context)):
            assert retired is None or trial.arm != retired
            assert 0 <= trial.params["x"] <= 1.1 and trial.context == context
            if "failures" in on and trial.id == 2:
                bandit.fail(trial)
            else:
                used = {"x": 0.123} if "off list" in on and step == 1 else None
                bandit.tell(trial, 0.5 * hill(trial.params["x"]), params=used)
        if step == 0 and "changing" in on and isinstance(space, kb.Arms):
            bandit.retire_arms(retired := trial.arm)
            assert bandit.add_arms([space[0] | {"x": 1.1}]) == [len(space)]
    assert_sane(bandit.predict([trial.params for trial in bandit.trials], context=context))
    best, certificate = bandit.best(context=context), bandit.certificate(context=context)
    assert best.lower <= best.mean <= best.upper and 0 <= certificate.gap < math.inf
    is_stated = not learned or policy == "Elimination"  # which brings its own kernels
    assert best.guaranteed == (not drift and is_stated and policy != "Window") == (best.reason is None)
    if "no repeats" in on:
        assert len({tuple(trial.params.values()) for trial in bandit.trials}) == len(bandit.trials)


@pytest.mark.parametrize("policy", [kb.IGPUCB(), kb.GPTS(), kb.GPUCB(), kb.MixtureUCB(), kb.SlidingWindowUCB(5)])
def test_a_missing_norm_bound_is_named(policy):
    with pytest.raises(ValueError, match="norm_bound"):
        kb.Bandit(line(5), model=stated(norm_bound=None), policy=policy)


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: kb.IGPUCB(0), "delta"),
        (lambda: kb.GPTS(1), "delta"),
        (lambda: kb.MixtureUCB(math.nan), "delta"),
        (lambda: kb.GPUCB(gain="fast"), "gain"),
        (lambda: kb.IGPUCB(gain=-1), "gain"),
        (lambda: kb.IGPUCB(as_published="no"), "as_published"),
        (lambda: kb.UCB(-1), "width"),
        (lambda: kb.Thompson("wide"), "width"),
        (lambda: kb.SlidingWindowUCB(0), "window"),
        (lambda: kb.EliminationUCB([kb.Matern(2.5)]), "lengthscales"),
        (lambda: kb.Bandit(line(3), policy=kb.IGPUCB), "policy"),
        (lambda: kb.Bandit(line(3), model=stated(kernel=kb.Precomputed(np.eye(3))), policy=POLICIES["GPTS"]), "rate"),
    ],
)
def test_bad_settings_name_their_cause(make, cause):
    with pytest.raises((TypeError, ValueError), match=cause):
        make()


@pytest.mark.parametrize("base", [kb.Policy, kb.UCB])
@pytest.mark.parametrize("scores", [np.zeros(2), np.array([0, np.nan, 1, 2, 3])], ids=["shape", "NaN"])
def test_bad_scores_of_an_own_policy_are_named(base, scores):
    class Faulty(base):
        def score(self, belief):
            return scores

    bandit = kb.Bandit(line(5), model=stated(), policy=Faulty())
    with pytest.raises(ValueError, match=r"Faulty\.score"):
        bandit.ask()
    assert not bandit.trials


@pytest.mark.parametrize("base", [kb.Policy, kb.UCB])
def test_an_own_policy_cannot_corrupt_the_posterior(base):
    class InPlace(base):
        def score(self, belief):
            belief.mean += belief.std
            return belief.mean

    bandit = kb.Bandit(line(5), model=stated(), policy=InPlace())
    bandit.ask()
    assert not bandit.predict().mean.any()
