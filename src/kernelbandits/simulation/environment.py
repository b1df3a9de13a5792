"""A world for a policy to play in."""

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from kernelbandits._calling import by_name
from kernelbandits._checks import finite, finite_array, hint, shown
from kernelbandits._numeric import Floats
from kernelbandits.simulation.noise import Noise, noisy
from kernelbandits.simulation.optimum import highest
from kernelbandits.spaces import Arms, ContextLike, SpaceLike, as_spaces
from kernelbandits.spaces.parameters import takes_others
from kernelbandits.spaces.points import Points
from kernelbandits.spaces.proposals import Proposals
from kernelbandits.study.metrics import named_metrics


class Environment:
    """Mean rewards on a space, and the noise on them. Larger is better.

    Args:
        space: `Arms`, or a dict of parameters.
        means: One per arm, (N,); a row per round, (T, N), when they drift; or a function of the parameters and context.
            For several metrics, a dict of these by name.
        noise: A Gaussian's standard deviation, or one for each arm; `"bernoulli"` for rewards of 0 or 1; a frozen
            SciPy distribution; or a function `(rng, size)`. It holds for each metric, unless it is a dict by name.
        context: Inputs that are seen but not chosen, drawn uniformly each round. A `Vector`'s numbers, and a `Real`
            with no range, are standard normal.
        draw_context: A function of a NumPy generator that gives each round's context instead. It may give values that
            are missing, or that a `Choice` does not list.
        optimum: The best mean on a box: a number, or a function of the context. Left out, it is searched for.
            With metrics, it is the best feasible value of the objective that `simulate` is given.
    """

    def __init__(
        self,
        space: SpaceLike,
        means: Any,
        *,
        noise: Any,
        context: ContextLike | None = None,
        draw_context: Callable[[np.random.Generator], Mapping[str, Any]] | None = None,
        optimum: float | Callable[..., float] | None = None,
    ) -> None:
        self._space, self._context = as_spaces(space, context)
        self.space, self.context, self._optimum = space, context, optimum
        self._draw_context = draw_context
        self._check_context()
        self._measurements: list[Floats] | None = None
        self._metrics: dict[str, Environment] = {}  # one for each, if they are named
        self.means: Any = means
        if isinstance(means, Mapping):
            self._take_metrics(means, noise)
        else:
            self.noise = noise
            self._check_means()
        if optimum is not None and not callable(optimum):
            finite("optimum", optimum)

    @classmethod
    def from_measurements(cls, arms: Arms, measurements: Sequence[Sequence[float]]) -> "Environment":
        """A pull returns one of that arm's real measurements, each as likely. Regret is on their means."""
        values = [finite_array(f"measurements[{i}]", own, 1) for i, own in enumerate(measurements)]
        if empty := [i for i, own in enumerate(values) if not len(own)]:
            raise ValueError(f"measurements[{empty[0]}] is empty; every arm needs at least one")
        environment = cls(arms, [own.mean() for own in values], noise=0.0)
        environment._measurements = values
        return environment

    @property
    def noise(self) -> Any:
        """As it was given."""
        return {name: each.noise for name, each in self._metrics.items()} or self._noise.given

    @noise.setter
    def noise(self, given: Any) -> None:
        if self._metrics:
            self._take_metrics(self.means, given)
        elif isinstance(given, Mapping):
            raise TypeError("noise is a dict by metric, so means must be one too")
        else:
            self._noise = Noise(given, len(self._space) if isinstance(self._space, Arms) else None)

    @property
    def _names(self) -> list[str]:
        return [*self._space.inputs, *(self.context or ())]

    @cached_property
    def _mean(self) -> Callable[[Mapping[str, Any]], Any]:
        return by_name(self.means, self._names, "means")

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_mean"}

    def _check_means(self) -> None:
        means, space, context = self.means, self.space, self.context
        if callable(means):
            by_name(means, self._names, "means")
            if isinstance(space, Arms) and context is None:
                self.means = self._evaluate(space.rows, {})
        elif not isinstance(space, Arms) or context is not None:
            raise ValueError("means must be a function when the space is a dict of parameters or there is a context")
        else:
            self.means = finite_array("means", means, 1, 2)
            if self.means.shape[-1] != len(space):
                raise ValueError(f"means must have one value per arm ({len(space):,}), got shape {self.means.shape}")
        if not callable(self.means):
            self._noise.check(self.means)

    def _take_metrics(self, means: Mapping[str, Any], noise: Any) -> None:
        if not named_metrics(list(means)):
            raise ValueError("means is an empty dict; give at least one metric")
        noises = noise if isinstance(noise, Mapping) else dict.fromkeys(means, noise)
        if unknown := [name for name in noises if name not in means]:
            raise ValueError(f"noise has the unknown metric {shown.repr(unknown[0])}; {hint(unknown[0], means)}")
        metrics = {}
        for name, own in means.items():
            if name not in noises:
                raise ValueError(f"noise lacks the metric {name!r}")
            if isinstance(own, Mapping):
                raise TypeError(f"{name}: means must be numbers or a function, got {shown.repr(own)}")
            try:
                metrics[name] = Environment(
                    self.space, own, noise=noises[name], context=self.context, draw_context=self._draw_context
                )
            except (TypeError, ValueError) as error:
                raise (TypeError if isinstance(error, TypeError) else ValueError)(f"{name}: {error}") from error
        self._metrics = metrics
        self.means = {name: each.means for name, each in metrics.items()}

    def _check_lasts(self, rounds: int) -> None:
        for each in self._metrics.values() or [self]:
            if not callable(means := each.means) and means.ndim == 2 and len(means) < rounds:
                raise ValueError(f"means has rows for {len(means):,} rounds, fewer than rounds={rounds:,}")

    def _check_context(self) -> None:
        if self._draw_context is None:
            for name, kind in (self.context or {}).items():
                if takes_others(kind) and not kind.values:
                    raise ValueError(f"{name} lists no values to draw from; list some, or pass draw_context=")
        elif not callable(self._draw_context) or self._context is None:
            raise ValueError("draw_context must be a function of a generator, and needs context= to declare its keys")

    def _next_context(self, rng: np.random.Generator) -> dict[str, Any]:
        """Empty if there is none."""
        if (context := self._context) is None:
            return {}
        if self._draw_context is None:
            return context.params(context.sample(1, rng)[0].tolist())
        return context.params(context.codes(context.checked(self._draw_context(rng))))

    def _evaluate(self, codes: Floats, context: Mapping[str, Any]) -> Floats:
        means = [self._mean({**self._space.params(row), **context}) for row in codes.tolist()]
        _refuse_mapping(means[0])
        return finite_array("means", means, 1)

    def _means_at(self, points: Points, t: int, context: Mapping[str, Any]) -> Floats:
        """In the round with this index."""
        if not callable(self.means):
            rows = np.atleast_2d(self.means)
            return rows[t % len(rows), points.arms]  # type: ignore[no-any-return]
        means = self._evaluate(points.codes, context)
        self._noise.check(means)
        return means

    def _errors(self, rng: np.random.Generator, rounds: int) -> Floats:
        """Each round's noise, whichever point is pulled; with measurements, a uniform number that picks one."""
        return self._noise.errors(rng, rounds) if self._measurements is None else rng.random(rounds)

    def _reward(self, mean: float, arm: int, error: float) -> float:
        if self._measurements is None:
            return float(noisy(mean, arm, error, self._noise.scales, self._noise.is_binary))
        own = self._measurements[arm]
        return float(own[int(error * len(own))])

    def _mean_of(self, params: Mapping[str, Any]) -> float:
        """A function's value at some parameters and their context."""
        mean = finite("means", self._mean(params))
        self._noise.check(mean)
        return mean

    def _given_optimum(self, context: Mapping[str, Any]) -> float | None:
        if callable(self._optimum):
            return float(by_name(self._optimum, context, "optimum")(context))
        return None if self._optimum is None else float(self._optimum)

    def _best(self, context: Mapping[str, Any]) -> float:
        """The best mean of a function at one context."""
        if (given := self._given_optimum(context)) is not None:
            return given
        if self._space.rows is not None:
            return float(self._evaluate(self._space.rows, context).max())
        return highest(lambda points: self._evaluate(points.codes, context), Proposals(self._space), bool(context))

    def __repr__(self) -> str:
        if self._metrics:
            kind = f"metrics {shown.repr(list(self._metrics))}"
        else:
            kind = "a function" if callable(self.means) else f"shape {self.means.shape}"
        return f"Environment({self._space!r}, means: {kind}, noise={shown.repr(self.noise)})"


def _refuse_mapping(mean: Any) -> None:
    if isinstance(mean, Mapping):
        raise TypeError("means returned a dict; for several metrics, give a dict that has a function for each")
