"""Slow, obvious references that share no formula with the library, and a few things that several test files use."""

import math

import mpmath
import numpy as np
from hypothesis import settings

import kernelbandits as kb
from kernelbandits.spaces.goal import Goal
from kernelbandits.spaces.space import Space
from kernelbandits.study import header
from kernelbandits.study.ledger.table import MetricColumns

quick = settings(derandomize=True, deadline=None, database=None, max_examples=25)


def distances(X, Y, lengthscale):
    X, Y = (np.asarray(points, dtype=float).reshape(len(points), -1) for points in (X, Y))
    return np.sqrt((((X[:, None] - Y[None]) / np.asarray(lengthscale)) ** 2).sum(axis=2))


def squared_exponential(lengthscale):
    return lambda X, Y: np.exp(-0.5 * distances(X, Y, lengthscale) ** 2)


def matern52(lengthscale):
    def kernel(X, Y):
        z = math.sqrt(5) * distances(X, Y, lengthscale)
        return (1 + z + z * z / 3) * np.exp(-z)

    return kernel


def matern(nu, r):
    """The definition, at 40 digits."""
    if r == 0:
        return 1.0
    with mpmath.workdps(40):
        nu = mpmath.mpf(nu)
        z = mpmath.sqrt(2 * nu) * r
        return float(2 ** (1 - nu) / mpmath.gamma(nu) * z**nu * mpmath.besselk(nu, z))


class Dense:
    """The posterior at `points` from one row per result. `times` and `now` matter under `drift`.

    `regularizer` is a number, or the covariance matrix of the results' errors.
    """

    def __init__(self, kernel, X, y, regularizer, points, *, mean=0.0, drift=0.0, times=None, now=0.0):
        self.mean, self.covariance, self.gain = np.full(len(points), float(mean)), kernel(points, points), 0.0
        if len(y):
            times = np.zeros(len(y)) if times is None else np.asarray(times, dtype=float)
            errors = regularizer if np.ndim(regularizer) else regularizer * np.eye(len(y))
            gram = kernel(X, X) * (1 - drift) ** (np.abs(times[:, None] - times) / 2) + errors
            cross = kernel(X, points) * (1 - drift) ** (np.abs(now - times)[:, None] / 2)
            solved = np.linalg.solve(gram, cross)
            self.mean = self.mean + (np.asarray(y) - mean) @ solved
            self.covariance = self.covariance - cross.T @ solved
            self.gain = 0.5 * (np.linalg.slogdet(gram)[1] - np.linalg.slogdet(errors)[1])
        self.std = np.sqrt(np.maximum(np.diagonal(self.covariance), 0.0))


def precise_posterior(x, lengthscale, arms, rewards, regularizer):
    """μ and σ at 50 digits, for a squared exponential on the numbers `x`, from results pooled by arm."""
    played = np.unique(arms).tolist()
    with mpmath.workdps(50):
        points = [mpmath.mpf(value) / mpmath.mpf(lengthscale) for value in x.tolist()]
        cross = mpmath.matrix([[mpmath.exp(-((points[i] - p) ** 2) / 2) for p in points] for i in played])
        gram, means = mpmath.matrix([[cross[i, j] for j in played] for i in range(len(played))]), []
        for i, arm in enumerate(played):
            own = rewards[arms == arm].tolist()
            gram[i, i] += mpmath.mpf(regularizer) / len(own)
            means.append(mpmath.mpf(math.fsum(own)) / len(own))
        solved = gram**-1 * cross
        mean = [float(mpmath.fdot(means, solved[:, j])) for j in range(len(x))]
        std = [float(mpmath.sqrt(1 - mpmath.fdot(cross[:, j], solved[:, j]))) for j in range(len(x))]
    return np.array(mean), np.array(std)


def assert_posterior(prediction, expected, tolerance=1e-7):
    np.testing.assert_allclose(prediction.mean, expected.mean, rtol=0, atol=tolerance)
    np.testing.assert_allclose(prediction.std, expected.std, rtol=0, atol=tolerance)


def assert_sane(prediction):
    assert np.isfinite([prediction.mean, prediction.std, prediction.lower, prediction.upper]).all()
    assert (prediction.std >= 0).all()
    assert (prediction.lower <= prediction.mean).all() and (prediction.mean <= prediction.upper).all()


def line(count):
    return kb.Arms({"x": np.linspace(0, 1, count)})


def stated(**changes):
    """Matérn 5/2 at ℓ = 0.2, R = 0.1 and B = 3."""
    return kb.Model(**{"kernel": kb.Matern(2.5, 0.2), "noise": 0.1, "norm_bound": 3.0, **changes})


def hill(x, centre=0.62):
    return np.exp(-(((x - centre) / 0.2) ** 2) / 2)


def play(bandit, reward, rounds, noise=0.0, seed=0):
    """The parameters of `rounds` trials, each told `reward(**params)` plus noise."""
    chosen = []
    for error in np.random.default_rng(seed).normal(0, noise, rounds):
        trial = bandit.ask()
        bandit.tell(trial, reward(**trial.params) + error)
        chosen.append(trial.params)
    return chosen


class Spy(kb.Policy):
    """Keeps what `look` makes of each belief that it is shown, and plays UCB."""

    def __init__(self, look):
        self.look, self.seen = look, []

    def score(self, belief):
        self.seen.append(self.look(belief))
        return belief.mean + 2 * belief.std


class OwnUCB(kb.Policy):
    def score(self, belief):
        return belief.mean + 2.0 * belief.std


class OwnMatern(kb.Kernel):
    def matrix(self, X, Y):
        return matern52(0.2)(X, Y)


POLICIES = {
    "default": kb.AutoUCB(),
    "IGPUCB": kb.IGPUCB(gain="greedy"),
    "GPTS": kb.GPTS(gain="rate"),
    "GPUCB": kb.GPUCB(),
    "Mixture": kb.MixtureUCB(),
    "EI": kb.ExpectedImprovement(),
    "PI": kb.ProbabilityOfImprovement(),
    "UCB": kb.UCB(math.sqrt),
    "Thompson": kb.Thompson(1.0),
    "ShrinkGap": kb.ShrinkGap(),
    "Window": kb.SlidingWindowUCB(5),
    "Elimination": kb.EliminationUCB([kb.Matern(2.5, 0.2), kb.SquaredExponential(0.5)]),
    "Phased": kb.PhasedElimination(),
    "MaxVariance": kb.MaxVariance(),
    "own": OwnUCB(),
}


def state_of(value):
    """All that a ledger holds, as plain values. It leaves out spare room, and what only says that a cache is stale."""
    caches = {"room", "shown", "revision", "invalidations", "last_correction", "first_extreme", "_by_arm", "action_of"}
    caches |= {"_by_id", "_blanks", "_sorted", "_later"}
    caches |= {"size"} if isinstance(value, MetricColumns) else set()  # which goes by the table's
    if isinstance(value, memoryview | np.ndarray):
        return list(map(repr, value.tolist()))
    if isinstance(value, list | tuple):
        return list(map(state_of, value))
    if isinstance(value, dict):
        return [(key, state_of(item)) for key, item in value.items()]
    if isinstance(value, Space):
        return header.encode(value), [getattr(column, "values", None) for column in value.columns.values()]
    if isinstance(value, Goal):
        return state_of([value.space, value.context, value.signs]), value.constraints
    if not type(value).__module__.startswith("kernelbandits") or isinstance(value, kb.Model | kb.Policy):
        return value
    names = vars(value) if hasattr(value, "__dict__") else value.__slots__
    fields = {name: state_of(getattr(value, name)) for name in names if name not in caches}
    for name in fields.keys() & {"lows", "highs"}:  # they are only compared, so either zero will do
        fields[name] = state_of(np.asarray(getattr(value, name)) + 0.0)
    for name, blank in getattr(value, "_blanks", {}).items():
        while fields.get(name) and fields[name][-1] == (None if blank is None else state_of(np.ravel(blank))[0]):
            fields[name].pop()
    return fields
