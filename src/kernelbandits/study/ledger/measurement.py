"""A trial's result. Inside, it is always a vector with an entry for each metric; one unnamed reward has one entry."""

from typing import NamedTuple, TypeAlias, TypeVar

from kernelbandits._censored import Reading, from_json, to_json

T = TypeVar("T")

Label: TypeAlias = str | int | float
"""A block's name, or what a note says."""

Measure: TypeAlias = tuple[Reading, int, float | None]
"""The mean of n pulls, n, and the standard error if that was measured."""

Measures: TypeAlias = tuple[Measure | None, ...]
"""One for each metric, in the order declared; None for a metric that has no value."""

ByMetric: TypeAlias = T | dict[str, T]
"""As users and stored events have it: one value or, if the study names its metrics, a mapping."""


class Measurement(NamedTuple):
    """A result as users give it and read it. `names` below are those of the metrics, or empty if they have none."""

    reward: ByMetric[Reading]
    n: ByMetric[int] = 1
    sem: ByMetric[float] | None = None
    block: Label | None = None

    @classmethod
    def of(cls, names: tuple[str, ...], measures: Measures, block: Label | None = None) -> "Measurement":
        """A count that all the metrics share is one number."""
        if not names:
            assert measures[0]
            return cls(*measures[0], block)
        given = {name: measure for name, measure in zip(names, measures, strict=True) if measure}
        counts = {name: n for name, (_, n, _) in given.items()}
        first, *others = set(counts.values())
        errors = {name: sem for name, (_, _, sem) in given.items() if sem is not None}
        return cls(
            {name: value for name, (value, _, _) in given.items()}, counts if others else first, errors or None, block
        )

    def __str__(self) -> str:
        details = [
            f"{name}={value!r}"
            for name, plain in self._field_defaults.items()
            if (value := getattr(self, name)) != plain
        ]
        reward = to_json(self.reward)
        return f"{reward} ({', '.join(details)})" if details else str(reward)


def measures_of(
    names: tuple[str, ...], reward: ByMetric[Reading], n: ByMetric[int] = 1, sem: ByMetric[float] | None = None
) -> Measures:
    """The inverse of `Measurement.of`, for a reward as it is stored."""
    if not isinstance(reward, dict):
        assert not names
        return ((float(reward) if isinstance(reward, int | float) else from_json(reward), n, sem),)  # type: ignore[return-value]
    if unknown := reward.keys() - set(names):
        raise KeyError(min(unknown))
    counts = n if isinstance(n, dict) else dict.fromkeys(reward, n)
    errors = sem if isinstance(sem, dict) else {}
    return tuple(
        (from_json(reward[name]), counts.get(name, 1), errors.get(name)) if name in reward else None for name in names
    )


def overlaid(earlier: Measures, later: Measures) -> Measures:
    """The later result, with the metrics that only the earlier has."""
    return tuple(new or old for old, new in zip(earlier, later, strict=True))
