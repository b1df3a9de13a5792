"""A linear model for any kernel, fitted to the posterior's mean and standard deviation in a sample of contexts."""

import math
from dataclasses import replace

import numpy as np

from kernelbandits._numeric import Floats
from kernelbandits.frozen.features import Features
from kernelbandits.gp.estimate import Estimate
from kernelbandits.gp.kernels.contextual import matern
from kernelbandits.gp.posterior.base import deviation
from kernelbandits.gp.posterior.basis import LANDMARKS
from kernelbandits.gp.posterior.scaling import scaling_for
from kernelbandits.inference.sampling import joint_errors
from kernelbandits.spaces import Context
from kernelbandits.spaces.columns import MISSING
from kernelbandits.spaces.points import Points
from kernelbandits.study.freezing.linear import LinearModel, contexts_seen, logged_among

CONTEXTS = 1024
HELD_OUT = 4  # one context in so many, by which the lengthscale is chosen
LENGTHS = (0.25, 0.5, 1.0, 2.0, 4.0)  # two typical contexts are √2 apart
SLIGHT = 1e-7  # of the largest eigenvalue; single precision could not tell a smaller one from rounding
RIDGE = 1e-6
MAX_ERROR = 0.3  # of the mean, beside its differences between the arms and its own standard deviation


def interpolated(
    estimate: Estimate, context: Context, time: float, count: int, rng: np.random.Generator
) -> LinearModel:
    """With `count` draws. Their correlations between the arms are those in one context."""
    every_arm, posterior = Points.every_arm(estimate.space), estimate.posterior.as_of(time)
    contexts = _sample(estimate, context, rng)
    moments = np.empty((len(contexts), 2, len(every_arm)))
    for row, codes in zip(moments, contexts.tolist(), strict=True):
        view = posterior.at(every_arm, tuple(codes))
        row[:] = view.mean, deviation(view.variance)
    normals = joint_errors(view, count, int(rng.integers(2**63))) / np.where(row[1] > 0, row[1], 1.0)

    # The draws are stored in single precision, which would lose the differences between rewards near 10⁹.
    level = float(moments[:, 0].mean())
    moments[:, 0] -= level
    is_held = np.arange(len(contexts)) % HELD_OUT == 0

    def error_with(features: Features) -> float:
        weights = _ridge(features(contexts[~is_held]), moments[~is_held, 0])
        return _spread(features(contexts[is_held]) @ weights - moments[is_held, 0])

    errors = {each: error_with(each) for each in (_features(context, contexts, length) for length in LENGTHS)}
    features = min(errors, key=errors.__getitem__)
    if errors[features] > MAX_ERROR * math.hypot(_spread(moments[:, 0]), *moments[:, 1].mean(keepdims=True).flat):
        raise ValueError(
            "under the kernel that you gave, the rewards vary with the context in too much detail for a frozen policy "
            "to follow them; leave the kernel out, or give it longer lengthscales"
        )
    design = features(contexts)
    mean, std = (_ridge(design, moments[:, part]).T for part in range(2))
    mean[:, -1] += level
    variances = (moments[:, 1] ** 2).mean(axis=0)
    return LinearModel(
        features, mean, normals.T[..., None] * std[:, None], lambda arm: variances[arm] * np.eye(features.size)
    )


def _sample(estimate: Estimate, context: Context, rng: np.random.Generator) -> Floats:
    """Some that have results, and more from the declared ranges. A number without a range varies about those seen."""
    seen = contexts_seen(estimate, CONTEXTS // 2)
    drawn = context.sample(CONTEXTS - len(seen), rng)
    for place, column in enumerate(context.columns.values()):
        if column.is_open and not column.categories and len(there := seen[seen[:, place] != MISSING, place]):
            drawn[:, place] = np.quantile(there, rng.random(len(drawn)))
    return rng.permutation(np.vstack([seen, drawn]))


def _features(context: Context, contexts: Floats, length: float) -> Features:
    """Every listed category has an indicator."""
    columns = list(context.columns.values())
    numeric = np.flatnonzero(~context.is_category)
    numbers = np.array([columns[i].features(contexts[:, i]) for i in numeric.tolist()]).reshape(-1, len(contexts)).T
    indicators = [(i, code) for i, column in enumerate(columns) for code in range(len(getattr(column, "values", ())))]
    indicated, codes = np.array(indicators, dtype=np.int64).reshape(-1, 2).T
    features = Features(
        numeric=numeric,
        logged=logged_among(context, numeric),
        scaling=scaling_for(numbers, [columns[i] for i in numeric.tolist()], is_context=False),
        indicated=indicated,
        codes=codes,
        frequencies=(contexts[:, indicated] == codes).mean(axis=0),
        scales=np.full(len(numeric) + len(codes), len(columns) ** -0.5),
        landmarks=np.empty((0, 0), np.float32),
        length=length,
        to_smooth=np.empty((0, 0), np.float32),
    )
    landmarks = features.numbers(contexts[:LANDMARKS]) * features.scales
    norms = np.vecdot(landmarks, landmarks)
    distances = np.sqrt(5 * abs(norms[:, None] + norms - 2 * landmarks @ landmarks.T)) / length
    values, vectors = np.linalg.eigh(matern(distances))
    kept = values > SLIGHT * values[-1]
    to_smooth = np.ascontiguousarray(vectors[:, kept] / np.sqrt(values[kept]), np.float32)
    return replace(features, landmarks=landmarks.astype(np.float32), to_smooth=to_smooth)


def _ridge(features: np.typing.NDArray[np.float32], targets: Floats) -> Floats:
    design = features.astype(float)
    return np.linalg.solve(design.T @ design + RIDGE * np.eye(design.shape[1]), design.T @ targets)


def _spread(values: Floats) -> float:
    """Between the arms in a context, since no choice depends on what all of them share."""
    return math.sqrt(values.var(axis=1).mean())
