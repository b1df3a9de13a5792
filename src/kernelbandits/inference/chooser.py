"""One ask: from the history to the point that the policy scores highest."""

import math
from contextlib import nullcontext

import numpy as np

from kernelbandits._numeric import Bools, Floats, one_thread
from kernelbandits._randomness import Normals
from kernelbandits.inference.belief import LiveBelief, Round
from kernelbandits.inference.candidates import Candidates, Rows, scores_every_arm, view_of
from kernelbandits.inference.engine import SMALL, Engine
from kernelbandits.inference.learner import Learner
from kernelbandits.inference.offers import Offers
from kernelbandits.inference.outlook import Outlook
from kernelbandits.inference.pending import Scratch
from kernelbandits.inference.rivals import Rivals
from kernelbandits.inference.search import Proposals
from kernelbandits.inference.searcher import Searcher
from kernelbandits.policies import EliminationUCB
from kernelbandits.posterior.basis import Basis
from kernelbandits.posterior.drifting import Drifting
from kernelbandits.posterior.prior import View
from kernelbandits.posterior.root import Root
from kernelbandits.spaces import Arms, Value
from kernelbandits.study import events
from kernelbandits.study.history import Event, History, Point

WATCH_AFTER = 20  # results before forecasts are checked for jumps


class Chooser:
    def __init__(self, history: History) -> None:
        self.history, self.policy = history, history.setup.policy
        self.learner, self.offers, self.normals = Learner(history), Offers(history), Normals(history.setup.seed)
        self._scratch, self._proposals = Scratch(), Proposals(history.space)
        self._rivals = Rivals(history, self.policy) if isinstance(self.policy, EliminationUCB) else None
        self._outlook: Outlook | None = None
        self._belief: LiveBelief | None = None
        self._plain = self.policy._compiles and history.setup.repeats and isinstance(history.space, Arms)
        self._plain &= not self.learner.learned

    @property
    def proposals(self) -> Proposals:
        if self._proposals.space is not self.history.space:
            self._proposals = Proposals(self.history.space)
        return self._proposals

    def ask(self, context: list[Value] | None, available: Bools | None, time: float | None, sweep: bool) -> list[Event]:
        """With `sweep`, overdue trials expire first."""
        history, setup = self.history, self.history.setup
        if self._plain and available is None and not (history.pending or history.retired or history.failures.streaks):
            engine = self.learner.current(asking=True)
            if type(state := engine.state) is Root and len(state.mean) <= SMALL:
                return [["ask", self._plain_arm(engine, state), None, time]]
        when = history.now if time is None else time
        news = events.overdue(history, when) if sweep else []
        codes = setup.context.codes(context) if setup.context and context else ()
        mask, expiring = self.offers.arms(available, not setup.repeats), {event[1] for event in news}
        with nullcontext() if self._small else one_thread():
            if self._rivals:
                sources = [(rival.engine, rival.scratch) for rival in self._rivals.current()]
            else:
                sources = [(self.learner.current(asking=True), self._scratch)]
                news += self.learner.news()
            rounds = [Round(e, scratch.of(e, when, expiring), _gain(e), codes) for e, scratch in sources]
            chosen, space = self._best_point(rounds, mask), history.space
            point: Point = int(chosen.rows[0]) if isinstance(space, Arms) else space.values(chosen.codes[0].tolist())
            return [*news, ["ask", point, context, time, *self._forecast(rounds[0], chosen)]]

    @property
    def _small(self) -> bool:
        """Whether the posterior is sure to be a `Root` on few arms, whatever this ask rebuilds."""
        history, setup = self.history, self.history.setup
        stated = not (self.learner.learned or setup.model.drift or setup.context or history.off_list or self._rivals)
        return stated and history.space.rows is not None and len(history.space.rows) <= SMALL

    def _plain_arm(self, engine: Engine, state: Root) -> int:
        """The general path's choice when every arm is open and nothing is pending, with fewer steps."""
        now = Round(engine, state, state.gain, ())
        if self._belief is not None and self._belief.view is state:
            self._belief.renew(now, self._planned(now))
        else:
            self._belief = LiveBelief(now, state, None, self._planned(now), self.normals)
        return int(self.policy.score(self._belief).argmax())

    def _planned(self, now: Round) -> float:
        if self._outlook is None or self._outlook.engine is not now.engine:
            self._outlook = Outlook(now.engine)
        return self._outlook.planned(self.policy, now.trial + 1)

    def _best_point(self, rounds: list[Round], mask: Bools | None) -> Candidates:
        unlisted = [now for now in rounds if not scores_every_arm(now.engine, now.posterior)]
        if unlisted:
            searcher = Searcher(unlisted[0], self.proposals, self.offers, mask, not self.history.setup.repeats)
            return searcher.choose(lambda candidates: self._score(rounds, candidates))
        arm = self._best_arm(rounds, mask)
        return Candidates(self.history.space.rows[arm : arm + 1], np.array([arm]))  # type: ignore[index]

    def _best_arm(self, rounds: list[Round], mask: Bools | None) -> int:
        if mask is None:
            return int(self._score(rounds, None).argmax())
        rows = np.flatnonzero(mask)
        open_arms = Candidates(self.history.space.rows[rows], rows)  # type: ignore[index]
        return int(rows[self._score(rounds, open_arms, among_all=True).argmax()])

    def _score(self, rounds: list[Round], candidates: Candidates | None, among_all: bool = False) -> Floats:
        planned, beliefs = self._planned(rounds[0]), []
        for now in rounds:
            view = view_of(now.engine, now.posterior, None if among_all else candidates, now.context)
            view = Rows(view, candidates.rows) if among_all and candidates else view
            beliefs.append(LiveBelief(now, view, candidates, planned, self.normals))
        belief = beliefs[0]
        if self.policy._compiles:
            return self.policy.score(belief)
        belief.mean, belief.rivals = belief.mean.copy(), beliefs if self._rivals else ()
        scores = np.asarray(self.policy.score(belief), dtype=float)
        if scores.shape != belief.std.shape or math.isnan(scores.max()):
            problem = f"shape {scores.shape}" if scores.shape != belief.std.shape else "NaN"
            raise ValueError(
                f"{type(self.policy).__name__}.score must return one number for each of the {len(belief.std)} "
                f"candidates, got {problem}"
            )
        return scores

    def _forecast(self, now: Round, chosen: Candidates) -> list[list[float]]:
        """The reward's mean and standard deviation, against which a jump shows."""
        engine, regime = now.engine, now.engine.regime
        if engine.model.drift != "auto" or len(self.history.results) < WATCH_AFTER:
            return []
        if isinstance(now.posterior, Basis) and now.posterior.tracked:
            view: View = Rows(view_of(engine, now.posterior, None, ()), chosen.rows)
        else:
            view = view_of(engine, now.posterior, chosen, now.context)
        spread = regime.scale * math.sqrt(abs(view.variance[0]) + regime.prior.regularizer)
        forecast = [regime.shift + regime.scale * float(view.mean[0]), spread]
        return [forecast] if spread > 0 and all(map(math.isfinite, forecast)) else []


def _gain(engine: Engine) -> float:
    return engine.state.basis.gain if isinstance(engine.state, Drifting) else engine.state.gain
