"""Weights of which only each one's mean and variance are kept, since there are too many for a covariance matrix.

They are those of a long vector's minor directions, of ids, and of many arms. After each result the posterior is
projected back on independent weights, which is assumed density filtering, as in TrueSkill (Herbrich et al. 2007).
"""

import copy
from collections.abc import Iterator
from typing import NamedTuple, Self

import numpy as np

from kernelbandits._numeric import Floats, Ints
from kernelbandits.gp.kernels.contextual import NO_ID
from kernelbandits.gp.posterior.basis import FEW_ARMS, LINEAR, Actions, Basis, Contexts
from kernelbandits.spaces.points import NO_ARM

MAX_OWN = 2**22  # weights in one table for all the arms: 64 MB

_Action = tuple[Floats, Floats, int]  # one row of the `features`, the `own` variances and the `arms` of `Actions`


class Contribution(NamedTuple):
    """What some weights add to f at n points, which are in one context or each in its own.

    Attributes:
        shared: The variance of the total weight on each action feature, with a row for each context.
        own: The variance that is due to each point's arm.
    """

    mean: Floats
    shared: Floats
    own: Floats

    def variance(self, actions: Actions) -> Floats:
        return self.own + np.vecdot(actions.features**2, self.shared)  # type: ignore[no-any-return]


class Touched(NamedTuple):
    """The `rows` of a `table` that bear on a point, each weight's covariance with f there, and their sum's moments."""

    table: Floats
    rows: Ints | slice
    covariances: Floats
    mean: float
    variance: float

    def observe(self, surprise: float, total: float) -> None:
        """Condition on a result that lay `surprise` above its forecast, whose variance was `total`."""
        gains = self.covariances / total
        self.table[0, self.rows] += gains * surprise
        self.table[1, self.rows] -= gains * self.covariances


class ByArm(NamedTuple):
    """Some weights, as each arm's weight on some context features: its `own`, plus its `loadings` on those `shared`.

    Both tables stack means on variances, and have a column for each context feature.
    """

    loadings: Floats
    shared: Floats
    own: Floats

    @property
    def mean(self) -> Floats:
        return self.loadings @ self.shared[0] + self.own[0]  # type: ignore[no-any-return]

    def variance(self, arms: int | slice = slice(None)) -> Floats:
        return abs(self.loadings[arms] ** 2 @ self.shared[1] + self.own[1, arms])  # type: ignore[no-any-return]

    def errors(self, count: int, rng: np.random.Generator) -> Floats:
        """Joint draws less the mean, of shape (arms, count, context features)."""
        shared, own = (
            np.sqrt(abs(table[1, :, None])) * rng.standard_normal((table.shape[1], count, table.shape[2]))
            for table in (self.shared, self.own)
        )
        return np.tensordot(self.loadings, shared, 1) + own


class _Weights:
    """Those of the products of one part's action features, and of the arms, with some features of the context.

    A *table* stacks means on variances. It has a row for each action feature and then for each arm, and a column for
    each context feature. Arms that have no rows keep their prior.
    """

    def __init__(self, basis: Basis, part: int, shared: Floats, own: Floats, has_arms: bool) -> None:
        """`shared` are the prior's variances. `own` is a factor for each column on an arm's own variance."""
        self.part = part
        self.features = slice(*np.searchsorted(basis.action_parts, [part, part + 1]).tolist())
        self._first_arm = len(shared)
        self._own = own
        self._has_arms = has_arms and bool(own.any())
        of_arms = [np.outer(basis.own_of_arms[:, part], own)] if self._has_arms else []
        variances = np.vstack([shared, *of_arms])
        self.prior = np.array([np.zeros_like(variances), variances])

    def _by_arm(self, table: Floats, arms: Actions) -> ByArm:
        own = table[:, self._first_arm :]
        if not self._has_arms:
            variances = np.outer(arms.own[:, self.part], np.broadcast_to(self._own, table.shape[2]))
            own = np.array([np.zeros_like(variances), variances])
        return ByArm(arms.features[:, self.features], table[:, : self._first_arm], own)

    def _aged(self, table: Floats, decay: float) -> Floats:
        if not decay or table is self.prior:
            return table
        return self.prior + (table - self.prior) * np.exp([-decay, -2 * decay])[:, None, None]  # type: ignore[no-any-return]

    def _read(self, table: Floats, actions: Actions, values: Floats) -> Contribution:
        """Given a row of the context's `values` for each point, or one for all."""
        powers = np.array([values, values**2])
        means, variances = powers @ table[:, : self._first_arm].transpose(0, 2, 1)
        mean = np.vecdot(actions.features[:, self.features], means)
        own = actions.own[:, self.part] * (powers[1] @ self._own)
        if self._has_arms:
            rows = self._first_arm + actions.arms
            if len(values) == 1 and len(rows) >= table.shape[1] // 4:  # so that copying their rows would take longer
                of_arms = (table @ powers.transpose(0, 2, 1))[:, rows, 0]
            else:
                of_arms = (table[:, rows] * powers).sum(axis=2)
            is_listed = actions.arms != NO_ARM
            mean += of_arms[0] * is_listed
            own = np.where(is_listed, of_arms[1], own)
        return Contribution(mean, variances, own)

    def _moments(self, table: Floats, action: _Action, values: Floats) -> Touched:
        features, own, arm = action
        loadings = features[self.features]
        rows: Ints | slice = slice(self._first_arm)
        unlearned = 0.0
        if self._has_arms and arm != NO_ARM:
            rows, loadings = np.append(np.arange(self._first_arm), self._first_arm + arm), np.append(loadings, 1.0)
        else:
            unlearned = own.item(self.part) * float(values**2 @ self._own)
        design = loadings[:, None] * values
        touched = table[:, rows]
        covariances = touched[1] * design
        variance = float(np.vdot(covariances, design)) + unlearned
        return Touched(table, rows, covariances, float(np.vdot(touched[0], design)), variance)


class _OfFeatures(_Weights):
    """On some `columns` of the context features; or with None, on the `linear_residual`."""

    def __init__(self, basis: Basis, part: int, columns: Ints | None) -> None:
        rows = basis.action_parts == part
        if columns is None:
            own = np.ones(len(basis.kernel.context.scales))
            shared = np.ones((np.count_nonzero(rows), len(own)))
        else:
            own = (columns >= basis.own_dense).astype(float)
            shared = basis.is_independent[rows][:, columns].astype(float)
        super().__init__(basis, part, shared, own, has_arms=0 < basis.arm_count * len(own) <= MAX_OWN)
        self._columns = columns
        self._table = self.prior
        self._is_shared = True  # with a copy, so that it must not be written to

    def copy(self) -> Self:
        self._is_shared = True
        return copy.copy(self)

    def age(self, decay: float) -> None:
        self._table = self._aged(self._table, decay)

    def read(self, actions: Actions, contexts: Contexts) -> Contribution | None:
        values = self._values(contexts)
        return None if values is None else self._read(self._table, actions, values)

    def touched(self, action: _Action, contexts: Contexts, row: int) -> Touched | None:
        if (values := self._values(contexts, row)) is None:
            return None
        return self._moments(self._own_table(), action, values)

    def observe_together(self, actions: Actions, contexts: Contexts, surprises: Floats, totals: Floats) -> None:
        if (values := self._values(contexts)) is None:
            return
        table, loadings = self._own_table(), actions.features[:, self.features]
        terms = np.array([values * surprises[:, None], values**2]) / totals[:, None]
        sums = np.zeros_like(table)
        sums[:, : self._first_arm] = np.array([loadings.T, loadings.T**2]) @ terms
        if self._has_arms:
            is_listed = actions.arms != NO_ARM
            np.add.at(sums.swapaxes(0, 1), self._first_arm + actions.arms[is_listed], terms.swapaxes(0, 1)[is_listed])
        table[0] += table[1] * sums[0]
        table[1] -= table[1] ** 2 * sums[1]

    def by_arm(self, arms: Actions) -> tuple[Ints | None, ByArm]:
        return self._columns, self._by_arm(self._table, arms)

    def _own_table(self) -> Floats:
        if self._is_shared:
            self._table, self._is_shared = self._table.copy(), False
        return self._table

    def _values(self, contexts: Contexts, row: int | slice = slice(None)) -> Floats | None:
        if self._columns is None:
            return None if contexts.linear_residual is None else contexts.linear_residual[row]
        return contexts.features[row, self._columns]


class _OfIds(_Weights):
    """On the values of one of the context's ids. Each value that has a result has a table, of one column."""

    def __init__(self, basis: Basis, place: int) -> None:
        variance = basis.kernel.context.id_variances[place : place + 1]
        shared = np.outer(np.ones(np.count_nonzero(basis.action_parts == LINEAR)), variance)
        super().__init__(basis, LINEAR, shared, variance, has_arms=0 < basis.arm_count <= FEW_ARMS)
        self._place = place
        self._decay = 0.0  # so far; a table is aged only when it is read
        self._tables: dict[float, tuple[Floats, float]] = {}  # each with the decay at that time; never written to

    def copy(self) -> Self:
        other = copy.copy(self)
        other._tables = self._tables.copy()
        return other

    def age(self, decay: float) -> None:
        self._decay += decay

    def by_arm(self, arms: Actions) -> tuple[list[float], ByArm]:
        ids = sorted(self._tables)
        return ids, self._by_arm(np.concatenate([*map(self._table, ids), self.prior], axis=2), arms)

    def _table(self, id: float) -> Floats:
        table, decay = self._tables.get(id, (self.prior, 0.0))
        return self._aged(table, self._decay - decay)

    def read(self, actions: Actions, contexts: Contexts) -> Contribution | None:
        if len(contexts.ids) == 1:
            id = contexts.ids.item(0, self._place)
            return None if id == NO_ID else self._read(self._table(id), actions, np.ones((1, 1)))
        ids, places = np.unique(contexts.ids[:, self._place], return_inverse=True)
        tables = np.concatenate(list(map(self._table, ids.tolist())), axis=2)
        tables *= ids != NO_ID
        means, variances = tables[:, : self._first_arm, places].transpose(0, 2, 1)
        mean = np.vecdot(actions.features[:, self.features], means)
        own = actions.own[:, LINEAR] * self._own * (ids != NO_ID)[places]
        if self._has_arms:
            of_arms, is_listed = tables[:, self._first_arm + actions.arms, places], actions.arms != NO_ARM
            mean += of_arms[0] * is_listed
            own = np.where(is_listed, of_arms[1], own)
        return Contribution(mean, variances, own)

    def touched(self, action: _Action, contexts: Contexts, row: int) -> Touched | None:
        if (id := contexts.ids.item(row, self._place)) == NO_ID:
            return None
        table = self._table(id).copy()
        self._tables[id] = table, self._decay
        return self._moments(table, action, np.ones(1))

    def observe_together(self, actions: Actions, contexts: Contexts, surprises: Floats, totals: Floats) -> None:
        for row, action in enumerate(zip(actions.features, actions.own, actions.arms.tolist(), strict=True)):
            if touched := self.touched(action, contexts, row):
                touched.observe(surprises.item(row), totals.item(row))


class Independent:
    """All such weights of one basis."""

    def __init__(self, basis: Basis) -> None:
        self._sets: list[_OfFeatures | _OfIds] = [_OfFeatures(basis, LINEAR, None)]
        is_needed = basis.is_independent.any(axis=0) | (np.arange(len(basis.context_parts)) >= basis.own_dense)
        for part in range(3):
            if len(columns := np.flatnonzero(is_needed & (basis.context_parts == part))):
                self._sets.append(_OfFeatures(basis, part, columns))
        self._sets += [_OfIds(basis, place) for place in range(len(basis.kernel.context.id_variances))]

    def copy(self) -> "Independent":
        other = copy.copy(self)
        other._sets = [each.copy() for each in self._sets]
        return other

    def aged(self, decay: float) -> "Independent":
        other = self.copy()
        for each in other._sets:
            each.age(decay)
        return other

    def of_features(self, arms: Actions) -> list[tuple[Ints | None, ByArm]]:
        """For every arm. Each set comes with its context features, or with None if it is on the `linear_residual`."""
        return [each.by_arm(arms) for each in self._sets if isinstance(each, _OfFeatures)]

    def of_ids(self, arms: Actions) -> Iterator[tuple[list[float], ByArm]]:
        """For every arm. Each id's set comes with the values that have results, and has a last column for any other."""
        return (each.by_arm(arms) for each in self._sets if isinstance(each, _OfIds))

    def contribution(self, actions: Actions, contexts: Contexts) -> Contribution | None:
        """That of them all; None if none bears on these points."""
        total = None
        for each in self._sets:
            if part := each.read(actions, contexts):
                if total is None:
                    total = Contribution(part.mean, np.zeros((len(part.shared), actions.features.shape[1])), part.own)
                else:
                    total = Contribution(total.mean + part.mean, total.shared, total.own + part.own)
                total.shared[:, each.features] += part.shared
        return total

    def touched(self, actions: Actions, contexts: Contexts, row: int) -> list[Touched]:
        """The weights that bear on one of some points, ready to be updated."""
        action = actions.features[row], actions.own[row], actions.arms.item(row)
        place = row if len(contexts.smooth_residual) > 1 else 0
        return [found for each in self._sets if (found := each.touched(action, contexts, place))]

    def observe_together(self, actions: Actions, contexts: Contexts, targets: Floats, noises: Floats) -> None:
        """Condition on several results for the sum of these weights, as if each came first.

        That is right to first order in the share of their variances that is due to these weights.
        """
        if before := self.contribution(actions, contexts):
            surprises, totals = targets - before.mean, noises + before.variance(actions)
            for each in self._sets:
                each.observe_together(actions, contexts, surprises, totals)
