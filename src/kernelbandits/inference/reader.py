"""Predictions, the best point and the certificate, from the results received."""

from functools import partial
from statistics import NormalDist
from typing import Any

import numpy as np

from kernelbandits._numeric import Floats
from kernelbandits._randomness import Stream, generator
from kernelbandits.inference.answers import Best, Certificate, Prediction
from kernelbandits.inference.belief import NOMINAL_ARMS, Round
from kernelbandits.inference.candidates import Candidates, at_sites, every_arm, features_of, view_of
from kernelbandits.inference.chooser import Chooser
from kernelbandits.inference.guarantee import Guarantee
from kernelbandits.inference.searcher import Searcher
from kernelbandits.posterior.basis import Basis
from kernelbandits.posterior.prior import View, deviation
from kernelbandits.posterior.root import Root
from kernelbandits.spaces import Arms
from kernelbandits.theory.widths import mixture_width

BETWEEN = "on a box the gap covers the points searched, not those between them"


class Reader:
    """One reading, at one context and time."""

    def __init__(self, chooser: Chooser, guarantee: Guarantee, context: tuple[float, ...], time: float) -> None:
        self.chooser, self.guarantee, self.context = chooser, guarantee, context
        self.history, self.engine = chooser.history, chooser.learner.current()
        self.posterior, self.reason = self.engine.at(time), guarantee.reason(self.engine)

    def _view(self, points: Candidates | None) -> View:
        engine, posterior = self.engine, self.posterior
        if isinstance(posterior, Root) and points is not None and (points.rows < 0).any():
            window = self.history.setup.window
            basis = engine.basis(engine.done - window if window else 0, engine.done, tracked=False)
            assert isinstance(basis, Basis)
            posterior, self.reason = basis, self.reason or (None if basis.exact else "too many distinct points")
        return view_of(engine, posterior, points, self.context)

    def _features(self, points: Candidates | None) -> Floats:
        if points is None and self.engine.arms is not None:
            return self.engine.arms
        return features_of(self.engine, points or every_arm(self.engine), self.context)

    def _width(self, delta: float, comparisons: int) -> float:
        """The mixture's width, or the normal quantile for so many one-sided comparisons."""
        if self.reason:
            return -NormalDist().inv_cdf(delta / comparisons)
        regime = self.engine.regime
        B, regularizer = self.history.setup.norm_bound, regime.prior.regularizer
        return mixture_width(B, regime.noise, regularizer, self.posterior.gain, delta)

    def predict(self, points: Candidates | None, delta: float) -> Prediction:
        view, regime, sign = self._view(points), self.engine.regime, self.history.sign
        mean, std = view.mean, deviation(view)
        radius = self._width(delta, 2) * std
        lower, upper = mean - radius, mean + radius
        if not self.reason:
            low, high = self.guarantee.tighten(self.engine, self._features(points), delta)
            lower, upper = np.clip(low, lower, mean), np.clip(high, mean, upper)
        mean, lower, upper = (sign * (regime.shift + regime.scale * part) + 0.0 for part in (mean, lower, upper))
        lower, upper = (lower, upper) if sign > 0 else (upper, lower)
        inputs = self.history.space.columns, (points or every_arm(self.engine)).codes
        return Prediction(mean, regime.scale * std, lower, upper, not self.reason, self.reason, inputs)

    def _searcher(self) -> Searcher:
        now = Round(self.engine, self.posterior, 0.0, self.context)
        now.rng = generator(self.history.setup.seed, Stream.SEARCH, 2**40)
        return Searcher(now, self.chooser.proposals, self.chooser.offers, None, False)

    def _leader(self) -> Candidates:
        """The highest mean, with a penalty on being less well known than every point that has a result.

        Points far less well known count only when there are no others: their mean is little but the prior's.
        """
        known = deviation(at_sites(self.engine, self.posterior)).max() if len(self.history.results) else np.inf

        def merit(points: Candidates | None, limit: float) -> Floats:
            view = self._view(points)
            std = deviation(view)
            return np.where(std <= limit, view.mean - 3 * np.maximum(std - known, 0.0), -np.inf)

        for limit in (1.5 * known, np.inf):
            if self.history.space.rows is None:
                leader = self._searcher().maximise(partial(merit, limit=limit), 512, 256)
                found = merit(leader, limit)[0]
            else:
                mask, scores = self.chooser.offers.arms(None, False), merit(None, limit)
                scores = scores if mask is None else np.where(mask, scores, -np.inf)
                leader, found = every_arm(self.engine).take([int(scores.argmax())]), scores.max()
            if found > -np.inf:
                break
        return leader

    def _name(self, point: Candidates) -> tuple[dict[str, Any], int | None]:
        space = self.history.space
        return space.params(point.codes[0].tolist()), int(point.rows[0]) if isinstance(space, Arms) else None

    def best(self, delta: float) -> Best:
        if not len(self.history.results):
            raise ValueError("there is no best point before the first result; tell or observe one")
        leader = self._leader()
        at = self.predict(leader, delta)
        return Best(*self._name(leader), at.mean.item(), at.lower.item(), at.upper.item(), at.guaranteed, at.reason)

    def certificate(self, delta: float) -> Certificate:
        """f(x) − f(x̂) ≤ μ(x) − μ(x̂) + width · √(σ²(x) + σ²(x̂) − 2kₜ(x, x̂)), maximised over x."""
        leader, rows = self._leader(), self.history.space.rows
        self.reason = self.reason or (BETWEEN if rows is None else None)
        mask = self.chooser.offers.open_arms(None, False)
        width = self._width(delta, NOMINAL_ARMS if rows is None else max(len(rows) - 1, 2))

        def excess(view: View, own: int) -> Floats:
            apart = np.sqrt(np.abs(view.variance + view.variance[own] - 2 * view.covariance(own)))
            return view.mean - view.mean[own] + width * apart  # type: ignore[no-any-return]

        def beside_leader(points: Candidates) -> Floats:
            return excess(self._view(Candidates.join(leader, points)), 0)[1:]

        if rows is None:
            gaps = beside_leader(self._searcher().maximise(beside_leader, 1024, 256))
        else:
            gaps = excess(self._view(None), int(leader.rows[0]))
            if not self.reason:
                upper = self.guarantee.tighten(self.engine, self._features(None), delta, self._features(leader))[1]
                gaps = np.minimum(gaps, upper)
            gaps[leader.rows[0]] = 0.0
        gap = self.engine.regime.scale * max(float(gaps.max() if mask is None else gaps[mask].max()), 0.0)
        return Certificate(*self._name(leader), gap, not self.reason, self.reason)
