"""`freeze()`: the contents of a frozen policy's file, from a study."""

import hashlib
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np

from kernelbandits._numeric import Bools, Ints
from kernelbandits._randomness import Stream, generator
from kernelbandits.frozen.draws import Metric
from kernelbandits.frozen.file import packed
from kernelbandits.frozen.policy import FrozenPolicy
from kernelbandits.gp.estimate import Estimate
from kernelbandits.gp.posterior.encoding import seldom_repeats
from kernelbandits.inference.allocation import checked_floor
from kernelbandits.policies.auto import DRAW_WIDTH
from kernelbandits.spaces import Arms, Box
from kernelbandits.spaces.coding import encode_space
from kernelbandits.spaces.feasible.feasible_set import ArmsExhausted
from kernelbandits.spaces.frames import Labels
from kernelbandits.study.asking.chooser import Chooser
from kernelbandits.study.freezing import optimism
from kernelbandits.study.freezing.learning import LogLearner
from kernelbandits.study.freezing.linear import LinearModel
from kernelbandits.study.freezing.metrics import (
    count_of_draws,
    in_users_units,
    linear_model,
    table_sizes,
    tabulated,
    tabulated_contexts,
)
from kernelbandits.study.ledger.ledger import Ledger
from kernelbandits.study.logs.provenance import Provenance
from kernelbandits.study.logs.rows import Headers
from kernelbandits.study.setup import NEEDS_A_LIST, Setup

USUAL_FLOORS = 0.01  # of all the arms together

Improve = Callable[[str, Estimate, LinearModel, np.random.Generator], LinearModel]


def freeze(
    chooser: Chooser, floor: float | None, provenance: Provenance | None = None, improve: Improve | None = None
) -> FrozenPolicy:
    """Draw from the posterior of each metric, and pack the draws with all else that a choice needs.

    With a log, `improve` updates a metric's linear model from it, and `provenance` includes its rows.
    """
    setup, ledger = chooser.setup, chooser.ledger
    goal, sizes = ledger.goal, _sizes(setup, ledger)
    allowed, avoided = chooser.feasible_sets.in_any_context()
    floor = _checked(floor, allowed)
    if setup.safe:
        assert sizes is not None
        allowed = np.array([_safe(chooser, context, len(allowed)) for context in tabulated_contexts(sizes)])

    metrics: dict[str, Metric] = {}
    estimates = {name: chooser.surrogates[name].sync(as_for_ask=False) for name in goal.used}
    count = min(count_of_draws(each, sizes) for each in estimates.values())
    knows_anything = any(map(_knows_anything, estimates.values()))
    for name, estimate in estimates.items() if knows_anything else ():
        rng = generator(estimate.use.seed, Stream.FROZEN, ledger.arrivals)
        if sizes is not None:
            metrics[name] = tabulated(estimate, sizes, ledger.now, count, rng)
            continue
        model = linear_model(estimate, ledger.now, optimism.MORE_DRAWS * count, rng)
        model = improve(name, estimate, model, rng) if improve else model
        if goal.is_single_metric:
            model, width = optimism.optimistic(model, estimate), optimism.WIDTH
        else:
            width = 1.0 if name in goal.constrained_metrics else DRAW_WIDTH
        metrics[name] = in_users_units(model.first(count), estimate, width)

    contents = {
        "study": hashlib.sha256(str(setup.seed).encode()).hexdigest()[:16],  # so that studies choose independently
        "arms": encode_space(listed_arms(goal.space)),
        "context": goal.context and encode_space(goal.context),
        "required": sorted(setup.needed_context),
        "direction": setup.direction,
        "reward": goal.label,
        "metrics": goal.named,
        "objective": goal.objective,
        "constraints": goal.constraints,
        "floor": floor,
        "allowed": allowed,
        "avoided": avoided,
        "sizes": np.empty(0, dtype=np.int64) if sizes is None else sizes,
        "draws": count,
        "posteriors": [[name, metric.stored()] for name, metric in metrics.items()],
        "fitted_on": (provenance or Provenance.of(ledger)).stored(),
    }
    if not goal.space.conditional:
        return FrozenPolicy(packed(contents, format=1))
    return FrozenPolicy(packed(contents | {"box": encode_space(goal.space), "codes": goal.space.rows}, format=2))


def freeze_with_log(setup: Setup, ledger: Ledger, floor: float | None, log: Any, headers: Headers) -> FrozenPolicy:
    """`ledger` is a copy of the study's, and takes in some of the log."""
    sizes = _sizes(setup, ledger)
    _checked(floor, Chooser(setup, ledger).feasible_sets.in_any_context()[0])  # before the log is read
    learner = LogLearner(setup, ledger, log, headers, sizes)
    return freeze(Chooser(setup, ledger), floor, learner.provenance, learner.improved)


def _knows_anything(estimate: Estimate) -> bool:
    """From results, from a given mean, or from an earlier study."""
    return bool(estimate.done or estimate.fitted.model.mean is not None or any(estimate.fitted.prior.slopes))


def listed_arms(space: Arms | Box) -> Arms:
    """An inactive parameter is None, so a conditional one is a column of categories."""
    if isinstance(space, Arms):
        return space
    assert space.rows is not None
    columns = zip(space.columns.items(), zip(*map(space.values, space.rows.tolist()), strict=True), strict=True)
    return Arms({name: (Labels if each.categories or each.when else list)(cells) for (name, each), cells in columns})


def _sizes(setup: Setup, ledger: Ledger) -> Ints | None:
    """Those of the table of contexts, if the policy has one. It refuses a study that cannot be frozen."""
    goal = ledger.goal
    if goal.space.rows is None:
        raise ValueError(f"a frozen policy {NEEDS_A_LIST}")
    if len(goal.objectives) > 1:
        raise ValueError("a frozen policy needs one objective; combine the several into one expression")
    if setup.conservative is not None or not setup.repeats:
        setting = "conservative" if setup.repeats else "repeats=False"
        raise ValueError(f"{setting} depends on every earlier choice, which a frozen policy does not see; use ask")
    sizes = table_sizes(goal.context)
    if setup.safe and sizes is None:
        raise ValueError("safe=True can be frozen only if the context is a few listed categories, or none; use ask")
    is_linear = all(seldom_repeats(setup.models[name], goal.space, goal.context) for name in goal.used)
    return None if is_linear and not setup.safe else sizes


def _checked(floor: float | None, allowed: Bools) -> float:
    if not (count := int(allowed.sum())):
        raise ArmsExhausted("every arm is retired, so there is no policy to freeze")
    return USUAL_FLOORS / count if floor is None else checked_floor(floor, count)


def _safe(chooser: Chooser, context: tuple[float, ...], arms: int) -> Bools:
    is_safe = np.zeros(arms, dtype=bool)
    with suppress(ArmsExhausted):
        is_safe[chooser.on_offer(context, chooser.ledger.now).arms] = True
    return is_safe
