"""One ask: bring the posterior up to date, work out the domain, and let the policy choose."""

import math
from functools import partial

import numpy as np

from kernelbandits._numeric import Bools
from kernelbandits._randomness import Normals
from kernelbandits.decide.searching import search_for
from kernelbandits.domain.base import Domain, Listed
from kernelbandits.domain.region import Region, Regions
from kernelbandits.ledger.events import Ask, Event
from kernelbandits.ledger.ledger import Ledger
from kernelbandits.policies.base import Policy, is_built_in
from kernelbandits.policies.beliefs import Beliefs
from kernelbandits.policies.outlook import Outlook
from kernelbandits.policies.own import choose_by_score
from kernelbandits.spaces import Arms, Value
from kernelbandits.spaces.points import Point, single
from kernelbandits.study.setup import Setup
from kernelbandits.surrogate.estimate import Estimate, Use
from kernelbandits.surrogate.surrogate import Surrogate

MAX_SCORED = 1024  # arms that are all scored in a round even where each has to be worked out
WATCH_AFTER = 20  # results before forecasts are good enough to show a jump


class Chooser:
    """A cache of the ledger. If an error or an interrupt cuts a call short, make a new one."""

    def __init__(self, setup: Setup, ledger: Ledger) -> None:
        policy = setup.policy
        needs = policy._needs
        self.setup = setup
        self.ledger = ledger
        self.surrogate = Surrogate(ledger, setup.model, Use(setup.seed, needs.draws, needs.window))
        self.regions = Regions(ledger)
        self._adviser = policy._consult(self.surrogate)
        self._choose = policy.choose if is_built_in(type(policy)) else partial(choose_by_score, policy)
        self._normals = Normals(setup.seed)
        self._plans: _Plans | None = None

    def ask(self, context: list[Value] | None, available: Bools | None, time: float | None) -> list[Event]:
        """The event of the next trial, after that of any fit which it is the first to use."""
        ledger = self.ledger
        region = self.regions.now(available, self.setup.repeats)
        estimate = self._adviser.sync()
        if self._plans is None or self._plans.estimate is not estimate:
            self._plans = _Plans(self.setup.policy, estimate)
        planned = self._plans.of_round(len(ledger.trials) + 1)
        codes = ledger.context_codes(context) if context else ()
        with estimate.limit_threads():
            beliefs = Beliefs(estimate, codes, ledger.now if time is None else time, planned, self._normals)
            chosen = self._choose(beliefs, self._domain(beliefs, region))
            forecast = _forecast(beliefs, chosen) if self.setup.model.drift == "auto" else None
        where = chosen.arm if isinstance(ledger.space, Arms) else ledger.space.values(chosen.codes)
        return [*self._adviser.news(), Ask(where, context, time, forecast)]

    def _domain(self, beliefs: Beliefs, region: Region) -> Domain:
        estimate = beliefs.estimate
        if not beliefs.posterior.lists_arms and (estimate.space.rows is None or estimate.arm_count > MAX_SCORED):
            return search_for(beliefs, self.regions.proposals, region, self.setup.repeats)
        on_offer = region.arms()
        return Listed(estimate.every_arm if on_offer is None else estimate.every_arm.only(np.flatnonzero(on_offer)))


class _Plans:
    """What a policy works out ahead under one estimate, for the next rounds."""

    def __init__(self, policy: Policy, estimate: Estimate) -> None:
        self.estimate = estimate
        self._policy = policy
        self._outlook = Outlook(estimate.fitted)
        self._ahead: dict[int, float] = {}

    def of_round(self, t: int) -> float:
        if t not in self._ahead:
            rounds = np.arange(t, t + self._policy._needs.foresight)
            plan = self._policy._plan(self._outlook, rounds)
            self._ahead = dict(zip(rounds.tolist(), plan.tolist(), strict=True))
        return self._ahead[t]


def _forecast(beliefs: Beliefs, chosen: Point) -> list[float] | None:
    """The reward's mean and standard deviation, against which the ledger watches for a jump."""
    if beliefs.estimate.done < WATCH_AFTER:
        return None
    view = beliefs.posterior.at(single(chosen), beliefs.context)
    mean, spread = beliefs.estimate.fitted.likelihood.forecast(view.mean.item(), view.variance.item())
    return [mean, spread] if math.isfinite(mean) and 0 < spread < math.inf else None
