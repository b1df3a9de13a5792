"""The features of a context, in which each draw of a frozen policy is linear."""

from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from kernelbandits._numeric import Floats, Ints
from kernelbandits.spaces.columns import MISSING
from kernelbandits.spaces.scaling import Logarithms, Scaling, Whitening

Singles = NDArray[np.float32]

_ONE, _THIRD = np.array(1, np.float32), np.array(1 / 3, np.float32)  # NumPy is slower with numbers that are no arrays


@dataclass(frozen=True, eq=False)
class Features:
    """φ(x) is the smooth features, the numbers of x, and a 1.

    The *numbers* are the scaled numeric columns, and then indicators less their frequencies, each times its scale. The
    *smooth* features are a Matérn 5/2 kernel between the numbers and the `landmarks`, times `to_smooth`.

    Attributes:
        numeric: The positions of the columns that the `scaling` is for.
        logged: The places among those whose logarithm is taken first.
        indicated: The column of each indicator, and `codes` the code that it stands for. `MISSING` is stored as −1.
        length: The kernel's lengthscale.
    """

    numeric: Ints
    logged: Ints
    scaling: Scaling
    indicated: Ints
    codes: Ints
    frequencies: Floats
    scales: Floats
    landmarks: Singles
    length: float
    to_smooth: Singles

    @cached_property
    def size(self) -> int:
        return self.to_smooth.shape[1] + len(self.scales) + 1  # type: ignore[no-any-return]

    def __call__(self, codes: Floats) -> Singles:
        """For one row of a context's codes, or for a matrix of rows."""
        smooth = self.to_smooth.shape[1]
        features = np.empty((*codes.shape[:-1], self.size + 1), np.float32)
        numbers = np.multiply(self.numbers(codes), self.scales, features[..., smooth:-2])
        features[..., -2] = 1.0
        features[..., -1] = np.vecdot(numbers, numbers)
        z = features[..., smooth:].dot(self._to_squares)  # 5 r²/ℓ² at first, and then √5 r/ℓ
        squares = np.abs(z, z) * _THIRD
        np.sqrt(z, z)
        squares += z
        squares += _ONE
        squares *= np.exp(np.negative(z, z), z)
        features[..., :smooth] = squares.dot(self.to_smooth)
        return features[..., :-1]

    def numbers(self, codes: Floats) -> Floats:
        """Before their `scales`."""
        numbers = np.empty((*codes.shape[:-1], len(self.scales)))
        is_numeric = len(self.numeric) == codes.shape[-1]
        inputs = codes if is_numeric and not len(self.logged) else codes.take(self.numeric, axis=-1)
        if len(self.logged):
            some = inputs.take(self.logged, axis=-1)
            inputs[..., self.logged] = np.log(some, out=some, where=some != MISSING)
        count = len(self.scaling.sources)
        if self.scaling.write(inputs, numbers[..., :count]) and is_numeric:
            numbers[..., count:] = self._absent
        else:
            numbers[..., count:] = (codes.take(self.indicated, axis=-1) == self._codes) + self._absent
        return numbers

    def stored(self) -> dict[str, Any]:
        scaling = self.scaling
        parts = {"whitening": scaling.whitening, "logarithms": scaling.logarithms}
        of_scaling = {name: part and part._asdict() for name, part in parts.items()}
        own = {field.name: getattr(self, field.name) for field in fields(self)}
        return own | {"scaling": {"centre": scaling.centre, "spread": scaling.spread, **of_scaling}}

    @classmethod
    def from_stored(cls, stored: dict[str, Any]) -> Self:
        scaling = stored["scaling"]
        whitening = scaling["whitening"] and Whitening(**scaling["whitening"])
        logarithms = scaling["logarithms"] and Logarithms(**scaling["logarithms"])
        stored = stored | {"scaling": Scaling(scaling["centre"], scaling["spread"], whitening, logarithms)}
        return cls(**stored)

    @cached_property
    def _codes(self) -> Floats:
        return np.where(self.codes < 0, MISSING, self.codes)

    @cached_property
    def _absent(self) -> Floats:
        return -self.frequencies

    @cached_property
    def _to_squares(self) -> Singles:
        """From the numbers, a 1 and their squared norm."""
        marks = self.landmarks.astype(float)
        rows = np.vstack([-2 * marks.T, np.vecdot(marks, marks), np.ones(len(marks))])
        return np.ascontiguousarray(5 / self.length**2 * rows, np.float32)
