"""One regime's posterior on the study's sites, in whichever form suits the space."""

import math
from functools import cached_property

import numpy as np

from kernelbandits._numeric import Floats, Ints, one_thread
from kernelbandits.fitting.grouping import by_site_and_age
from kernelbandits.fitting.regime import Regime
from kernelbandits.kernels import Linear
from kernelbandits.kernels.base import leaves
from kernelbandits.model import Model
from kernelbandits.posterior import root
from kernelbandits.posterior.basis import Basis
from kernelbandits.posterior.drifting import Drifting, ageing
from kernelbandits.posterior.prior import Groups, pool
from kernelbandits.posterior.root import Root
from kernelbandits.posterior.views import PriorSampler, track
from kernelbandits.study.history import History

Posterior = Root | Basis

SMALL = 400  # arms on which a square root is always affordable, and BLAS starts no threads
DRIFT_MEMORY = 16_384  # the results from which a drifting posterior is rebuilt
DRIFT_GROUPS = 384
MAX_LEARNED_TRACKED = 20_000  # arms; a refit would take too long on more


def capacity(history: History, model: Model) -> int:
    """The most distinct points that the posterior holds exactly."""
    context = history.setup.context
    if model.drift or (context is not None and context.rows is None):
        return 256
    if history.space.rows is None:
        return 512
    return 1024 if model.learned else 2048


class Engine:
    """`done` counts the results taken in."""

    def __init__(self, history: History, model: Model, regime: Regime) -> None:
        self.history, self.model, self.regime = history, model, regime
        self.space = history.space
        self.state: Posterior | Drifting
        self.done = 0

    @cached_property
    def arms(self) -> Floats | None:
        """The features of a listed space without context."""
        rows = self.space.rows
        return None if rows is None or self.history.setup.context else self.regime.encoding(rows, np.arange(len(rows)))

    @cached_property
    def factor(self) -> Floats | None:
        """The square root of the prior on the arms, where that is small enough to be the posterior's form."""
        arms = self.arms
        if arms is None or self.model.learned or self.model.drift or self.history.off_list:
            return None
        count, width = arms.shape
        small = count <= (2048 if self.history.setup.policy._samples else SMALL)
        with one_thread():
            return root.factorise(
                self.regime.prior.kernel, arms, count if small else max(width, min(64, 2**25 // count))
            )

    @cached_property
    def sampler(self) -> PriorSampler | None:
        arms = self.arms
        return None if arms is None else PriorSampler(self.regime.prior.kernel, arms, self.history.setup.seed)

    def features(self, sites: Ints) -> Floats:
        return self.regime.encoding(*self.history.sites.points(sites))

    def point(self, site: int) -> Floats:
        row = self.history.sites.rows[site]
        return self.features(np.array([site])) if self.arms is None or row < 0 else self.arms[row : row + 1]

    def groups(self, start: int, stop: int) -> Groups:
        sites, rewards, _ = self.history.results.between(start, stop)
        return pool(sites, sites, self.regime.standardise_all(sites, rewards))

    def rebuild(self, start: int, stop: int) -> None:
        """Start afresh from the results numbered `start` to `stop`."""
        self.done = stop
        if self.factor is None:
            self.state = self.basis(start, stop)
            return
        assert self.arms is not None
        sites, rewards, _ = self.history.results.between(start, stop)
        arms = np.array(self.history.sites.rows, dtype=np.int64)[sites]
        self.state = root.build(self.regime.prior, self.arms, self.factor, pool(arms, arms, rewards))

    def basis(self, start: int, stop: int, tracked: bool = True) -> Basis | Drifting:
        model, regime = self.model, self.regime
        linear = model.kernel is not None and all(isinstance(part, Linear) for part in leaves(model.kernel))
        tolerance = 1e-10 if linear or model.learned else 0.0
        basis, now = Basis(regime.prior, regime.encoding.width, capacity(self.history, model), tolerance), -math.inf
        if not model.drift:
            groups = self.groups(start, stop)
            basis.load(self.features(groups.site), groups)
        elif stop:
            sites, rewards, times = self.history.results.between(stop - DRIFT_MEMORY, stop)
            rewards, now = regime.standardise_all(sites, rewards), float(times.max())
            kept = times >= min(max(self.history.results.jumps, default=-math.inf), now)
            groups = by_site_and_age(sites[kept], rewards[kept], times[kept], 0 * sites[kept], DRIFT_GROUPS)
            basis.load(self.features(groups.site), groups, ageing(groups, regime.rate, now))
        if tracked and self.arms is not None and (len(self.arms) <= MAX_LEARNED_TRACKED or not model.learned):
            track(basis, self.arms)
        return Drifting(basis, regime.rate, now) if model.drift else basis

    def advance(self, stop: int) -> None:
        """Take in results one by one."""
        state, results, start = self.state, self.history.results, self.done
        if start == stop:
            return
        self.done = -1  # so that an interruption forces a rebuild
        if type(state) is Root:
            rows = self.history.sites.rows
            for i in range(start, stop):
                root.observe(state, rows[results.sites[i]], results.rewards[i])
        else:
            with one_thread():
                for i in range(start, stop):
                    x, reward = self.point(results.sites[i]), self.regime.standardise(results.rewards[i])
                    if isinstance(state, Drifting):
                        state.observe(x, reward, results.times[i])
                    elif isinstance(state, Basis):
                        state.observe(x, reward)
        self.done = stop

    def at(self, time: float) -> Posterior:
        return self.state.at(time) if isinstance(self.state, Drifting) else self.state

    def expect(self, scratch: Posterior, site: int, times: int = 1) -> None:
        """Condition on pulls whose rewards are not known: the variance shrinks and the mean stays."""
        if isinstance(scratch, Basis):
            scratch.observe(self.point(site), None, times)
        else:
            arm = self.history.sites.rows[site]
            pooled = scratch._replace(regularizer=scratch.regularizer / times)  # shares the arrays
            root.observe(pooled, arm, float(scratch.mean[arm]))
