"""Traffic tests, and the shares that they are to give out next."""

import numpy as np

from kernelbandits import ArmsExhausted
from kernelbandits._phrases import counted
from kernelbandits.gp.model import has_link
from kernelbandits.plot.report.choices import Choice, Values, beside, estimated
from kernelbandits.plot.report.finding import Finding
from kernelbandits.plot.report.subject import Subject
from kernelbandits.policies.proportional import Proportional
from kernelbandits.study.overview import Overview

MAX_ARMS = 200  # more are a screen of candidates, unless the policy shares traffic
MANY_PULLS = 20  # behind a typical result; more than anyone's replicates
FLOOR = 0.01  # which keeps every arm in the comparison of each day
MAX_FLOORS = 0.2  # of the traffic, in all
MAX_SHOWN = 50  # arms in the table
COUNTED = ("visitor", "visit", "user", "session", "view", "impression", "customer", "recipient", "email", "request")


def is_traffic_test(study: Overview) -> bool:
    """Whether it was made as one, or its policy draws by shares.

    So is a short list of arms whose results are counts, if those are mostly not of trials that were asked for.
    """
    setup, rows = study.setup, study.space.rows
    if rows is None or len(setup.objective) > 1 or setup.conservative is not None:
        return False
    if setup.labels.get("start") == "traffic" or isinstance(setup.policy, Proportional):
        return True
    if "start" in setup.labels or len(rows) > MAX_ARMS or not setup.repeats or 2 * study.imported < study.told:
        return False
    if any(has_link(setup.models[name]) for name in setup.goal.aimed_at):
        return bool(study.told or not study.pending)
    pulls = study.received().pulls
    return bool(len(pulls) and np.median(pulls) >= MANY_PULLS)


def floor_of(study: Overview) -> float:
    """The least share of an arm: the policy's, if it has one."""
    policy, rows = study.setup.policy, study.space.rows
    assert rows is not None
    return policy.floor if isinstance(policy, Proportional) else min(FLOOR, MAX_FLOORS / len(rows))


def per_count(subject: Subject) -> str:
    """As in " per visitor". Empty but for a traffic test whose objective is an average over those who were counted."""
    if not (subject.goal.objectives[0].is_linear and is_traffic_test(subject.overview)):
        return ""
    column = subject.schema.declared.get("n", "")
    one = column.lower().removesuffix("s")
    return f" per {one if one in COUNTED else 'observation'}"


def as_traffic(subject: Subject, results: int) -> str:
    """How long so many results take at the study's usual pace. Empty but for a traffic test that has dates."""
    trials = subject.trials
    times = trials.times if trials.has_dates else trials.days
    if times is None or subject.setup.context or not is_traffic_test(subject.overview):
        return ""
    _, daily = np.unique(np.floor(times[subject.with_results]), return_counts=True)
    days = results / float(np.median(daily))
    return "less than a day of traffic" if days < 0.75 else f"about {counted(round(days), 'day')} of traffic"


def why_not_the_leader(finding: Finding, shares: list[tuple[Choice, float]]) -> str:
    """Empty unless another choice gets the largest share."""
    if not (finding.best and shares):
        return ""
    (first, most), leader = shares[0], finding.choice
    if most <= sum(share for choice, share in shares if choice.point == leader.point):
        return ""
    if beside(finding.subject, leader, first).is_passed_over:
        why = "it looks better, and may yet turn out to keep to the limits"
    elif first.pulls < leader.pulls or first.objective.spread > leader.objective.spread:
        why = "it is less well known, so it may still turn out best"
    else:
        why = "the two are close, so it may still turn out best"
    notation = finding.subject.notation
    whom = f"For {notation.named(finding.context)}, more" if finding.context else "More"
    return f"{whom} goes to {notation.named(first.params, first.arm)} than to the leader because {why}."


def shares_of(subject: Subject, context: Values | None) -> list[tuple[Choice, float]]:
    """The arms that are not retired, each with its share, and the largest first. None has one if none may be used."""
    study, rows = subject.overview, subject.space.rows
    assert rows is not None
    try:
        shares = subject.bandit.allocation(floor=floor_of(study), context=context)
    except ArmsExhausted:
        return []
    arms = [arm for arm in np.argsort(-shares, kind="stable").tolist() if arm not in study.retired][:MAX_SHOWN]
    return list(zip(estimated(subject, rows[arms], context, arms), shares[arms].tolist(), strict=True))
