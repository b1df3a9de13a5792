"""What a policy is shown in one round of ask and tell."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from kernelbandits._numeric import Floats
from kernelbandits._randomness import Normals, Stream, generator
from kernelbandits.inference.candidates import Candidates, at_sites, every_arm, features_of
from kernelbandits.inference.engine import Engine, Posterior
from kernelbandits.posterior.prior import View, deviation
from kernelbandits.posterior.views import BasisView
from kernelbandits.spaces import Inputs

NOMINAL_ARMS = 10_000
START_UP = 3


class Round:
    """What stays the same while several sets of candidates are scored.

    `joint` turns true once the policy has compared the candidates with each other, so that scores from different
    sets mean nothing side by side. `exploring` turns true once it has ignored the posterior.
    """

    joint = exploring = False

    def __init__(self, engine: Engine, posterior: Posterior, gain: float, context: tuple[float, ...]) -> None:
        self.engine, self.posterior, self.gain, self.context = engine, posterior, gain, context
        self.trial = len(engine.history.trials)

    @cached_property
    def rng(self) -> np.random.Generator:
        return generator(self.engine.history.setup.seed, Stream.SEARCH, self.trial)

    @cached_property
    def incumbent(self) -> float | None:
        engine, history = self.engine, self.engine.history
        if not len(history.results):
            return None
        if not self.context:
            return float(at_sites(engine, self.posterior).mean.max())
        codes, rows = history.sites.points(history.results.between(len(history.results) - 256, len(history.results))[0])
        played = Candidates(codes[:, : len(history.space.columns)], rows)
        return float(BasisView(self.posterior, features_of(engine, played, self.context)).mean.max())  # type: ignore[arg-type]


class LiveBelief:
    """`policies.Belief`, worked out as far as the policy asks. Without `candidates`, it is about every arm."""

    rivals: Sequence["LiveBelief"] = ()

    def __init__(self, now: Round, view: View, candidates: Candidates | None, planned: float, normals: Normals) -> None:
        self.view, self._candidates, self._normals = view, candidates, normals
        engine = now.engine
        self.noise, self.regularizer = engine.regime.noise, engine.regime.prior.regularizer
        self.norm_bound = engine.history.setup.norm_bound
        self.arms = NOMINAL_ARMS if engine.space.rows is None else len(engine.space.rows)
        self.renew(now, planned)

    def renew(self, now: Round, planned: float) -> None:
        """Move on to another round of the same view."""
        self._now, self.mean, self.std = now, self.view.mean, deviation(self.view)
        self.round, self.gain, self.planned = now.trial + 1, now.gain, planned

    @property
    def incumbent(self) -> float:
        return float(self.mean.max()) if self._now.incumbent is None else self._now.incumbent

    def draw(self) -> Floats:
        self._now.joint = True
        return self.view.draw(self._normals, self._now.trial)

    def covariance(self, index: int) -> Floats:
        self._now.joint = True
        return self.view.covariance(index)

    @property
    def drifting(self) -> bool:
        return bool(self._now.engine.model.drift)

    @property
    def learning(self) -> bool:
        return bool({"kernel", "lengthscale"} & set(self._now.engine.model.learned))

    @property
    def listed(self) -> bool:
        return self._now.engine.space.rows is not None

    @property
    def starting(self) -> bool:
        """Whether a learned kernel has too few results to go by, or none that differ."""
        engine = self._now.engine
        results = engine.history.results
        return engine.model.kernel is None and (len(results) < START_UP or results.surprise <= 1)

    def remoteness(self) -> Floats:
        """Each candidate's distance from the nearest point tried; for a point tried, minus the number of times."""
        from scipy.spatial import KDTree

        self._now.joint = self._now.exploring = True
        history = self._now.engine.history
        if not history.actions:
            return np.ones(len(self.mean))
        candidates, inputs = self._candidates or every_arm(self._now.engine), Inputs(history.space, None, unit=True)
        tried = list(history.actions.values())[-4096:]
        tree = KDTree(inputs.features(np.array([action.codes for action in tried])))
        distances, nearest = tree.query(inputs.features(candidates.codes))
        counts = np.array([action.trials for action in tried])[nearest]
        return np.where(distances > 0, distances.round(9), -counts)  # type: ignore[no-any-return]

    def overlooked(self) -> Floats | None:
        """Scores that favour a point whose few rewards lie far above its posterior mean; None if there is none."""
        now, regime = self._now, self._now.engine.regime
        if now.context or now.exploring:
            return None
        history, candidates = now.engine.history, self._candidates or every_arm(now.engine)
        few = {action.codes: action for action in history.actions.values() if 0 < action.results == action.trials < 8}
        places = np.flatnonzero(np.isin(candidates.codes[:, 0], [codes[0] for codes in few]))
        excess = np.zeros(len(self.mean))
        for place, codes in zip(places, candidates.codes[places].tolist(), strict=True):
            if action := few.get(tuple(codes)):
                excess[place] = (regime.standardise(action.average) - self.mean[place]) * action.results**0.5
        if excess.max() <= 3.5 * self.regularizer**0.5:
            return None
        now.joint = now.exploring = True
        return excess

    def lottery(self) -> Floats:
        """Random scores that favour points away from those tried and, at first, from the edges of the ranges."""
        remoteness, now = self.remoteness(), self._now
        luck, space = now.rng.random(len(remoteness)), now.engine.space
        merit = 1.0 + (remoteness >= np.median(remoteness))
        if now.trial < START_UP:
            numeric = [not column.categories for column in space.columns.values()]
            places = space.unit((self._candidates or every_arm(now.engine)).codes)[:, numeric]
            offsets = ((places - 0.5) ** 2).sum(axis=1).round(9)
            inner = np.sort(offsets)[max(len(offsets) // (2 if now.trial else 20), min(4, len(offsets) - 1))]
            merit += 2 * (offsets <= inner)
        return luck + np.where(remoteness > 0, merit, remoteness)
