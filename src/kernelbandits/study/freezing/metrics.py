"""One metric's posterior in the form that a frozen policy holds."""

import math
from collections.abc import Iterator
from dataclasses import replace
from itertools import product
from typing import Any

import numpy as np

from kernelbandits._numeric import Floats, Ints
from kernelbandits.frozen.draws import Metric, Table
from kernelbandits.gp.estimate import Estimate
from kernelbandits.gp.likelihoods.gaussian import Gaussian
from kernelbandits.gp.likelihoods.link import Link
from kernelbandits.gp.posterior.basis import LANDMARKS
from kernelbandits.inference.metric import LEAST_SIZE, MetricPosterior, side_of
from kernelbandits.inference.sampling import OPTIMISM
from kernelbandits.spaces import Context
from kernelbandits.spaces.columns import MISSING
from kernelbandits.spaces.parameters import takes_others
from kernelbandits.spaces.points import Points
from kernelbandits.study.freezing.interpolating import interpolated
from kernelbandits.study.freezing.linear import LinearModel, from_basis

MAX_TABULATED = 4096  # contexts
MAX_JOINT = 4096  # arms in a joint draw; the errors of those that promise less are perfectly correlated
TABLE_DRAWS = 1024  # which give a probability to within 0.016
LINEAR_DRAWS = 16  # each costs a product with the features in every choice
LEAST_DRAWS = 4
USUAL_BYTES = 2**23  # of one metric's draws; where they would take more, there are fewer, …
MAX_BYTES = 2**26  # … and the fewest may take so many

_LINKS = {"bernoulli": "logistic", "poisson": "exp"}


def table_sizes(context: Context | None) -> Ints | None:
    """As `place_in_table` takes them; None unless the contexts are few combinations of listed categories."""
    columns = context.columns.values() if context else ()
    sizes = [column.categories + 1 for column in columns]
    is_few = all(column.categories and not takes_others(column) for column in columns)
    return np.array(sizes, dtype=np.int64) if is_few and math.prod(sizes) <= MAX_TABULATED else None


def tabulated_contexts(sizes: Ints) -> Iterator[tuple[float, ...]]:
    """Their codes, in the order of a `Table`."""
    return product(*([*map(float, range(size - 1)), MISSING] for size in sizes.tolist()))


def count_of_draws(estimate: Estimate, sizes: Ints | None) -> int:
    """For a table of these `sizes`, or else for a linear model."""
    context = estimate.fitted.encoding.context
    if sizes is None:
        assert context is not None
        most, each = LINEAR_DRAWS, 4 * estimate.arm_count * (len(context.columns) + LANDMARKS // 2)
    else:
        most, each = TABLE_DRAWS, 8 * estimate.arm_count * math.prod(sizes.tolist())
    if LEAST_DRAWS * each > MAX_BYTES:
        arms = MAX_BYTES // LEAST_DRAWS // (each // estimate.arm_count)
        raise ValueError(f"with this context a frozen policy is limited to {arms:,} arms, got {estimate.arm_count:,}")
    return min(max(USUAL_BYTES // each, LEAST_DRAWS), most)


def tabulated(estimate: Estimate, sizes: Ints, time: float, count: int, rng: np.random.Generator) -> Metric:
    """With `count` draws; or with 0, only the median."""
    every_arm, seed = Points.every_arm(estimate.space), int(rng.integers(2**63))

    def draws(context: tuple[float, ...]) -> Floats:
        at = replace(MetricPosterior.of(estimate, context, time), seed=seed).at(every_arm)
        if not count:
            return at.median[None]
        if len(every_arm) <= MAX_JOINT:
            return at.shifted(at.errors(count), clip=False)
        errors = rng.standard_normal((count, 1)) * at.latent_std
        promising = np.argsort(-(at.view.mean + OPTIMISM * at.latent_std), kind="stable")[:MAX_JOINT]
        errors[:, promising] = at.metric.at(every_arm.take(promising)).errors(count)
        return at.shifted(errors, clip=False)

    return Metric(Table(sizes, np.array(list(map(draws, tabulated_contexts(sizes))))))


def linear_model(estimate: Estimate, time: float, count: int, rng: np.random.Generator) -> LinearModel:
    encoding = estimate.fitted.encoding
    assert encoding.context is not None
    if weights := estimate.arm_weights(time):
        assert encoding.standardisers
        return from_basis(weights, encoding.standardisers[1], encoding.context, count, rng)
    return interpolated(estimate, encoding.context, time, count, rng)


def in_users_units(model: LinearModel, estimate: Estimate, width: float) -> Metric:
    """With the errors of the draws times `width`."""
    likelihood, sign = estimate.fitted.likelihood, estimate.data.sign
    side, least = side_of(estimate), LEAST_SIZE * likelihood.scale
    bounds: Any = (least if side > 0 else None, -least if side < 0 else None)
    if isinstance(likelihood, Link):
        return Metric(model.draws(sign * likelihood.size, width), _LINKS[likelihood.name], bounds=bounds)
    assert isinstance(likelihood, Gaussian) and not likelihood.warp.bend

    # Under a given kernel f is in the user's units, which single precision may not suit.
    level = float(model.mean[:, -1].mean())
    mean = model.mean - level * (np.arange(model.features.size) == model.features.size - 1)
    size = max(abs(mean).max(), abs(model.errors).max()) or 1.0
    tail = (sign, *likelihood.tail[:3]) if likelihood.has_tail else None
    shift = sign * (likelihood.shift + likelihood.scale * level)
    draws = replace(model, mean=mean).draws(sign / size, width)
    return Metric(draws, "identity", shift, likelihood.scale * float(size), tail, bounds)
