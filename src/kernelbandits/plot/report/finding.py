"""What a study has found in one context, as numbers."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np

from kernelbandits import Advice, ArmsExhausted, Best, Certificate, Lift, NoBest
from kernelbandits._caching import cached_property
from kernelbandits.plot.report.choices import (
    LIKELY,
    TOO_UNCERTAIN,
    Choice,
    Values,
    at_params,
    beside,
    compared,
    described,
    estimated,
    ranked,
)
from kernelbandits.plot.report.subject import DELTA, Subject
from kernelbandits.spaces import Arms
from kernelbandits.study.locating import point_at

MAX_RIVALS = 50  # among more choices, or in a range, the runner-up is nearly identical to the best
EARLY_TRIALS = 9  # the choices that were made before much was known


class Comparison(NamedTuple):
    """The `lift` of the best choice over another, which has a `role`. `sign` is 1 if more is better.

    The interval of a lift allows for the best choice having been picked by the same results. The other is never picked
    for doing badly, which would flatter the lift: a runner-up is the closest rival, and an early trial a middling one.
    Only a baseline may have `objections` against it, and is then no rival.
    """

    role: Literal["the baseline", "the runner-up", "a typical early trial"]
    lift: Lift
    arm: int | None
    sign: float
    objections: Sequence[str] = ()

    @property
    def is_clear(self) -> bool:
        """Whether the whole interval favours the best choice."""
        return _favours(self.lift, self.sign)

    @property
    def chance(self) -> float:
        """That the best choice is the better."""
        return self.lift.probability if self.sign > 0 else 1 - self.lift.probability

    @property
    def greatest_loss(self) -> float:
        """By how much the other may be better, within the interval."""
        return -self.lift.lower if self.sign > 0 else self.lift.upper


def _favours(lift: Lift, sign: float) -> bool:
    return lift.lower > 0 if sign > 0 else lift.upper < 0


class Finding:
    """For a study with one objective. If there is no `best`, then `why_none` says why. The rest is found when read."""

    def __init__(self, subject: Subject, context: Values | None) -> None:
        self.subject = subject
        self.context = context
        self.best: Best | None = None
        self.why_none = ""
        self.is_exhausted = False
        try:
            self.best = subject.bandit.best(delta=DELTA, context=context)
        except NoBest as error:
            self.why_none = str(error)
        except ArmsExhausted:
            self.why_none, self.is_exhausted = "every choice has been retired or ruled out", True

    @cached_property
    def choice(self) -> Choice:
        """The best one, if there is one."""
        assert self.best
        return described(self.subject, self.best, self.context)

    @cached_property
    def ranking(self) -> list[Choice]:
        return ranked(self.subject, self.choice if self.best else None, compared(self.subject, self.context))

    @cached_property
    def comparison(self) -> Comparison | None:
        """With the baseline, unless that is the best or there is none; None if there is nothing to compare with."""
        subject, baseline = self.subject, self.subject.setup.baseline
        if baseline is not None and not self.choice.is_baseline:
            arm = baseline if isinstance(baseline, int) and isinstance(subject.space, Arms) else None
            assert self.baseline
            objections = [text for text in self.baseline.objections if text != TOO_UNCERTAIN]
            return Comparison("the baseline", self._lift_over(None), arm, subject.setup.sign, objections)
        is_short = subject.space.rows is not None and len(subject.space.rows) <= MAX_RIVALS
        other = self._runner_up() if is_short else self._typical_early_trial()
        if other is None:
            return None
        lift = self._lift_over(other)
        return Comparison("the runner-up" if is_short else "a typical early trial", lift, other.arm, subject.setup.sign)

    @cached_property
    def baseline(self) -> Choice | None:
        """Whether it was tried or not. None if it is the best choice, or there is none."""
        subject = self.subject
        if subject.setup.baseline is None or self.choice.is_baseline:
            return None
        codes, arm = point_at(subject.space, subject.setup.baseline)
        return beside(subject, self.choice, estimated(subject, np.array([codes]), self.context, [arm])[0])

    @cached_property
    def passed_over(self) -> Choice | None:
        """The most promising choice that looks clearly or noticeably better, but is not sure to keep to the limits."""
        if not (self.best and self.subject.goal.outcome_constraints):
            return None
        return next(filter(self._is_well_ahead, [*self.ranking, *filter(None, [self.baseline])]), None)

    def _is_well_ahead(self, other: Choice) -> bool:
        own, theirs = self.choice.objective, other.objective
        is_clear = theirs.lower > own.upper or theirs.upper < own.lower
        return other.is_passed_over and (is_clear or abs(theirs.mean - own.mean) > (self.advice.tolerance or 0.0))

    @property
    def rivalry(self) -> Comparison | None:
        """The comparison, if the other choice could be used in place of the best."""
        return None if self.comparison is None or self.comparison.objections else self.comparison

    @property
    def is_close(self) -> bool:
        """Whether the comparison leaves it open which is to be used."""
        return self.rivalry is not None and not self.rivalry.is_clear

    @property
    def is_unsure(self) -> bool:
        """Whether the best choice is not even likely to beat its rival."""
        return self.rivalry is not None and self.rivalry.chance < LIKELY

    @property
    def is_risky(self) -> bool:
        """Whether it is unsure, and the rival may be better by enough to matter."""
        return bool(self.is_unsure and self.rivalry and self.rivalry.greatest_loss > (self.advice.tolerance or 0.0))

    @property
    def is_tried(self) -> bool:
        """Whether the best choice has a result, or one that differs from it by less than is shown."""
        return bool(self.choice.results or self.ranking[0].results)

    @cached_property
    def advice(self) -> Advice:
        return self.subject.bandit.advice(context=self.context)

    @cached_property
    def certificate(self) -> Certificate | None:
        """Only one that is guaranteed."""
        if not (self.best and self.best.guaranteed):
            return None
        found = self.subject.bandit.certificate(DELTA, context=self.context)
        return found if found.guaranteed else None

    def beats(self, other: Choice) -> bool:
        """Whether the best choice is clearly better here than one from another context, or that one may not be used."""
        subject = self.subject
        if other.point == self.choice.point:
            return False
        is_ruled_out = bool(at_params(subject, other.params, other.arm, self.context).objections)
        return is_ruled_out or _favours(self._lift_over(other), subject.setup.sign)

    def _lift_over(self, other: Choice | None) -> Lift:
        """None stands for the baseline."""
        over = None if other is None else other.point
        return self.subject.bandit.lift(self.choice.point, over=over, delta=DELTA, context=self.context)

    def _runner_up(self) -> Choice | None:
        return next((choice for choice in self.ranking[1:] if not choice.objections), None)

    def _typical_early_trial(self) -> Choice | None:
        """The one of median estimate, among those that the best choice beats."""
        codes = self.subject.tried.codes[:EARLY_TRIALS]
        early = ranked(self.subject, self.choice, estimated(self.subject, codes, self.context))[1:]
        usable = [choice for choice in early if not choice.objections]
        return usable[len(usable) // 2] if usable else None
