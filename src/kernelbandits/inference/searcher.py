"""One search of a box, or of more arms than can be scored: where it starts, and when a known point will do."""

from collections.abc import Callable

import numpy as np

from kernelbandits._numeric import Bools, Floats
from kernelbandits.inference.belief import Round
from kernelbandits.inference.candidates import Candidates, features_of
from kernelbandits.inference.offers import Offers
from kernelbandits.inference.search import Proposals, climb, played
from kernelbandits.posterior.basis import Basis
from kernelbandits.posterior.prior import deviation
from kernelbandits.posterior.views import BasisView

MAX_DISCRETISATION = 512  # points in a joint draw
SETTLED = 1000  # results after which the posterior moves so slowly that a full search every fourth round will do
FREE_POINTS = 128  # distinct points before any is replayed for being near


class Searcher:
    def __init__(self, now: Round, proposals: Proposals, offers: Offers, mask: Bools | None, unused: bool) -> None:
        assert isinstance(now.posterior, Basis)
        self.now, self.basis, self.proposals = now, now.posterior, proposals
        self.offers, self.mask, self.unused = offers, mask, unused
        self.wary = True
        self.known = played(now.engine.history, 32 if now.context else 512)

    def allowed(self, candidates: Candidates) -> Bools:
        if self.proposals.space.rows is None:
            return self.offers.points(candidates, self.unused, self.wary)
        return np.ones(len(candidates.rows), dtype=bool) if self.mask is None else self.mask[candidates.rows]

    def leaders(self, count: int) -> Candidates:
        """The known points of highest mean. The mean alone costs O(m) a point."""
        basis, points = self.basis, features_of(self.now.engine, self.known, self.now.context)
        mean = basis.prior.mean(points) + basis.duals(basis.weights) @ basis.prior.kernel.matrix(basis.points, points)
        return self.known.take(np.argsort(-mean, kind="stable")[:count])

    def discretisation(self, count: int) -> Candidates:
        """The leaders, points near them, the newest points, and points anywhere."""
        rng, listed = self.now.rng, self.proposals.space.rows is not None
        if not len(self.known.rows):
            return self.proposals.anywhere(count, rng, self.mask)
        leaders = self.leaders(count // 8)
        around = self.proposals.near(leaders.take(slice(4)), count // 4, 0.08, rng)
        around = Candidates.join(around, self.known.take(slice(4)))  # the newest, whatever their mean
        spread = count - len(leaders.rows) - len(around.rows)
        more = 8 if listed and not self.now.engine.history.setup.policy._samples else 1
        return Candidates.join(leaders, around, self.proposals.anywhere(spread * more, rng, self.mask))

    def maximise(self, score: Callable[[Candidates], Floats], count: int, steps: int) -> Candidates:
        def near(centres: Candidates, radius: float) -> Candidates | None:
            return None if self.now.joint or not steps else self.proposals.near(centres, steps, radius, self.now.rng)

        first = self.discretisation(count)
        for attempt in range(8):  # few points may be left, or all may have failed
            if self.allowed(first).any():
                break
            self.wary = attempt < 2
            first = self.proposals.anywhere(MAX_DISCRETISATION * 4, self.now.rng, self.mask)
            first = first.take(np.flatnonzero(self.allowed(first))[:count])
        return climb(first, score, self.allowed, near)

    def choose(self, score: Callable[[Candidates], Floats]) -> Candidates:
        now, history = self.now, self.now.engine.history
        if history.setup.policy._samples:
            found = self.maximise(score, min(MAX_DISCRETISATION, 128 + 4 * now.trial), 0)
        elif len(history.results) > SETTLED and now.trial % 4 and not now.context:
            found = self.maximise(score, 96, 0)
        else:
            width = len(history.space.columns)
            found = self.maximise(score, min(96 + 16 * width, 384), min(16 + 8 * width, 160))
        if now.exploring or now.context or self.unused or len(history.results.seen) <= FREE_POINTS:
            return found
        return self._replay(found)

    def _replay(self, found: Candidates) -> Candidates:
        """A known point in place of `found` if it is nearly as good and would teach nearly the same.

        "Nearly" is a share of σ at `found` that grows as the basis fills, so that cost follows the distinct points.
        """
        engine = self.now.engine
        distances = ((engine.space.unit(self.known.codes) - engine.space.unit(found.codes)) ** 2).sum(axis=1)
        nearest = self.known.take(np.argsort(distances, kind="stable")[:16])
        both = Candidates.join(found, nearest.take(self.allowed(nearest)))
        view = BasisView(self.basis, features_of(engine, both, ()))
        apart = np.sqrt(np.abs(view.variance + view.variance[0] - 2 * view.covariance(0)))
        loss = (apart + np.maximum(view.mean[0] - view.mean, 0.0))[1:]
        share = len(engine.history.results.seen) / FREE_POINTS - 0.75
        return both.take([1 + int(loss.argmin())]) if len(loss) and loss.min() <= share * deviation(view)[0] else found
