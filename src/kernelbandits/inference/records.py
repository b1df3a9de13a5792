"""What a bandit answers when it is read."""

from dataclasses import dataclass, field
from typing import Any, Literal

from kernelbandits._numeric import Floats, Ints
from kernelbandits.spaces.frames import to_frame


@dataclass(frozen=True)
class Evaluation:
    """What a policy would have earned for each decision of a log, with an interval.

    Attributes:
        mean: The estimate.
        lower: The lower end of its interval.
        upper: The upper end.
        effective_size: (Σw)²/Σw², where w is a row's importance weight: about how many rows the estimate rests on.
        rows: The number of decisions that it is about.
        logged: What those really earned, on average.
        method: `"dr"`, `"snips"` or `"ips"`.
    """

    mean: float
    lower: float
    upper: float
    effective_size: float
    rows: int
    logged: float
    method: str


class NoBest(ValueError):
    """No point can be named yet: there is no result, or none is likely to meet the constraints."""


@dataclass(frozen=True, eq=False)
class Prediction:
    """The posterior at some points, in the user's units.

    Attributes:
        mean: μ.
        std: σ of f, without the noise.
        lower: The band's lower end.
        upper: The band's upper end.
        guaranteed: If true, f lies in the band at all points and in all rounds at once, with probability 1 − δ.
            If false, the band is a Bayesian credible interval for each point by itself.
        reason: Why there is no guarantee; None if there is one.
    """

    mean: Floats
    std: Floats
    lower: Floats
    upper: Floats
    guaranteed: bool
    reason: str | None
    _inputs: Any = field(repr=False, default=None)

    @property
    def params(self) -> list[dict[str, Any]]:
        """The parameters of each point."""
        space, codes = self._inputs
        return list(map(space.params, codes.tolist()))

    def to_frame(self, library: str = "pandas") -> Any:
        """A `"pandas"` or `"polars"` frame of the parameters, mean, std, lower and upper."""
        points = self.params
        inputs = {name: [point[name] for point in points] for name in self._inputs[0].inputs}
        own = {f"predicted_{n}" if n in inputs else n: getattr(self, n) for n in ("mean", "std", "lower", "upper")}
        return to_frame(inputs | own, library, inputs)


@dataclass(frozen=True, repr=False)
class Best:
    """The point to use now, with the posterior mean and the band of the (first) objective, as in `Prediction`.

    Attributes:
        metrics: The mean of each metric there, if the bandit names them or has outcome constraints.
        probability: The posterior's chance that it meets all constraints, if there are any.
        objectives: On a front, the mean, the lower end and the upper end of each objective, by its text.
    """

    params: dict[str, Any]
    arm: int | None
    mean: float
    lower: float
    upper: float
    guaranteed: bool
    reason: str | None
    metrics: dict[str, float] | None = None
    probability: float | None = None
    objectives: dict[str, tuple[float, float, float]] | None = None

    def __repr__(self) -> str:
        optional = ("metrics", "probability", "objectives")
        shown = {name: value for name, value in vars(self).items() if value is not None or name not in optional}
        return f"Best({', '.join(f'{name}={value!r}' for name, value in shown.items())})"


@dataclass(frozen=True)
class Certificate:
    """The point to keep, and `gap`, a bound on how much better any other is.

    If `guaranteed`, the bound holds with probability 1 − δ however often one looks. Otherwise `reason` says why it
    is only the Bayesian counterpart.
    """

    params: dict[str, Any]
    arm: int | None
    gap: float
    guaranteed: bool
    reason: str | None


@dataclass(frozen=True)
class Lift:
    """The mean reward at `params` less that at `over`. When minimising, an improvement is negative.

    Attributes:
        mean: The difference of the two predictions.
        lower: The interval's lower end. Under a learned or a guaranteed model, the interval allows for looking often,
            and for having picked the winner.
        upper: The interval's upper end.
        probability: The chance that the difference is positive. It is Bayesian under any model. Under a learned one,
            it is drawn towards a half as far as the interval is widened.
        guaranteed: If true, a theorem says that the interval holds with probability 1 − δ.
        reason: Why there is no guarantee; None if there is one.
        relative: `mean` as a share of the size of the mean reward at `over`, so 0.2 for 6% against 5%. Like the next
            two, it is None if that reward may be 0.
        relative_lower: The lower end of its interval.
        relative_upper: The upper end.
    """

    params: dict[str, Any]
    over: dict[str, Any]
    mean: float
    lower: float
    upper: float
    probability: float
    guaranteed: bool
    reason: str | None
    relative: float | None = None
    relative_lower: float | None = None
    relative_upper: float | None = None


@dataclass(frozen=True, eq=False)
class Diagnosis:
    """How well the model predicts each result from all the others, in the user's units.

    Attributes:
        verdict: What to make of that, in plain words. Unless `trusted`, it says "do not trust this yet", and why.
        trusted: Whether the model passes every check; with `metrics`, that of each one in the goal.
        metric: The one that the figures are of: the first in the objective.
        trials: The id of each result that was checked.
        observed: Its value.
        predicted: The same, by the other results.
        lower: The lower end of its interval, which allows for the noise.
        upper: The upper end.
        coverage: The share of the results that lie in their intervals. Like the next two, None before any result.
        explained: The share of the squared error of the plain average that the model does away with: R², or else 0.
        noise: The standard deviation of a typical result about its true mean.
        suspects: The ids of up to five trials whose results may be mistakes.
        findings: The verdict's sentences on what the model has found and allows for, such as drift.
        importance: Each input's share of the variation of the mean, the largest first.
        metrics: A diagnosis of each, if the bandit names them.
    """

    verdict: str
    trusted: bool
    metric: str
    trials: Ints = field(repr=False)
    observed: Floats = field(repr=False)
    predicted: Floats = field(repr=False)
    lower: Floats = field(repr=False)
    upper: Floats = field(repr=False)
    coverage: float | None = None
    explained: float | None = None
    noise: float | None = None
    suspects: list[int] = field(default_factory=list)
    importance: dict[str, float] = field(default_factory=dict)
    metrics: "dict[str, Diagnosis] | None" = field(repr=False, default=None)
    findings: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Advice:
    """Whether to go on. It is the model's estimate, which no theorem covers.

    Attributes:
        stop: Whether more trials are unlikely to find a choice that is better by over the tolerance.
        gain: By how much the recommended choice is expected to improve in so many more `trials`, in the units of the
            objective. It is never negative, and it is infinite while there are too few results to say.
        text: The advice as a sentence.
        trials: The number that was asked about.
        tolerance: The one given, or else the one chosen; None while there is nothing to choose it by.
        probability: The chance that another choice is better than the recommended one by over the tolerance.
    """

    stop: bool
    gain: float
    text: str
    trials: int
    tolerance: float | None
    probability: float


@dataclass(frozen=True)
class Outcome:
    """How `run` ended.

    Attributes:
        stopped: `"rounds"`, `"budget"`, `"tolerance"` or `"exhausted"`.
        reason: The same, as a sentence.
        rounds: The rounds played.
        certificate: The last one, if a tolerance was given.
    """

    stopped: Literal["rounds", "budget", "tolerance", "exhausted"]
    reason: str
    rounds: int
    certificate: Certificate | None
