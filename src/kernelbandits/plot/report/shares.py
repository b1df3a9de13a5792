"""Traffic tests, and the shares that they are to give out next."""

import numpy as np

from kernelbandits import ArmsExhausted
from kernelbandits.gp.model import has_link
from kernelbandits.plot.report.choices import Choice, Values, estimated
from kernelbandits.plot.report.subject import Subject
from kernelbandits.policies.proportional import Proportional
from kernelbandits.study.overview import Overview

MAX_ARMS = 200  # more are a screen of candidates, unless the policy shares traffic
MANY_PULLS = 20  # behind a typical result; more than anyone's replicates
FLOOR = 0.01  # which keeps every arm in the comparison of each day
MAX_FLOORS = 0.2  # of the traffic, in all
MAX_SHOWN = 50  # arms in the table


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
