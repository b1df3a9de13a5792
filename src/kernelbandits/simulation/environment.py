"""A world for a policy to play in."""

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from kernelbandits._calling import by_name
from kernelbandits._checks import finite, finite_array, shown
from kernelbandits._numeric import Floats
from kernelbandits.simulation.noise import Noise, noisy
from kernelbandits.spaces import Arms, ContextLike, SpaceLike, as_spaces
from kernelbandits.spaces.parameters import takes_others
from kernelbandits.spaces.points import Points
from kernelbandits.spaces.proposals import Proposals


class Environment:
    """Mean rewards on a space, and the noise on them. Larger is better.

    Args:
        space: `Arms`, or a dict of parameters.
        means: One per arm, (N,); a row per round, (T, N), when they drift; or a function of the parameters and context.
        noise: A Gaussian's standard deviation, or one for each arm; `"bernoulli"` for rewards of 0 or 1; a frozen
            SciPy distribution; or a function `(rng, size)`.
        context: Inputs that are seen but not chosen, drawn uniformly each round. A `Vector`'s numbers, and a `Real`
            with no range, are standard normal.
        draw_context: A function of a NumPy generator that gives each round's context instead. It may give values that
            are missing, or that a `Choice` does not list.
        optimum: The best mean on a box: a number, or a function of the context. Left out, it is searched for.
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
        self.noise = noise
        self._measurements: list[Floats] | None = None
        self.means = means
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
        return self._noise.given

    @noise.setter
    def noise(self, given: Any) -> None:
        self._noise = Noise(given, len(self._space) if isinstance(self._space, Arms) else None)

    @property
    def _names(self) -> list[str]:
        return [*self._space.inputs, *(self.context or ())]

    @cached_property
    def _mean(self) -> Callable[[Mapping[str, Any]], Any]:
        return by_name(self.means, self._names, "means")

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_mean"}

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
        return finite_array("means", [self._mean({**self._space.params(row), **context}) for row in codes.tolist()], 1)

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

    def _best(self, context: Mapping[str, Any]) -> float:
        """The best mean of a function at one context."""
        if self._optimum is not None:
            return float(
                by_name(self._optimum, context, "optimum")(context) if callable(self._optimum) else self._optimum
            )
        if self._space.rows is not None:
            return float(self._evaluate(self._space.rows, context).max())
        rng, proposals, effort = np.random.default_rng(0), Proposals(self._space), 1 if context else 32
        points = proposals.sample(64 * effort, rng)
        values = self._evaluate(points.codes, context)
        for radius in np.geomspace(0.1, 1e-3 / effort, 4 if context else 24):
            top = np.argsort(-values)[: min(effort, 8)]
            steps = proposals.near(points.take(top), 16 * effort, radius, rng)
            points = Points.join(points.take(top), steps)
            values = np.concatenate([values[top], self._evaluate(steps.codes, context)])
        return float(values.max())

    def __repr__(self) -> str:
        kind = "a function" if callable(self.means) else f"shape {self.means.shape}"
        return f"Environment({self._space!r}, means: {kind}, noise={shown.repr(self.noise)})"
