"""Whether the theorem covers a study, whether its data refute the stated model, and the mixture bound's bands."""

import numpy as np

from kernelbandits._checks import warn
from kernelbandits._numeric import Floats
from kernelbandits.inference.engine import Engine, capacity
from kernelbandits.posterior.basis import Basis
from kernelbandits.posterior.ridge import Ridge
from kernelbandits.study.setup import Setup
from kernelbandits.theory.widths import REGULARIZER_FACTORS, noise_energy_bound, squared_width_at

FALSE_ALARM = 1e-3  # the chance that a true model is ever called refuted, split between the two tests
MAX_RIDGE = 512  # distinct points up to which several regularisers are used


class AssumptionWarning(UserWarning):
    """The results refute the stated kernel, norm bound or noise, so guarantees are withdrawn."""


def uncovered(setup: Setup) -> str | None:
    """Why no theorem covers these settings, or None."""
    model = setup.model
    if model.drift or setup.window:
        return "the rewards may drift, and the theorem is for a function that stays the same"
    if learned := model.learned:
        names = " and ".join([", ".join(learned[:-1]), learned[-1]] if len(learned) > 1 else learned)
        return f"the {names} {'are' if len(learned) > 1 else 'is'} learned from the results, not stated"
    return "the model states no norm_bound" if model.norm_bound is None else None


class Guarantee:
    def __init__(self, setup: Setup) -> None:
        self.setup, self.uncovered = setup, uncovered(setup)
        self.refuted: str | None = None
        self._key: object = None
        self._ridge: Ridge | None = None

    def reason(self, engine: Engine) -> str | None:
        """Why bounds are not guaranteed now, or None."""
        self.refuted = self.refuted or engine.history.refuted
        if self.uncovered or self.refuted:
            return self.uncovered or self.refuted
        if isinstance(engine.state, Basis) and not engine.state.exact:
            return f"past {capacity(engine.history, engine.model):,} distinct points the posterior is approximate"
        if self._key != (engine, engine.done):
            self._key, self.refuted = (engine, engine.done), self._test(engine)
            if self.refuted:
                warn(f"{self.refuted}; bounds are no longer guaranteed", AssumptionWarning)
        return self.refuted

    def _test(self, engine: Engine) -> str | None:
        self._ridge = None
        if not engine.done:
            return None
        groups, regime = engine.groups(0, engine.done), engine.regime
        B, R, regularizer = self.setup.norm_bound, regime.noise, regime.prior.regularizer
        energy = noise_energy_bound(R, engine.done, FALSE_ALARM / 2)
        if not (scatter := groups.scatter.sum()) <= energy + 1e-24 * engine.done * np.abs(groups.mean).max():
            seen = np.sqrt(scatter / (groups.pulls - 1).sum())
            return f"the results refute the stated noise={R:g}: repeats of a point scatter by about {seen:.3g}"
        whole = len(groups.site) <= MAX_RIDGE
        groups = groups.take(np.argsort(-groups.pulls, kind="stable")[:MAX_RIDGE])
        ridge = Ridge(regime.prior, engine.features(groups.site), groups)
        tried = np.array([a for a in regularizer * 10 ** np.arange(-3, 13, 0.5) if ridge.resolves(a)])
        misfits, slack = ridge.misfit(tried), 1.001 * B  # for rounding, as B is often the norm itself
        # No function of norm B or less leaves squared residuals under q(a) − aB², whatever a is.
        refuted = not (misfits - tried * slack * slack <= energy).all()
        if whole and ridge.resolves(regularizer) and not refuted:
            own, gain = ridge.misfit(np.array([regularizer])), engine.at(0.0).gain
            refuted = bool((squared_width_at(tried, misfits, own, slack, R, gain, FALSE_ALARM / 2) < 0).any())
            self._ridge = ridge
        if refuted:
            return f"the results refute the stated model: no function of norm_bound={B:g} under this kernel, " + (
                f"with noise={R:g}, explains them"
            )
        return None

    def tighten(
        self, engine: Engine, points: Floats, delta: float, less: Floats | None = None
    ) -> tuple[Floats, Floats]:
        """The best bounds over several regularisers on f, or on f − f(less). Call `reason` first."""
        lower, upper, ridge = np.full(len(points), -np.inf), np.full(len(points), np.inf), self._ridge
        if ridge is None:
            return lower, upper
        regime = engine.regime
        tried = np.array([a for f in REGULARIZER_FACTORS if ridge.resolves(a := f * regime.prior.regularizer)])
        own, gain = ridge.misfit(np.array([regime.prior.regularizer])), engine.at(0.0).gain
        squares = squared_width_at(tried, ridge.misfit(tried), own, self.setup.norm_bound, regime.noise, gain, delta)
        tried, widths = tried[squares > 0], np.sqrt(squares[squares > 0])[:, None]
        for start in range(0, len(points) if len(tried) else 0, 4096):
            part = slice(start, start + 4096)
            mean, std = ridge.moments(points[part], tried, less)
            lower[part], upper[part] = (mean - widths * std).max(axis=0), (mean + widths * std).min(axis=0)
        return lower, upper
