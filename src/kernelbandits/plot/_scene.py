"""What the pictures show, as numbers: the results, and the posterior through the best point."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple, cast

import numpy as np

from kernelbandits import ArmsExhausted, Best, NoBest, Prediction
from kernelbandits._caching import cached_property
from kernelbandits._checks import hint, probability, shown
from kernelbandits._numeric import Bools, Floats, Ints, spaced
from kernelbandits.plot._branches import Branches
from kernelbandits.plot._scale import Scale
from kernelbandits.spaces import Arms, Value
from kernelbandits.spaces.columns import MISSING
from kernelbandits.study.bandit import Bandit
from kernelbandits.study.trial_arrays import TrialArrays

MAX_ARMS = 2000  # in a figure of a model that is indexed by arm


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
        received = study.received()
        order = np.argsort(received.times, kind="stable")
        self.ids = received.trial_ids[order]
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


class Estimate(NamedTuple):
    """The posterior mean at some places, and its band, which `band` names."""

    mean: Floats
    lower: Floats
    upper: Floats
    band: str


@dataclass(frozen=True)
class Cut:
    """The posterior at `places`, which has a column for each scale.

    Attributes:
        codes: Of the points at those places, with the context.
        objective: It is NaN where one of the scales' parameters is inactive. Where the band is open beyond a limit,
            the mean stops at that limit. With several objectives, it is of the first one's first metric.
        metrics: The same for each constrained metric that has results.
        is_ruled_out: Where a constraint is broken, by the inputs or by the means of those metrics.
        held: The other parameters.
        is_elsewhere: Whether the cut misses the scene's centre.
    """

    scales: list[Scale]
    places: Floats
    codes: Floats
    objective: Estimate
    metrics: dict[str, Estimate]
    is_ruled_out: Bools
    held: dict[str, Any]
    is_elsewhere: bool

    def estimate(self, metric: str | None) -> Estimate:
        """For None, the objective's."""
        return self.metrics[metric] if metric else self.objective

    def span(self, metric: str | None = None) -> float:
        """The range of a mean."""
        return float(np.ptp(np.ma.masked_invalid(self.estimate(metric).mean).compressed()))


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

    @cached_property
    def limited(self) -> list[str]:
        """The metrics in the outcome constraints, short of those that have no result yet."""
        told = self.trials.told
        return [name for name in self.trials.goal.constrained_metrics if not np.isnan(told[name].values).all()]

    @cached_property
    def context_codes(self) -> Floats:
        declared, values = self.setup.context, self.setup.checked_context(self.context)
        return np.array(declared.codes(values) if declared and values else (), dtype=float)

    def in_context(self, codes: Floats) -> Floats:
        """Rows of the parameters' codes, followed by those of this context."""
        return np.hstack([codes, np.tile(self.context_codes, (len(codes), 1))])

    def _indices(self, names: Sequence[str]) -> list[int]:
        return [self.space.inputs[name].start for name in names]

    @cached_property
    def _branches(self) -> Branches:
        tried = self.codes[:, : len(self.space.columns)]
        return Branches(self.space, self.centre, tried, lambda codes: self.setup.sign * self._predict(codes)[None].mean)

    def _predict(self, codes: Floats | None, metrics: Sequence[str] = ()) -> dict[str | None, Prediction]:
        """At these points, or at every arm: of the objective, under the key None, and of some metrics."""
        table = None
        if codes is not None:
            columns = zip(*map(self.space.values, codes.tolist()), strict=True)
            table = dict(zip(self.space.columns, map(list, columns), strict=True))
        first = self.setup.goal.primary_metric if len(self.setup.objective) > 1 else None
        predict = partial(self.bandit.predict, table, delta=self.delta, context=self.context)
        return {name: predict(metric=name or first) for name in (None, *metrics)}

    def _is_ruled_out(self, codes: Floats, predictions: Mapping[str | None, Prediction]) -> Bools:
        goal, points = self.trials.goal, self.in_context(codes)
        means = {name: predictions[name].mean for name in self.limited}
        is_out = ~goal.meets_constraints(points)
        for margin in goal.outcome_constraints:
            if means.keys() >= set(margin.metrics):
                is_out |= margin.value(goal.inputs(margin, points) | means) < 0
        return is_out

    def _estimate(self, at: Prediction, metric: str | None, rows: Ints, is_active: Bools) -> Estimate:
        mean, lower, upper = (np.where(is_active, each[rows], np.nan) for each in (at.mean, at.lower, at.upper))
        values, sides = self.trials.told[metric][:2] if metric else (self.rewards, self.sides)
        if sides.any() and not np.isnan(values).all():  # beyond a limit, the mean is an extrapolation
            low = np.where(np.isinf(lower), np.nanmin(values), -np.inf)
            mean = mean.clip(low, np.where(np.isinf(upper), np.nanmax(values), np.inf))
        band = f"{100 * (1 - self.delta):g}% {'guaranteed' if at.guaranteed else 'credible'} band"
        return Estimate(mean, lower, upper, band)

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
        nothing between the arms, so each place shows its arm of best mean, among those that are not ruled out if it
        has any.
        """
        space, indices = self.space, self._indices(names)
        if (anchor := self._branches.anchor(indices)) is None:
            problem = f"{names[0]} is active" if len(names) == 1 else f"{' and '.join(names)} are both active"
            raise ValueError(f"no point was found at which {problem}, so there is nothing to draw")
        scales = [Scale(space, n, anchor[i], self.codes[:, i], count) for n, i in zip(names, indices, strict=True)]
        if self.by_arm:
            assert space.rows is not None
            codes, predictions = space.rows, self._predict(None, self.limited)
            is_ruled_out, values = self._is_ruled_out(codes, predictions), codes[:, indices]
            order = np.lexsort([-self.setup.sign * predictions[None].mean, is_ruled_out])
            rows = order[np.unique(values[order], axis=0, return_index=True)[1]]
            rows = rows[
                np.isin(rows, rows[spaced(len(rows), MAX_ARMS)]) | (rows == (self.best.arm if self.best else -1))
            ]
        else:
            grids = np.meshgrid(*(scale.codes for scale in scales), indexing="ij")
            values, rows = np.column_stack([grid.ravel() for grid in grids]), np.arange(grids[0].size)
            codes = self._branches.moved(anchor, indices, values)
            self._follow_names(codes, names)
            predictions = self._predict(codes, self.limited)
            is_ruled_out = self._is_ruled_out(codes, predictions)
        places = np.column_stack([scale.place(column) for scale, column in zip(scales, values.T, strict=True)])
        rows = rows[~np.isnan(places[rows]).any(axis=1)]
        is_active = (codes[rows][:, indices] != MISSING).all(axis=1)
        return Cut(
            scales=scales,
            places=places[rows],
            codes=self.in_context(codes[rows]),
            objective=self._estimate(predictions[None], None, rows, is_active),
            metrics={name: self._estimate(predictions[name], name, rows, is_active) for name in self.limited},
            is_ruled_out=is_ruled_out[rows] & is_active,
            held={n: v for n, v in space.params(anchor.tolist()).items() if n in self.parameters and n not in names},
            is_elsewhere=anchor is not self.centre,
        )
