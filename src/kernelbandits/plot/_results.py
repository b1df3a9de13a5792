"""Results as dots: which of them are drawn, where, and in what shape."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from kernelbandits._caching import cached_property
from kernelbandits._numeric import Bools, Floats, Ints, spaced
from kernelbandits.plot._chart import FAINT, RESULT, WARNING, Dots, Symbol
from kernelbandits.plot._scene import Record

MAX_DOTS = 2000
FEW_DOTS = 200  # more are drawn smaller and fainter
NEWEST, EXTREMES = 50, 20  # results that thinning keeps: the latest, and so many of the highest and of the lowest
FAR = 3.0  # spans of what matters in a figure; a result that lies further off would shrink the rest to a dot
LIGHT = 0.05  # of the pulls behind a typical result; one with fewer is too noisy to set the scale
SMALLEST, LARGEST = 2.5, 10.0  # points, across dots whose areas are in proportion to their pulls

BREAKS, OFF_SCALE, OTHER_CONTEXT = "breaks a constraint", "off the scale", "in another context"


@dataclass(frozen=True)
class Results:
    """Of the objective or of one metric, in order of time. All its arrays have an entry for each.

    Attributes:
        ids: Of their trials.
        values: As told.
        heights: Where they are drawn, which differs for those that are off the scale.
        is_extreme: Whether it is such as a huge penalty, which no mean should include.
        sides: 1 for a result that is known only to be at least its value, −1 for at most, and otherwise 0.
        breaks: Whether its trial breaks a constraint.
        metric: None for the objective.
        sign: 1 if more is better, and otherwise −1.
        most: How many a figure draws.
        suspects: The ids of trials that are drawn in any case.
    """

    name: str
    ids: Ints
    values: Floats
    heights: Floats
    is_extreme: Bools
    sides: Ints
    pulls: Floats
    breaks: Bools
    metric: str | None = None
    sign: float = 1.0
    most: int = MAX_DOTS
    suspects: Sequence[int] = ()

    @classmethod
    def of(cls, record: Record) -> "Results":
        """Those of the objective."""
        return cls(
            name=record.label,
            ids=record.ids,
            values=record.as_told,
            heights=without_light_outliers(record.rewards, record.pulls_behind),
            is_extreme=record.off_scale,
            sides=record.sides,
            pulls=record.pulls_behind,
            breaks=record.trials.breaks_any[record.ids],
            sign=record.setup.sign,
        )

    @classmethod
    def of_metric(cls, record: Record, metric: str) -> "Results":
        """One that has results."""
        trials, told = record.trials, record.trials.told[metric]
        ids = np.flatnonzero(~np.isnan(told.values))
        ids = ids[np.argsort(trials.times[ids], kind="stable")]
        values, pulls = told.values[ids], told.pulls[ids].astype(float)
        near = within_reach(values, np.quantile(values, [0.1, 0.9], method="nearest"))
        return cls(
            name=metric,
            ids=ids,
            values=values,
            heights=without_light_outliers(near, pulls),
            is_extreme=near != values,
            sides=told.sides[ids],
            pulls=pulls,
            breaks=trials.breaks_any[ids],
            metric=metric,
            sign=trials.goal.signs[metric],
        )

    def thinned(self, among: Ints | None = None) -> tuple[Ints, str]:
        """The places of those to draw, and their name in a legend.

        Of too many, these are the newest, the highest, the lowest, the suspects, and others evenly spaced.
        """
        among = np.arange(len(self.ids)) if among is None else among
        if len(among) <= self.most:
            return among, "results"
        ranked = self._ranked[np.isin(self._ranked, among)]
        allowed = ranked[~self.breaks[ranked]]
        suspects = among[np.isin(self.ids[among], self.suspects)]
        kept = np.unique(np.r_[among[-NEWEST:], ranked[:EXTREMES], ranked[-EXTREMES:], allowed[-EXTREMES:], suspects])
        others = np.setdiff1d(among, kept)
        chosen = np.union1d(kept, others[spaced(len(others), self.most - len(kept))])
        return chosen, f"{len(chosen):,} of {len(among):,} results"

    @cached_property
    def _ranked(self) -> Ints:
        """The worst first."""
        return np.argsort(self.sign * self.values, kind="stable")

    def dots(self, chosen: Ints, label: str, x: Floats, is_faint: Bools | None = None) -> list[Dots]:
        """These results at these places across, in a shape for each kind. Some may be of another context."""
        y, sides, breaks = self.heights[chosen], self.sides[chosen], self.breaks[chosen]
        beyond = np.sign(self.values[chosen] - y)
        plain = self.plain(chosen, label, x, y)
        is_plain = (beyond == 0) & (sides == 0) & ~breaks
        is_faint = np.zeros(len(chosen), dtype=bool) if is_faint is None else is_faint
        is_known = sides * beyond >= 0  # a result that is only known to beat a huge penalty may lie anywhere
        off = replace(plain, label=OFF_SCALE, colour=WARNING, size=5.0, opacity=1.0)
        return [
            *some(replace(plain, label=OTHER_CONTEXT, colour=FAINT), is_plain & is_faint),
            *some(plain, is_plain & ~is_faint),
            *bounds(plain, sides * (beyond == 0), ("^", "v")),
            *some(replace(off, symbol="v"), is_known & (beyond < 0)),
            *some(replace(off, symbol="^"), is_known & (beyond > 0)),
            *some(crosses(plain), is_known & breaks),
        ]

    def plain(self, chosen: Ints, label: str, x: Floats, y: Floats) -> Dots:
        """All as round dots: the more, the fainter. Where their pulls differ, so do their areas."""
        is_few = len(chosen) <= FEW_DOTS
        size: float | Floats = 4.5 if is_few else 3.0
        if self.is_weighted:
            size = np.clip(
                LARGEST * np.sqrt(self.pulls[chosen] / self.pulls.max()) / (1 if is_few else 1.5), SMALLEST, None
            )
        return Dots(label, x, y, colour=RESULT, size=size, opacity=0.6 if is_few else 0.35, trials=self.ids[chosen])

    @cached_property
    def is_weighted(self) -> bool:
        return bool(len(self.pulls) and np.ptp(self.pulls))


def some(dots: Dots, mask: Bools) -> list[Dots]:
    """Nothing if there are none."""
    assert dots.trials is not None
    size = dots.size[mask] if isinstance(dots.size, np.ndarray) else dots.size
    return [replace(dots, x=dots.x[mask], y=dots.y[mask], size=size, trials=dots.trials[mask])] if mask.any() else []


def bounds(dots: Dots, sides: Ints, symbols: tuple[Symbol, Symbol]) -> list[Dots]:
    """Those that are bounds, as hollow triangles that point to their open sides."""
    return [
        mark
        for side, symbol, label in zip((1, -1), symbols, ("at least this", "at most this"), strict=True)
        for mark in some(replace(dots, label=label, symbol=symbol, size=6.0, is_hollow=True), sides == side)
    ]


def crosses(dots: Dots) -> Dots:
    return replace(dots, label=BREAKS, symbol="x", colour=WARNING, size=dots.size + 2, opacity=dots.opacity + 0.25)


def within_reach(values: Floats, matters: Floats) -> Floats:
    """The values, with those that lie far from all that `matters` moved in to the edge of the figure."""
    low, high = matters.min(), matters.max()
    return values.clip(low - FAR * (high - low), high + FAR * (high - low)) if high > low else values


def without_light_outliers(values: Floats, pulls: Floats) -> Floats:
    """Two sales to three visitors must not flatten the days that had thousands."""
    if not len(values) or not np.ptp(pulls):
        return values
    heavy = values[pulls >= LIGHT * np.average(pulls, weights=pulls)]
    spread = np.ptp(heavy) / 2
    return values.clip(heavy.min() - spread, heavy.max() + spread) if spread else values
