"""The condition under which a parameter appears, as far as the trials so far show it."""

import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from kernelbandits._numeric import Bools, Floats
from kernelbandits.optuna._dimensions import Dimension
from kernelbandits.spaces import Choice, Integer

MAX_LISTED = 1000  # values in one rule, whose text must fit into an expression


@dataclass(frozen=True)
class Rule:
    """The `parent` has one of these `codes`; or if there are none, it lies between `low` and `high`.

    No trial has had a value in the `gaps` around those two.
    """

    parent: Dimension
    codes: tuple[int, ...] = ()
    low: float = -math.inf
    high: float = math.inf
    gaps: tuple[tuple[float, float], ...] = field(default=(), compare=False)

    def holds(self, codes: Floats | float) -> Any:
        """At these codes of the parent, which are NaN where it is absent."""
        return np.isin(codes, self.codes) if self.codes else (self.low <= codes) & (codes <= self.high)

    def is_borne_out(self, code: float, is_present: bool) -> bool:
        """Whether one more trial leaves it as it is. One in a gap moves its threshold nearer to the true one."""
        return self.holds(code) == is_present and not any(start < code < stop for start, stop in self.gaps)

    @property
    def text(self) -> str:
        name = f"`{self.parent.key}`"
        if self.codes:
            return f"{name} in {list(self.codes)}"
        ends = [(">=", self.low), ("<=", self.high)]
        return " and ".join(f"{name} {sign} {end!r}" for sign, end in ends if math.isfinite(end))

    @property
    def doubt(self) -> int:
        """A rank among rules that fit the trials equally well; the lowest wins.

        Categories come first, then thresholds on integers, then those on reals. Two ends are less usual than one.
        """
        if self.codes:
            return 0
        return 3 - 2 * isinstance(self.parent.parameter, Integer) + math.isfinite(self.high - self.low)


def is_quotable(name: str) -> bool:
    """Whether an expression can name it."""
    return bool(name) and "`" not in name


def rule_on(parent: Dimension, codes: Floats, is_present: Bools) -> Rule | None:
    """One that holds in just the trials in which a parameter is present, given the parent's codes in all of them.

    The parent is in those trials and in some more, so rules cannot run in a circle. A category that no trial has had
    is taken to lack the parameter, and a threshold lies half way between the nearest values.
    """
    inside, outside = codes[is_present], codes[~is_present & ~np.isnan(codes)]
    if not len(outside) or np.isnan(inside).any() or not is_quotable(parent.key):
        return None
    if isinstance(parent.parameter, Choice):
        rule = Rule(parent, tuple(map(int, np.unique(inside)[:MAX_LISTED])))
    else:
        least, most = inside.min(), inside.max()
        below, above = outside[outside < least].max(initial=-math.inf), outside[outside > most].min(initial=math.inf)
        gaps = tuple(gap for gap in ((below, least), (most, above)) if np.isfinite(gap).all())
        rule = Rule(parent, low=float(below / 2 + least / 2), high=float(most / 2 + above / 2), gaps=gaps)
        if math.isfinite(rule.high - rule.low) and not isinstance(parent.parameter, Integer):
            return None  # any one trial would fit a range of its own
    return rule if (rule.holds(codes) == is_present).all() else None
