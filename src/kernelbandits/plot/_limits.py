"""Constraints as marks: a line at a metric's limit, and hatching over the choices that are ruled out."""

import numpy as np

from kernelbandits._numeric import Bools, Floats
from kernelbandits.plot._chart import Hatching, Limit
from kernelbandits.spaces.goal import Goal

RULED_OUT = "ruled out"


def limits_of(goal: Goal, metric: str | None, x: Floats, codes: Floats | None = None) -> list[Limit]:
    """Those of the constraints that are linear in this metric and name no other.

    One that depends on the inputs is a curve, which needs the `codes` of a point for each `x`.
    """
    limits = []
    for margin in goal.outcome_constraints:
        if margin.metrics == (metric,) and (margin.affine or (margin.is_linear and codes is not None)):
            offset, slopes = margin.coefficients({} if codes is None else goal.inputs(margin, codes))
            with np.errstate(all="ignore"):
                y = np.broadcast_to(np.divide(-offset, slopes[margin.metrics[0]]), x.shape)
            limits.append(Limit("limit", x, np.where(np.isfinite(y), y, np.nan)))
    return limits


def hatching(is_ruled_out: Bools, across: Floats, up: Floats) -> list[Hatching]:
    """Over some cells of a grid, with a row for each step `up`. Neighbours in a row make one rectangle."""
    steps = np.diff(np.pad(is_ruled_out.astype(int), ((0, 0), (1, 1))), axis=1)
    (rows, starts), (_, ends) = np.nonzero(steps > 0), np.nonzero(steps < 0)
    boxes = np.column_stack([across[starts], across[ends], up[rows], up[rows + 1]])
    return [Hatching(RULED_OUT, boxes)] if len(boxes) else []
