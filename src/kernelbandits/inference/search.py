"""Maximising a score where not every point can be scored: multi-start local search, all starts in one batch."""

from collections.abc import Callable
from typing import Any

import numpy as np

from kernelbandits._numeric import Bools, Floats
from kernelbandits.inference.candidates import Candidates
from kernelbandits.inference.offers import ArmsExhausted
from kernelbandits.spaces import Arms, Box
from kernelbandits.study.history import History

STARTS = 4
RADII = (0.06, 0.012)  # of the successive local steps, as shares of each range


class Proposals:
    """Random points of one space: anywhere, or near given ones."""

    def __init__(self, space: Arms | Box) -> None:
        self.space = space
        self.categories = np.array([bool(column.categories) for column in space.columns.values()])
        self._tree: Any = None

    def anywhere(self, count: int, rng: np.random.Generator, mask: Bools | None) -> Candidates:
        space = self.space
        if space.rows is None:
            assert isinstance(space, Box)
            return Candidates(space.sample(count, rng), np.full(count, -1))
        pool = len(space.rows) if mask is None else np.flatnonzero(mask)
        rows = rng.choice(pool, min(count, pool if isinstance(pool, int) else len(pool)), replace=False)
        return Candidates(space.rows[rows], rows)

    def near(self, centres: Candidates, count: int, radius: float, rng: np.random.Generator) -> Candidates:
        """Steps of many sizes around `radius`, each in some of the coordinates."""
        which = np.arange(count) % len(centres.rows)
        places, width = self.space.unit(centres.codes)[which], len(self.categories)
        moved = rng.random((count, width)) < np.maximum(rng.random((count, 1)) * 1.5, 1 / width)
        steps = rng.standard_normal((count, width)) * (radius * np.exp(rng.standard_normal((count, 1))))
        places = np.clip(places + steps * moved, 0.0, 1.0)
        if self.categories.any():
            moved = np.where(self.categories, rng.random((count, width)) < 0.5 / self.categories.sum(), moved)
            places = np.where(self.categories & moved, rng.random((count, width)), places)
        if self.space.rows is None:
            assert isinstance(self.space, Box)
            return Candidates(np.where(moved, self.space.from_unit(places), centres.codes[which]), np.full(count, -1))
        if self._tree is None:
            from scipy.spatial import KDTree

            self._tree = KDTree(self.space.unit(self.space.rows), balanced_tree=False)
        rows = np.unique(self._tree.query(places, eps=0.25 * width)[1])
        return Candidates(self.space.rows[rows], rows)


def played(history: History, most: int) -> Candidates:
    """The latest distinct actions with results that could be offered again."""
    actions = []
    for action in reversed(history.actions.values()):
        if action.results and action.offerable:
            actions.append(action)
            if len(actions) == most:
                break
    codes = np.array([action.codes for action in actions]).reshape(len(actions), len(history.space.columns))
    return Candidates(codes, np.array([action.row for action in actions], dtype=np.int64))


def climb(
    first: Candidates,
    score: Callable[[Candidates], Floats],
    allowed: Callable[[Candidates], Bools],
    near: Callable[[Candidates, float], Candidates | None],
) -> Candidates:
    """The best point found from the allowed ones of `first`. `near` proposes a local step, or None to stop."""
    best = first.take(allowed(first))
    if not len(best.rows):
        raise ArmsExhausted("the points are used up: the search found none that is new, given repeats=False")
    scores = score(best)
    for radius in RADII:
        top = np.argsort(-scores, kind="stable")[:STARTS]
        best, scores = best.take(top), scores[top]
        steps = near(best, radius)
        if steps is None:
            break
        steps = steps.take(allowed(steps))
        if len(steps.rows):
            best, scores = Candidates.join(best, steps), np.concatenate([scores, score(steps)])
    return best.take([int(scores.argmax())])
