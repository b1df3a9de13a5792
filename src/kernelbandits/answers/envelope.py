"""Guaranteed answers where all that is assumed is that one of several kernels is right."""

from dataclasses import dataclass, replace
from functools import reduce

import numpy as np

from kernelbandits._phrases import first_given
from kernelbandits.answers.difference import Difference
from kernelbandits.answers.guarantee import Verdict
from kernelbandits.answers.records import Prediction
from kernelbandits.answers.snapshot import Gap, Snapshot
from kernelbandits.policies.elimination import Field
from kernelbandits.spaces.points import Point, Points


@dataclass(frozen=True, kw_only=True)
class Envelope(Snapshot):
    """The mean and the best point are the model's, and each bound is the loosest of the `rivals`'.

    Half of δ is for the right kernel's band, and half for its having been dropped, which takes a δ of `least_delta`.
    """

    rivals: tuple[Snapshot, ...]
    least_delta: float

    @classmethod
    def around(cls, own: Snapshot, field: Field, time: float) -> "Envelope":
        """Hold the study's lock for this."""
        own = replace(own, verdict=Verdict(None, lapse=own.verdict.lapse))
        rivals = tuple(own.under(estimate, time) for estimate in field.estimates)
        return cls(**vars(own), rivals=rivals, least_delta=field.delta)

    def predict(self, points: Points | None, delta: float) -> Prediction:
        own = super().predict(points, delta)
        bands = [rival.predict(points, delta / 2) for rival in self.rivals]
        lower = np.min([own.mean, *(band.lower for band in bands)], axis=0)
        upper = np.max([own.mean, *(band.upper for band in bands)], axis=0)
        reason = first_given(self._too_sure(delta), *(band.reason for band in bands))
        return replace(own, lower=lower, upper=upper, guaranteed=not reason, reason=reason)

    def gap(self, leader: Point, delta: float, of_interest: float) -> Gap:
        sizes, reasons = zip(*(rival.gap(leader, delta / 2, of_interest) for rival in self.rivals), strict=True)
        return Gap(max(sizes), first_given(self._too_sure(delta), *reasons))

    def difference(self, pair: Points, delta: float) -> Difference:
        loosest = reduce(Difference.or_else, (rival.difference(pair, delta / 2) for rival in self.rivals))
        return loosest._replace(reason=first_given(self._too_sure(delta), loosest.reason))

    def _too_sure(self, delta: float) -> str | None:
        if delta >= self.least_delta:
            return None
        return f"the policy drops kernels at delta={self.least_delta:g}, so no bound holds at a smaller delta"
