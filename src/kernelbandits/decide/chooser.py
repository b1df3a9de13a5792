"""One ask: bring the posterior up to date, work out the domain, and let the policy choose."""

import math
from functools import partial

import numpy as np

from kernelbandits._numeric import Bools, one_thread
from kernelbandits._randomness import Normals
from kernelbandits.decide.searching import search_for
from kernelbandits.domain.base import Domain, Listed
from kernelbandits.domain.region import WHOLE, Region, Regions
from kernelbandits.ledger.events import Ask, Event
from kernelbandits.ledger.ledger import Ledger
from kernelbandits.policies.base import Policy, is_built_in
from kernelbandits.policies.beliefs import Beliefs
from kernelbandits.policies.elimination import Field, Rivals
from kernelbandits.policies.outlook import Outlook
from kernelbandits.policies.own import choose_by_score
from kernelbandits.policies.proportional import Drawn
from kernelbandits.spaces import Arms, Value
from kernelbandits.spaces.points import Point, single
from kernelbandits.study.locating import point_at
from kernelbandits.study.setup import Setup
from kernelbandits.surrogate.estimate import Estimate, Use
from kernelbandits.surrogate.surrogate import Surrogate

MAX_SCORED = 1024  # arms that are all scored in a round even where each has to be worked out
WATCH_AFTER = 20  # results before forecasts are good enough to show a jump


class Chooser:
    """A cache of one `edition` of the ledger. If an error or an interrupt cuts a call short, make a new one."""

    def __init__(self, setup: Setup, ledger: Ledger) -> None:
        policy = setup.policy
        needs = policy._needs
        self.setup = setup
        self.ledger = ledger
        self.edition = ledger.edition
        self.surrogate = Surrogate(ledger, setup.model, Use(setup.seed, needs.draws, needs.window, setup.wants_grid))
        self.regions = Regions(ledger)
        self._adviser = policy._consult(self.surrogate)
        self._choose = policy.choose if is_built_in(type(policy)) else partial(choose_by_score, policy)
        self._lists = needs.listed
        self._baseline = None if setup.baseline is None else point_at(ledger.space, setup.baseline)
        self._normals = Normals(setup.seed)
        self._prepared: _Prepared | None = None

    def ask(self, context: list[Value] | None, available: Bools | None, time: float | None) -> list[Event]:
        """The event of the next trial, after that of any fit which it is the first to use."""
        if self._prepared and self._prepared.small_at == self.ledger.revision:
            return self._ask(context, available, time)  # limiting the threads would cost as much as the round
        with one_thread():
            return self._ask(context, available, time)

    def rivals(self) -> Field | None:
        """The kernels of which the policy takes one to be right, if it does not take the model's."""
        return self._adviser.left() if isinstance(self._adviser, Rivals) else None

    def _ask(self, context: list[Value] | None, available: Bools | None, time: float | None) -> list[Event]:
        ledger = self.ledger
        estimate = self._adviser.sync()
        prepared = self._prepared
        if prepared is None or prepared.estimate is not estimate:
            prepared = self._prepared = _Prepared(self.setup.policy, estimate)
        planned = prepared.planned[len(ledger.trials) + 1]
        codes = ledger.context_codes(context) if context else ()
        beliefs = Beliefs(estimate, codes, ledger.now if time is None else time, planned, self._normals)

        region = self.regions.now(available, self.setup.repeats)
        baseline = None if self._baseline is None else self._unplayed_baseline(region)
        chosen = baseline or self._choose(beliefs, self._domain(beliefs, prepared, region))
        where = chosen.arm if isinstance(ledger.space, Arms) else ledger.space.values(chosen.codes)
        forecast = _forecast(beliefs, chosen) if self.setup.model.drift == "auto" else None
        probability = chosen.probability if type(chosen) is Drawn else None
        return [*self._adviser.news(), Ask(where, context, time, forecast, probability)]

    def _unplayed_baseline(self, region: Region) -> Point | None:
        """The baseline, if it is on offer and no trial has used it."""
        point = self._baseline
        assert point is not None
        space = self.ledger.space
        action = self.ledger.actions.get(point.arm if isinstance(space, Arms) else point.codes)
        if action and action.trials:
            return None
        is_open = region.open_arms is None or region.open_arms[point.arm]
        if not is_open or not space.holds(point.codes):
            return None
        return Drawn(point.codes, point.arm, 1.0) if self._lists else point

    def _domain(self, beliefs: Beliefs, prepared: "_Prepared", region: Region) -> Domain:
        estimate = beliefs.estimate
        scores_all = estimate.grid or estimate.arm_count <= MAX_SCORED or beliefs.posterior.lists_arms or self._lists
        if prepared.listed and scores_all:
            if region is WHOLE:
                return prepared.listed
            points = prepared.listed.shortlist
            on_offer = points.only(np.flatnonzero(region.holds(points))) if estimate.grid else region.among(points)
            if len(on_offer):
                return Listed(on_offer)
        return search_for(beliefs, self.regions.proposals, region, self.setup.repeats)


class _Prepared:
    """What all the asks under one estimate share.

    Attributes:
        small_at: The ledger's revision, if while that lasts no matrix is large enough for BLAS to start threads.
        listed: Every arm, or every point of the grid; None on a box that is searched.
    """

    def __init__(self, policy: Policy, estimate: Estimate) -> None:
        self.estimate = estimate
        self.planned = _Planned(policy, Outlook(estimate.fitted))
        self.small_at = estimate.revision if estimate.form.is_small else None
        points = estimate.grid.points if estimate.grid else estimate.every_arm
        self.listed = None if points is None else Listed(points)


class _Planned(dict[int, float]):
    """A policy's `belief.planned` by round, worked out some rounds ahead."""

    def __init__(self, policy: Policy, outlook: Outlook) -> None:
        self._policy = policy
        self._outlook = outlook

    def __missing__(self, t: int) -> float:
        rounds = np.arange(t, t + self._policy._needs.foresight)
        self.clear()
        self.update(zip(rounds.tolist(), self._policy._plan(self._outlook, rounds).tolist(), strict=True))
        return self[t]


def _forecast(beliefs: Beliefs, chosen: Point) -> list[float] | None:
    """The reward's mean and standard deviation, against which the ledger watches for a jump."""
    if beliefs.estimate.done < WATCH_AFTER:
        return None
    view = beliefs.posterior.at(single(chosen), beliefs.context)
    mean, spread = beliefs.estimate.fitted.likelihood.forecast(view.mean.item(), view.variance.item())
    return [mean, spread] if math.isfinite(mean) and 0 < spread < math.inf else None
