"""What the pictures show, as numbers: the results, and the posterior through the best point."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, cast

import numpy as np

from kernelbandits import ArmsExhausted, Best, NoBest, Prediction
from kernelbandits._checks import hint, probability, shown
from kernelbandits._numeric import Floats, Ints
from kernelbandits.plot._branches import Branches
from kernelbandits.plot._scale import Scale
from kernelbandits.spaces import Arms, Value
from kernelbandits.spaces.columns import MISSING
from kernelbandits.study.bandit import Bandit
from kernelbandits.study.trial_arrays import TrialArrays

MAX_DOTS = 2000
RECENT = 200  # the results drawn beside a posterior that drifts


class Record:
    """The results in order of time. Those `off_scale` are huge penalties, and `rewards` holds where to draw them.

    `sides` has 1 for a result that is known only to be at least its reward, −1 for at most, and otherwise 0.
    """

    def __init__(self, bandit: Bandit) -> None:
        if not isinstance(bandit, Bandit):
            raise TypeError(f"bandit must be a Bandit, got {shown.repr(bandit)}")
        study = bandit.overview()
        self.setup = study.setup
        self.space = study.space
        self.timed = study.timed
        self.drifts = study.setup.forgets or study.drifts
        self.label = study.setup.goal.objectives[0].text
        self.trials = TrialArrays.of(study)
        self.failures = self.trials.times[self.trials.is_failed]
        received = study.received()
        order = np.argsort(received.times, kind="stable")
        self.times = received.times[order]
        self.codes = received.codes[order]
        self.pulls_behind = received.pulls[order]
        self.rewards = received.compressed[order]
        self.as_told = received.rewards[order]
        self.sides = received.sides[order]
        self.off_scale = self.rewards != self.as_told

    def typical_context(self) -> dict[str, Value] | None:
        """Each input's median or commonest value among the results; before any, the middle of its range."""
        declared = self.setup.context
        if declared is None:
            return None
        if not len(self.codes):
            return declared.params(declared.from_unit(np.full((1, len(declared.columns)), 0.5))[0].tolist())
        seen = self.codes[:, len(self.space.columns) :].T
        return declared.params(map(_typical, seen, declared.is_category))


def _typical(codes: Floats, is_category: bool) -> float:
    """It is missing only if all are."""
    known = codes[codes != MISSING]
    if not len(known):
        return MISSING
    if is_category:
        distinct, counts = np.unique(known, return_counts=True)
        return float(distinct[counts.argmax()])
    return float(np.sort(known)[len(known) // 2])


def thinned(indices: Ints) -> tuple[Ints, str]:
    """Evenly spaced ones among too many, and their name in a legend."""
    if len(indices) <= MAX_DOTS:
        return indices, "results"
    kept = indices[np.linspace(0, len(indices) - 1, MAX_DOTS).round().astype(np.intp)]
    return kept, f"{MAX_DOTS:,} of {len(indices):,} results"


@dataclass(frozen=True)
class Cut:
    """The posterior at `places`, which has a column for each scale. `band` names the interval.

    It is NaN where one of the scales' parameters is inactive. `held` has the other parameters, and the cut
    `is_elsewhere` if it misses the scene's centre. Where the band is open beyond a limit, the mean stops at that limit.
    """

    scales: list[Scale]
    places: Floats
    mean: Floats
    lower: Floats
    upper: Floats
    band: str
    held: dict[str, Any]
    is_elsewhere: bool


class Scene(Record):
    """A bandit in one context. `centre` holds the codes of the best point, or of a middling one if there is none."""

    def __init__(self, bandit: Bandit, context: Mapping[str, Any] | None, delta: float) -> None:
        super().__init__(bandit)
        self.bandit = bandit
        self.delta = probability("delta", delta)
        space, setup = self.space, self.setup
        values = setup.checked_context(self.typical_context() if context is None else context)
        self.context = setup.context.params(setup.context.codes(values)) if setup.context and values else None
        self.parameters = [name for name in space.inputs if name not in space.vectors]  # those that have an axis
        self.by_arm = setup.indexed_by_arm
        self.best: Best | None
        self.why_no_best: str | None = None
        try:
            has_one = len(self.codes) and len(setup.objective) <= 1
            self.best = bandit.best(delta=delta, context=self.context) if has_one else None
        except ArmsExhausted:
            self.best = None
        except NoBest as error:
            self.best, self.why_no_best = None, str(error)
        if self.best:
            self.centre = np.array(space.codes(space.ordered(self.best.params, "best")))
        elif isinstance(space, Arms):
            self.centre = space.rows[len(space) // 2]
        else:
            self.centre = space.from_unit(np.full((1, len(space.columns)), 0.5))[0]

    def names(self, parameters: str | Sequence[str] | None) -> list[str]:
        known = self.parameters
        if not isinstance(parameters, str | Sequence | None):
            raise TypeError(f"parameters must be a name or a list of names, got {shown.repr(parameters)}")
        every = [name for name in known if self.can_draw([name])]
        names = every if parameters is None else [parameters] if isinstance(parameters, str) else list(parameters)
        for name in names if known or parameters is not None else self.space.vectors:
            if isinstance(name, str) and name in self.space.vectors:
                raise ValueError(f"{name} is a vector, which has no axis; draw a column that names the arms instead")
            if name not in known:
                raise ValueError(f"parameters has the unknown name {shown.repr(name)}; {hint(name, known)}")
        if not names or len(set(names)) < len(names):
            raise ValueError(f"parameters must hold one name or more, none of them twice, got {shown.repr(names)}")
        return names

    def can_draw(self, names: Sequence[str]) -> bool:
        """Whether these parameters are ever active together."""
        return self._branches.anchor(self._indices(names)) is not None

    def pulls(self, names: Sequence[str] = ()) -> tuple[Ints, str]:
        """The results to draw beside the posterior over these parameters, and their name in a legend."""
        active = np.flatnonzero((self.codes[:, self._indices(names)] != MISSING).all(axis=1))
        if self.drifts and len(active) > RECENT:
            return active[-RECENT:], f"latest {RECENT} results"
        return thinned(active)

    def _indices(self, names: Sequence[str]) -> list[int]:
        return [self.space.inputs[name].start for name in names]

    @cached_property
    def _branches(self) -> Branches:
        tried = self.codes[:, : len(self.space.columns)]
        return Branches(self.space, self.centre, tried, lambda codes: self.setup.sign * self._predict(codes).mean)

    def _predict(self, codes: Floats) -> Prediction:
        columns = zip(*map(self.space.values, codes.tolist()), strict=True)
        table = dict(zip(self.space.columns, map(list, columns), strict=True))
        return self.bandit.predict(table, delta=self.delta, context=self.context)

    def _follow_names(self, codes: Floats, names: Sequence[str]) -> None:
        """Give each point the vectors of the arm that it names, since a name with another's vector means nothing."""
        space = self.space
        for name in names if isinstance(space, Arms) and space.vectors else ():
            for point in codes:
                named = {name: space.columns[name].value(point.item(space.inputs[name].start))}
                for each, value in cast(Arms, space).descriptors.implied(named).items():
                    if each in space.vectors:
                        point[space.vectors[each]] = value

    def cut(self, names: Sequence[str], count: int) -> Cut:
        """The posterior over a grid of these parameters, with the others held at the centre.

        If they are inactive there, the others are held at the best point that has them. A model indexed by arm knows
        nothing between the arms, so each place shows its arm of best mean.
        """
        space, indices = self.space, self._indices(names)
        if (anchor := self._branches.anchor(indices)) is None:
            problem = f"{names[0]} is active" if len(names) == 1 else f"{' and '.join(names)} are both active"
            raise ValueError(f"no point was found at which {problem}, so there is nothing to draw")
        scales = [Scale(space, n, anchor[i], self.codes[:, i], count) for n, i in zip(names, indices, strict=True)]
        if self.by_arm:
            assert space.rows is not None
            at = self.bandit.predict(delta=self.delta, context=self.context)
            order = np.argsort(-self.setup.sign * at.mean, kind="stable")
            kept = order[np.unique(space.rows[order][:, indices], axis=0, return_index=True)[1]]
            kept = kept[np.isin(kept, thinned(kept)[0]) | (kept == (self.best.arm if self.best else -1))]
            codes = space.rows[kept]
            values = codes[:, indices]
        else:
            grids = np.meshgrid(*(scale.codes for scale in scales), indexing="ij")
            values, kept = np.column_stack([grid.ravel() for grid in grids]), np.arange(grids[0].size)
            codes = self._branches.moved(anchor, indices, values)
            self._follow_names(codes, names)
            at = self._predict(codes)
        places = np.column_stack([scale.place(column) for scale, column in zip(scales, values.T, strict=True)])
        visible, is_active = ~np.isnan(places).any(axis=1), (codes[:, indices] != MISSING).all(axis=1)
        mean, lower, upper = (
            np.where(is_active, each[kept], np.nan)[visible] for each in (at.mean, at.lower, at.upper)
        )
        if self.sides.any():  # beyond a limit, the mean is an extrapolation
            low = np.where(np.isinf(lower), self.rewards.min(), -np.inf)
            mean = mean.clip(low, np.where(np.isinf(upper), self.rewards.max(), np.inf))
        band = f"{100 * (1 - self.delta):g}% {'guaranteed' if at.guaranteed else 'credible'} band"
        held = {n: v for n, v in space.params(anchor.tolist()).items() if n in self.parameters and n not in names}
        return Cut(scales, places[visible], mean, lower, upper, band, held, anchor is not self.centre)
