"""The candidate kernels of `EliminationUCB`: a posterior for each, and the account of what each promised."""

from dataclasses import dataclass, field

import numpy as np

from kernelbandits.fitting.fit import stated_regime
from kernelbandits.fitting.regime import Encoding
from kernelbandits.inference.engine import Engine
from kernelbandits.inference.pending import Scratch
from kernelbandits.policies import EliminationUCB
from kernelbandits.posterior.prior import View, deviation
from kernelbandits.posterior.root import Root
from kernelbandits.posterior.views import BasisView
from kernelbandits.study.history import History


@dataclass
class Rival:
    engine: Engine
    scratch: Scratch = field(default_factory=Scratch)
    charged: int = 0
    error: float = 0.0
    allowance: float = 0.0


class Rivals:
    def __init__(self, history: History, policy: EliminationUCB) -> None:
        self.history, self.policy = history, policy
        self._left: list[Rival] = []
        self._edition, self._done = -1, 0

    def current(self) -> list[Rival]:
        """The kernels not yet dropped. The last one never is."""
        history, edition = self.history, self._edition
        self._edition = -1
        if edition != history.edition:
            self._left, self._done = [], 0
            for model in history.setup.models[1:]:
                regime = stated_regime(model, Encoding(model, history.space, history.setup.context), history.sign)
                self._left.append(Rival(Engine(history, model, regime)))
                self._left[-1].engine.rebuild(0, 0)
        for index in range(self._done, len(history.results)):
            if len(self._left) > 1:
                self._charge(history.results.sites[index], history.results.rewards[index])
            for rival in self._left:
                rival.engine.advance(index + 1)
        self._edition, self._done = history.edition, len(history.results)
        return self._left

    def _charge(self, site: int, reward: float) -> None:
        bands = np.array([self._band(rival.engine, site) for rival in self._left])
        boldest = int(bands.sum(axis=1).argmax())
        rival, (mean, radius) = self._left[boldest], bands[boldest]
        rival.charged += 1
        rival.error += reward - mean
        rival.allowance += radius
        if abs(rival.error) > rival.allowance + self.policy._slack(rival.engine.regime.noise, rival.charged):
            del self._left[boldest]

    def _band(self, engine: Engine, site: int) -> tuple[float, float]:
        state, regime = engine.at(0.0), engine.regime
        view: View = state if isinstance(state, Root) else BasisView(state, engine.point(site))
        index = self.history.sites.rows[site] if isinstance(state, Root) else 0
        width = self.policy._width(self.history.setup.norm_bound, regime.noise, regime.prior.regularizer, state.gain)
        return float(view.mean[index]), width * float(deviation(view)[index])
