"""The features of a context, in which each draw of a frozen policy is linear."""

from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from kernelbandits._numeric import Floats, Ints
from kernelbandits.spaces.columns import MISSING
from kernelbandits.spaces.scaling import Logarithms, Scaling, Whitening

Singles = NDArray[np.float32]

_ONE, _THIRD = np.array(1, np.float32), np.array(1 / 3, np.float32)  # NumPy is slower with numbers that are no arrays


class _Quick(NamedTuple):
    """For a context of plain numbers, such as an embedding. φ is `blank`, with z-scores times `factors` at `place`."""

    blank: Singles
    factors: Singles
    place: slice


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
        if (
            codes.ndim == 1
            and (quick := self._quick)
            and len(codes) == len(self.numeric)
            and (usual := self.scaling.of_usual(codes))
        ):
            features = quick.blank.copy()
            scores = usual[1].astype(np.float32)
            features[quick.place] = scores.dot(quick.factors) if quick.factors.ndim > 1 else scores * quick.factors
        else:
            features = np.ones((*codes.shape[:-1], self.size + 1), np.float32)
            features[..., self._smooth : -2] = self.numbers(codes) * self.scales
        columns = features.T  # so that one row is indexed as many are
        numbers = columns[self._smooth : -2]
        columns[-1] = numbers.dot(numbers) if codes.ndim == 1 else np.einsum("ij,ij->j", numbers, numbers)
        z = columns[self._smooth :].T.dot(self._to_squares)  # 5 r²/ℓ² at first, and then √5 r/ℓ
        kernel = np.abs(z, z) * _THIRD
        kernel += np.sqrt(z, z)
        kernel += _ONE
        kernel *= np.exp(np.negative(z, z), z)
        columns[: self._smooth] = kernel.dot(self.to_smooth).T
        return columns[:-1].T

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
    def _smooth(self) -> int:
        return self.to_smooth.shape[1]  # type: ignore[no-any-return]

    @cached_property
    def _quick(self) -> _Quick | None:
        count, whitening = len(self.numeric), self.scaling.whitening
        if len(self.logged) or self.scaling.logarithms:
            return None
        blank = np.ones(self.size + 1, np.float32)
        blank[self._smooth + count : -2] = self._absent * self.scales[count:]
        factors = self.scales[:count] * (whitening.matrix if whitening else 1)
        return _Quick(blank, np.ascontiguousarray(factors, np.float32), slice(self._smooth, self._smooth + count))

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
