"""The grid on which the policies with a guarantee play a box. It grows finer with the results, and keeps its points."""

import math
from typing import NamedTuple

import numpy as np

from kernelbandits._numeric import Floats, last_doubling
from kernelbandits.gp.kernels import Kernel
from kernelbandits.gp.kernels.smoothness import Smoothness
from kernelbandits.gp.posterior.capacity import FIXED_ARMS_CAPACITY
from kernelbandits.gp.posterior.encoding import Encoding
from kernelbandits.spaces import Box, Parameter
from kernelbandits.spaces.box import product
from kernelbandits.spaces.points import Points

FIRST_STAGE = 512  # results; then a stage begins each time that they have doubled
LEAST_POINTS = 128  # so many cost no time to speak of, and in one dimension leave next to no slack


def stage_of(results: int) -> int:
    """The count of results at which the present grid came in."""
    return last_doubling(results, FIRST_STAGE)


def end_of(stage: int) -> int:
    return max(2 * stage, FIRST_STAGE)


class Grid(NamedTuple):
    """Its `points` are numbered like arms. A function of norm B is nowhere over B · `slack` above the best of them."""

    points: Points
    features: Floats
    slack: float

    @classmethod
    def if_it_suits(cls, kernel: Kernel, encoding: Encoding, stage: int) -> "Grid | None":
        """The first with a slack under κ/√t for the whole stage, so that the sum is of order √T; or else the finest.

        None if even the finest would say no more of f than its norm does.
        """
        smoothness = Smoothness.of(kernel, encoding.width)
        if smoothness is None:
            return None
        kappa = math.sqrt(kernel.diagonal(encoding.sample()).max())
        ladder = _Ladder(encoding, smoothness).rungs()
        if not ladder or ladder[-1].slack > kappa:
            return None
        wanted = kappa / math.sqrt(end_of(stage))
        rung = next((each for each in ladder if each.slack <= wanted and each.size >= LEAST_POINTS), ladder[-1])
        codes = product(rung.axes)
        points = Points(codes, np.arange(len(codes)))
        return cls(points, encoding(points), rung.slack)


class _Rung(NamedTuple):
    """The values of each parameter, and the slack of the grid that they span."""

    axes: list[Floats]
    slack: float

    @property
    def size(self) -> int:
        return math.prod(map(len, self.axes))


class _Ladder:
    """Grids from the corners of the box on. Each halves the cells of the last along the number that most needs it."""

    def __init__(self, encoding: Encoding, smoothness: Smoothness) -> None:
        assert isinstance(encoding.space, Box)
        self._parameters = list(encoding.space.columns.values())
        self._smoothness = smoothness
        self._features = encoding.inputs.starts[:-1]
        self._width = encoding.width

    def rungs(self) -> list[_Rung]:
        """All that the posterior can hold exactly."""
        axes = [each.grid() if each.categories else np.unique(each.ends()) for each in self._parameters]
        rungs = []
        while math.prod(map(len, axes)) <= FIXED_ARMS_CAPACITY:
            sides = np.zeros((1, self._width))
            sides[0, self._features] = list(map(_widest_gap, self._parameters, axes))
            rungs.append(_Rung(axes.copy(), self._smoothness.slack(sides).item()))
            if not rungs[-1].slack:
                break
            i = int(self._smoothness.roughest(sides, self._features).argmax())
            finer = np.union1d(axes[i], self._parameters[i].middle(axes[i][:-1], axes[i][1:]))
            if len(finer) == len(axes[i]):
                break
            axes[i] = finer
        return rungs


def _widest_gap(parameter: Parameter, axis: Floats) -> float:
    """As the kernel sees it, among the gaps that have a value in them."""
    middles = parameter.middle(axis[:-1], axis[1:])
    is_open = (axis[:-1] < middles) & (middles < axis[1:])
    return float(np.diff(parameter.features(axis))[is_open].max(initial=0.0))
