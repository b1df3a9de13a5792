"""Choices side by side, by the model's estimates, which allow for the blocks and the counts behind the results."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from kernelbandits import Best
from kernelbandits._numeric import Floats
from kernelbandits.plot.report.notation import Band
from kernelbandits.plot.report.subject import DELTA, Subject
from kernelbandits.spaces import Arms
from kernelbandits.spaces.expressions.evaluating import truth_at
from kernelbandits.spaces.expressions.intervals import Interval
from kernelbandits.spaces.points import NO_ARM
from kernelbandits.study.locating import point_at

Values = Mapping[str, Any]

MAX_COMPARED = 250  # of the choices tried that have the most pulls, and as many that have the best single results
LIKELY = 0.9  # the probability from which a report takes a thing to be so
TOO_UNCERTAIN = "too uncertain to recommend"
_PROBABLY = "probably breaks"


class Choice(NamedTuple):
    """One choice in one context.

    Attributes:
        arm: Its row, on `Arms`.
        objective: The estimate of the first.
        limited: That of each metric in a constraint.
        results: Their number, in any context; `pulls` stand behind them.
        objections: Why it is not to be used, in words, such as a constraint that it breaks.
        cautions: What may speak against it.
        margin: By how much its estimates meet the tightest outcome constraint; negative if they break it.
        is_ruled_out: Whether an objection is beyond doubt.
        is_passed_over: Whether its estimate beats the best choice's, and only doubt about a limit is against it.
    """

    params: dict[str, Any]
    arm: int | None
    objective: Band
    limited: dict[str, Band]
    results: int
    pulls: int
    is_baseline: bool
    objections: list[str]
    cautions: list[str]
    margin: float
    is_ruled_out: bool
    is_passed_over: bool = False

    @property
    def point(self) -> int | dict[str, Any]:
        """As a bandit's methods take it."""
        return self.params if self.arm is None else self.arm


def estimated(subject: Subject, codes: Floats, context: Values | None, arms: list[int] | None = None) -> list[Choice]:
    """The choices that have these codes. Their `arms` tell apart any that have the same."""
    space, setup = subject.space, subject.setup
    arms = [space.find(row) for row in codes] if arms is None else arms
    params = [space.params(row) for row in codes.tolist()]
    points = arms if isinstance(space, Arms) and NO_ARM not in arms else params

    def bands(metric: str | None) -> Floats:
        if not all(map(subject.has_results, [metric] if metric else subject.goal.aimed_at)):
            return np.tile([np.nan, -np.inf, np.inf], (len(codes), 1))
        at = subject.bandit.predict(points, delta=DELTA, context=context, metric=metric)
        return np.column_stack([at.mean, at.lower, at.upper])

    objective = bands(None)
    limited = {name: bands(name) for name in subject.goal.constrained_metrics}
    objections, cautions, margins = _against(subject, codes, context, limited)
    baseline = None if setup.baseline is None else point_at(space, setup.baseline)
    choices = []
    for row, arm in enumerate(arms):
        results, pulls = subject.counts_at(codes[row])
        if arm in subject.overview.retired:
            objections[row].append("retired")
        elif arm == NO_ARM if isinstance(space, Arms) else not space.holds(codes[row].tolist()):
            objections[row].append("not among today’s choices")
        firm = [text for text in objections[row] if not text.startswith(_PROBABLY)]
        choice = Choice(
            params=params[row],
            arm=arm if isinstance(space, Arms) and arm != NO_ARM else None,
            objective=subject.band(None, *objective[row].tolist()),
            limited={name: subject.band(name, *each[row].tolist()) for name, each in limited.items()},
            results=results,
            pulls=pulls,
            is_baseline=baseline is not None and (tuple(codes[row].tolist()), arm) == baseline,
            objections=firm or objections[row],
            cautions=[] if firm else cautions[row],
            margin=margins.item(row),
            is_ruled_out=bool(firm),
        )
        choices.append(choice)
    return choices


def described(subject: Subject, best: Best, context: Values | None) -> Choice:
    """The recommended choice, against which the library has found no objection, nor a caution if it is likely to do."""
    choice = at_params(subject, best.params, best.arm, context)
    return choice._replace(
        objective=subject.band(None, best.mean, best.lower, best.upper),
        objections=[],
        cautions=choice.cautions if may_break(best) else [],
        is_ruled_out=False,
    )


def may_break(best: Best) -> bool:
    """Whether it is not likely to meet the outcome constraints."""
    return best.probability is not None and best.probability < LIKELY


def beside(subject: Subject, best: Choice | None, choice: Choice) -> Choice:
    """A choice with a better estimate than the best one's was left aside for a reason, which it is then marked with."""
    if not best or choice.is_ruled_out or not subject.setup.sign * (choice.objective.mean - best.objective.mean) > 0:
        return choice
    doubts = choice.objections + choice.cautions
    return choice._replace(objections=doubts or [TOO_UNCERTAIN], cautions=[], is_passed_over=bool(doubts))


def at_params(subject: Subject, params: Values, arm: int | None, context: Values | None) -> Choice:
    codes = np.array([subject.space.codes(subject.space.ordered(params, "params"))])
    return estimated(subject, codes, context, None if arm is None else [arm])[0]


def compared(subject: Subject, context: Values | None) -> list[Choice]:
    """The choices that have been tried or, if those are many, the baseline and the likeliest to be good."""
    codes, setup = subject.tried.codes, subject.setup
    if len(codes) > 2 * MAX_COMPARED:
        received = subject.overview.received()
        leaders = received.codes[np.argsort(-setup.sign * received.rewards)[:MAX_COMPARED], : codes.shape[1]]
        baseline = [] if setup.baseline is None else [point_at(subject.space, setup.baseline).codes]
        most_pulled = codes[np.argsort(subject.tried.pulls, kind="stable")[-MAX_COMPARED:]]
        codes = np.unique(np.vstack([most_pulled, leaders, *baseline]), axis=0)
    return estimated(subject, codes, context) if len(codes) else []


def ranked(subject: Subject, best: Choice | None, others: list[Choice]) -> list[Choice]:
    """The best first, then those that could take its place, and then those against which there is an objection.

    Of those, the nearest to meeting the constraints come first. Choices that differ by less than is shown count as one.
    """
    sign = subject.setup.sign
    rest = [beside(subject, best, each) for each in others if not best or each.point != best.point]
    rest.sort(key=lambda each: (bool(each.objections), -min(each.margin, 0.0), -sign * each.objective.mean))
    by_name: dict[str, Choice] = {}
    for choice in [best, *rest] if best else rest:
        name = subject.notation.named(choice.params, choice.arm)
        if same := by_name.get(name):
            results, pulls = same.results + choice.results, same.pulls + choice.pulls
            choice = same._replace(results=results, pulls=pulls, is_baseline=same.is_baseline or choice.is_baseline)
        by_name[name] = choice
    return list(by_name.values())


def _against(
    subject: Subject, codes: Floats, context: Values | None, limited: Mapping[str, Floats]
) -> tuple[list[list[str]], list[list[str]], Floats]:
    """For each choice, the constraints that it breaks or probably breaks, those that it may break, and its margin."""
    goal, setup = subject.goal, subject.setup
    if setup.context:
        seen = setup.context.codes(setup.checked_context(context) or ())
        codes = np.column_stack([codes, np.tile(seen, (len(codes), 1))])
    objections: list[list[str]] = [[] for _ in codes]
    cautions: list[list[str]] = [[] for _ in codes]
    margins = np.full(len(codes), np.inf)
    limits = {text: f"the limit on {subject.notation.limited_by(text)}" for text in goal.constraints}
    for statement in goal.parameter_constraints:
        for row in np.flatnonzero(~(truth_at(statement.tree, goal.columns, codes) > 0)).tolist():
            objections[row].append(f"breaks {limits[statement.text]}")
    for margin in goal.outcome_constraints:
        inputs = goal.inputs(margin, codes)
        with np.errstate(all="ignore"):
            least, most = margin.bounds(inputs, {name: Interval(*limited[name].T[1:]) for name in margin.metrics})
            likely = margin.value(inputs | {name: limited[name][:, 0] for name in margin.metrics})
        margins = np.fmin(margins, likely)
        for row in np.flatnonzero(least < 0).tolist():
            if likely[row] < 0:
                objections[row].append(f"{'breaks' if most[row] < 0 else _PROBABLY} {limits[margin.text]}")
            else:
                cautions[row].append(f"may break {limits[margin.text]}")
    return _once(objections), _once(cautions), margins


def _once(texts: list[list[str]]) -> list[list[str]]:
    """A constraint such as `1 <= ph <= 3` has several parts, which all have its text."""
    return [list(dict.fromkeys(each)) for each in texts]
