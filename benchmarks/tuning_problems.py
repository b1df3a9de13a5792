"""Losses to minimise, for `as_really_run.py`. A synthetic problem is drawn from its seed, optimum included."""

import math
import warnings
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np

import kernelbandits as kb

Params = Mapping[str, Any]


@dataclass(frozen=True)
class Problem:
    """A result is `loss` times log-normal `noise`. `least` is the lowest loss, or a figure close to it.

    Attributes:
        runner_up: In a conditional space, the lowest loss outside the best branch.
        limit: A result above it is known only to be above it.
        stopped: The `loss` wherever that is within the limit, if this is quicker to work out.
        cost: That of a trial, as an expression.
    """

    space: Mapping[str, Any]
    loss: Callable[[Params], float]
    least: float
    noise: float = 0.03
    runner_up: float = math.nan
    limit: float = math.inf
    stopped: Callable[[Params], float] | None = None
    cost: str = "1"

    def cost_at(self, params: Params) -> float:
        return float(eval(_compiled(self.cost), {}, dict(params)))

    def result(self, params: Params, rng: np.random.Generator) -> float:
        return (self.stopped or self.loss)(params) * rng.lognormal(0, self.noise)


@cache
def _compiled(text: str) -> Any:
    return compile(text, "cost", "eval")


def place(parameter: Any, value: float) -> float:
    """From 0 to 1."""
    scale = math.log if parameter.log else float
    return (scale(value) - scale(parameter.low)) / (scale(parameter.high) - scale(parameter.low))


def bowl(space: Mapping[str, Any], rng: np.random.Generator, shift: np.random.Generator | None = None) -> Any:
    """A tilted quadratic in the numbers, plus an effect of each category. It is 0 at its lowest, and about 1 elsewhere.

    With `shift`, its lowest point is moved by about a tenth of each range.
    """
    numbers = [name for name, each in space.items() if not isinstance(each, kb.Choice)]
    centre, sizes = rng.uniform(0.15, 0.85, len(numbers)), rng.lognormal(0, 0.4, len(numbers))
    mixing = (np.eye(len(numbers)) + 0.3 * rng.standard_normal((len(numbers),) * 2)) * sizes
    effects = {
        name: dict(zip(each.values, rng.permutation(np.linspace(0, 0.25, len(each.values))), strict=True))
        for name, each in space.items()
        if name not in numbers
    }
    if shift:
        centre = (centre + 0.1 * shift.standard_normal(len(numbers))).clip(0.05, 0.95)

    def height(params: Params) -> float:
        offsets = mixing @ (np.array([place(space[name], params[name]) for name in numbers]) - centre)
        return 6 * (offsets @ offsets) / len(numbers) + sum(effects[name][params[name]] for name in effects)

    return height


# Conditional spaces.


def _branches(seed: int, selector: str, shared: dict[str, Any], own: dict[str, dict[str, Any]]) -> Problem:
    """The best branch has the lowest floor, and the steepest sides, so that it looks the worst until it is tuned."""
    rng = np.random.default_rng([seed, 1])
    ranks = dict(zip(own, rng.permutation(len(own)).tolist(), strict=True))
    heights = {branch: bowl(shared | parameters, rng) for branch, parameters in own.items()}
    space = {selector: kb.Choice(list(own)), **shared}
    for branch, parameters in own.items():
        space |= {name: each.under(f"{selector} == {branch!r}") for name, each in parameters.items()}

    def loss(params: Params) -> float:
        rank = ranks[params[selector]]
        return 0.1 + 0.05 * rank + (0.3 if rank else 0.6) * math.tanh(heights[params[selector]](params))

    return Problem(space, loss, 0.1, runner_up=0.15)


def optimisers(seed: int) -> Problem:
    shared = {"rate": kb.Real(1e-5, 1, log=True), "decay": kb.Real(1e-6, 1e-2, log=True)}
    own = {
        "sgd": {"momentum": kb.Real(0, 0.99), "nesterov": kb.Choice([False, True])},
        "adam": {"beta": kb.Real(0.5, 0.999)},
        "rmsprop": {"smoothing": kb.Real(0.5, 0.999)},
    }
    return _branches(seed, "optimiser", shared, own)


def model_families(seed: int) -> Problem:
    own = {
        "svm": {"C": kb.Real(1e-2, 1e3, log=True), "gamma": kb.Real(1e-5, 1, log=True)},
        "forest": {"depth": kb.Real(2, 32, log=True), "features": kb.Real(0.05, 1), "leaf": kb.Real(1, 50, log=True)},
        "boosting": {"step": kb.Real(1e-3, 1, log=True), "leaves": kb.Real(4, 256, log=True), "rows": kb.Real(0.3, 1)},
        "linear": {"penalty": kb.Real(1e-6, 10, log=True)},
    }
    return _branches(seed, "model", {}, own)


# Timeouts, costs and earlier studies.

SERVICE = {
    "threads": kb.Real(1, 64, log=True),
    "batch": kb.Real(1, 1000, log=True),
    "cache": kb.Real(0, 1),
    "collector": kb.Choice(["a", "b", "c"]),
}
REACTION = {name: kb.Real(0, 1) for name in ("heat", "hours", "base", "catalyst", "water")}


def service(seed: int, shift: int | None = None) -> Problem:
    """Seconds that grow exponentially from 20. Most settings take over 60."""
    height = bowl(
        SERVICE, np.random.default_rng([seed, 2]), None if shift is None else np.random.default_rng([seed, shift])
    )
    return Problem(SERVICE, lambda params: 20 * math.exp(min(3 * height(params), 6)), 20.0, limit=60.0)


def reaction(seed: int, shift: int | None = None) -> Problem:
    """A loss that levels off at 100, away from 20 at its lowest. Results over 70 are censored."""
    height = bowl(
        REACTION, np.random.default_rng([seed, 3]), None if shift is None else np.random.default_rng([seed, shift])
    )
    return Problem(REACTION, lambda params: 100 - 80 * math.exp(-1.2 * height(params)), 20.0, limit=70.0)


def priced(seed: int) -> Problem:
    """The cost rises a hundredfold along one input, and the optimum may lie anywhere along it."""
    base = reaction(seed)
    return Problem(base.space, base.loss, base.least, cost="100 ** hours")


def padded(seed: int) -> Problem:
    """The cost rises a hundredfold along an input that does not affect the loss."""
    base = reaction(seed)
    return Problem({**base.space, "scale": kb.Real(1, 100, log=True)}, base.loss, base.least, cost="scale")


def training(seed: int) -> Problem:
    """More epochs and a wider network cost a hundredfold together, and help less and less."""
    free = {"rate": kb.Real(1e-5, 1, log=True), "dropout": kb.Real(0, 0.8), "decay": kb.Real(1e-6, 1e-2, log=True)}
    height = bowl(free, np.random.default_rng([seed, 4]))

    def loss(params: Params) -> float:
        return 0.1 + 0.4 * math.tanh(height(params)) + 0.05 / params["epochs"] + 0.05 / params["width"]

    space = free | {"epochs": kb.Real(1, 10, log=True), "width": kb.Real(1, 10, log=True)}
    return Problem(space, loss, 0.11, cost="epochs * width")


# Searches in scikit-learn, on its handwritten digits.


@cache
def _digits(seed: int, rows: int) -> list[Any]:
    from sklearn.datasets import load_digits
    from sklearn.model_selection import train_test_split

    X, y = load_digits(return_X_y=True)
    return train_test_split(X / 16, y, train_size=rows, test_size=900, stratify=y, random_state=seed)


def _error(classifier: Any, seed: int, rows: int = 400) -> float:
    train, test, labels, truth = _digits(seed, rows)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return float(1 - classifier.fit(train, labels).score(test, truth))


def _svm_errors(seed: int, rows: int = 400) -> list[float]:
    from sklearn.svm import SVC

    return [_error(SVC(C=C, gamma=gamma), seed, rows) for C in (1, 3, 10, 100) for gamma in np.geomspace(0.01, 1, 12)]


@cache
def classifiers(seed: int) -> Problem:
    """Three kinds of classifier; a polynomial kernel has a degree. The lowest losses are those of grids."""
    from sklearn.neighbors import KNeighborsClassifier
    from sklearn.svm import SVC
    from sklearn.tree import DecisionTreeClassifier

    space = {
        "model": kb.Choice(["svm", "neighbours", "tree"]),
        "C": kb.Real(1e-3, 1e3, log=True, when="model == 'svm'"),
        "gamma": kb.Real(1e-5, 10, log=True, when="model == 'svm'"),
        "kernel": kb.Choice(["rbf", "poly"], when="model == 'svm'"),
        "degree": kb.Integer(2, 6, when="kernel == 'poly'"),
        "n_neighbors": kb.Integer(1, 100, log=True, when="model == 'neighbours'"),
        "weights": kb.Choice(["uniform", "distance"], when="model == 'neighbours'"),
        "max_depth": kb.Integer(1, 30, when="model == 'tree'"),
        "max_features": kb.Real(0.05, 1, when="model == 'tree'"),
    }
    kinds = {"svm": SVC, "neighbours": KNeighborsClassifier, "tree": DecisionTreeClassifier}

    def loss(params: Params) -> float:
        settings = {name: value for name, value in params.items() if name != "model"}
        return _error(kinds[params["model"]](**settings, **{"random_state": 0} if "max_depth" in params else {}), seed)

    neighbours = [{"n_neighbors": k, "weights": each} for k in range(1, 9) for each in ("uniform", "distance")]
    least, runner_up = sorted(
        [min(_svm_errors(seed)), min(loss({"model": "neighbours"} | each) for each in neighbours)]
    )
    return Problem(space, loss, least, 0.0, runner_up)


@cache
def epochs_to_fit(seed: int) -> Problem:
    """The epochs that a small network needs to get 90% right. It is stopped after 15; the truth is sought up to 60."""
    from sklearn.neural_network import MLPClassifier

    train, test, labels, truth = _digits(seed, 400)

    @cache
    def epochs(most: int, **settings: float) -> float:
        network = MLPClassifier((24,), solver="sgd", random_state=0, **settings)
        for epoch in range(1, most + 1):
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")
                if (network.partial_fit(train, labels, classes=range(10)).predict(test) == truth).mean() >= 0.9:
                    return float(epoch)
        return most + 1.0

    space = {
        "learning_rate_init": kb.Real(1e-3, 3, log=True),
        "momentum": kb.Real(0, 0.95),
        "batch_size": kb.Integer(32, 400, log=True),
    }
    return Problem(
        space, lambda params: epochs(60, **params), 2.0, 0.0, limit=15.0, stopped=lambda params: epochs(15, **params)
    )


@cache
def forest(seed: int) -> Problem:
    """Extremely randomised trees, which cost as many as there are, from 1 to 100."""
    from sklearn.ensemble import ExtraTreesClassifier

    space = {
        "n_estimators": kb.Integer(1, 100, log=True),
        "max_features": kb.Real(0.02, 1, log=True),
        "max_depth": kb.Integer(1, 30, log=True),
        "min_samples_leaf": kb.Integer(1, 40, log=True),
    }

    def loss(params: Params) -> float:
        return _error(ExtraTreesClassifier(**params, random_state=0), seed)

    least = min(loss({"n_estimators": 100, "max_features": share}) for share in (0.05, 0.1, 0.2, 0.4))
    return Problem(space, loss, least, 0.0, cost="n_estimators")


@cache
def svm(seed: int, shift: int | None = None) -> Problem:
    """With `shift`, it is trained on 150 other digits in place of 400."""
    from sklearn.svm import SVC

    data = (seed, 400) if shift is None else (seed + 1000 * shift, 150)
    space = {"C": kb.Real(1e-3, 1e3, log=True), "gamma": kb.Real(1e-6, 10, log=True)}
    return Problem(space, lambda params: _error(SVC(**params), *data), min(_svm_errors(*data)), 0.0)
