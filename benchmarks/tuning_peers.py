"""Optuna and BoTorch behind `ask` and `tell`, for the problems of `tuning_problems.py`."""

import warnings
from typing import Any

import numpy as np
import optuna
from distributions import distribution_of
from tuning_problems import Params, Problem, place

from kernelbandits.optuna import Sampler

optuna.logging.set_verbosity(optuna.logging.ERROR)
warnings.simplefilter("ignore")

SAMPLERS = {
    "TPE": optuna.samplers.TPESampler,
    "TPE, by groups": lambda seed: optuna.samplers.TPESampler(seed=seed, multivariate=True, group=True),
    "Optuna's GP": lambda seed: optuna.samplers.GPSampler(seed=seed, n_startup_trials=5),
    "our sampler": Sampler,
}
CANDIDATES = 512  # from anywhere, and as many around the best point
REFIT_STEP = 5  # trials between two of its fits, from the 20th on
RANDOM_TRIALS = 4  # before BoTorch's first fit


class Optuna:
    """It defines a conditional space as it runs."""

    def __init__(self, problem: Problem, sampler: str, seed: int) -> None:
        self._space = problem.space
        self._study = optuna.create_study(sampler=SAMPLERS[sampler](seed=seed))

    def start_from(self, earlier: list[dict[str, Any]]) -> None:
        """Try the three best points of an earlier study first. Its results are in other units, and would mislead."""
        for row in sorted(earlier, key=lambda row: row["reward"])[:3]:
            self._study.enqueue_trial({name: row[name] for name in self._space})

    def ask(self) -> Params:
        self._trial, params = self._study.ask(), {}
        for name, parameter in self._space.items():
            if parameter.when is None or eval(parameter.when, {}, dict.fromkeys(self._space) | params):
                params[name] = self._trial._suggest(name, distribution_of(parameter))
        return params

    def tell(self, result: float) -> None:
        self._study.tell(self._trial, float(result))

    def best(self) -> Params:
        return self._study.best_params


class BoTorch:
    """Expected improvement over a power of the known cost, which falls from 1 to 0 as the budget or the trials run out.

    That is the cost cooling of Lee et al. (2020). It models the logarithm of the loss, on a space of numbers.
    """

    def __init__(self, problem: Problem, seed: int, budget: float, trials: int) -> None:
        self._budget, self._trials, self._state = budget, trials, None
        self._problem, self._rng = problem, np.random.default_rng(seed)
        self._tried: list[Params] = []
        self._results: list[float] = []
        self._means = np.empty(0)

    def ask(self) -> Params:
        import torch
        from botorch.acquisition import LogExpectedImprovement
        from botorch.fit import fit_gpytorch_mll
        from botorch.models import SingleTaskGP
        from gpytorch.mlls import ExactMarginalLogLikelihood

        space, rng = self._problem.space, self._rng
        places = rng.random((CANDIDATES, len(space)))
        if len(self._results) < RANDOM_TRIALS:
            self._tried.append(min(self._params(places[:10]), key=self._problem.cost_at))
            return self._tried[-1]
        torch.manual_seed(int(rng.integers(2**31)))
        X = torch.tensor(
            [[place(each, params[name]) for name, each in space.items()] for params in self._tried], dtype=torch.double
        )
        model = SingleTaskGP(X, -torch.tensor(self._results, dtype=torch.double).log()[:, None])
        if len(X) < 20 or len(X) % REFIT_STEP == 0:
            fit_gpytorch_mll(ExactMarginalLogLikelihood(model.likelihood, model))
            self._state = {name: value for name, value in model.state_dict().items() if "raw_" in name}
        model.load_state_dict(self._state, strict=False)
        power = max(1 - max(sum(map(self._problem.cost_at, self._tried)) / self._budget, len(X) / self._trials), 0)
        with torch.no_grad():
            self._means = model.posterior(X).mean[:, 0].numpy()
            steps = rng.standard_normal(places.shape) * rng.lognormal(-2.5, 1, (CANDIDATES, 1))
            places = np.vstack([places, (X[self._means.argmax()].numpy() + steps).clip(0, 1)])
            gains = LogExpectedImprovement(model, self._means.max())(torch.tensor(places)[:, None]).numpy()
        candidates = self._params(places)
        self._tried.append(candidates[(gains - power * np.log(list(map(self._problem.cost_at, candidates)))).argmax()])
        return self._tried[-1]

    def _params(self, places: np.ndarray) -> list[Params]:
        space = self._problem.space
        columns = [
            map(each.value, each.from_unit(column).tolist())
            for each, column in zip(space.values(), places.T, strict=True)
        ]
        return [dict(zip(space, row, strict=True)) for row in zip(*columns, strict=True)]

    def tell(self, result: float) -> None:
        self._results.append(result)

    def best(self) -> Params:
        return self._tried[int(self._means.argmax() if len(self._means) else np.argmin(self._results))]
