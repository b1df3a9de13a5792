"""An upper confidence bound in a frozen policy, at no cost to a choice: its bonus is regressed on the features.

The draws of Thompson sampling alone explore too much where one arm is clearly right, and too little where every arm is
expected to fail. With the bonus they can be much narrower. See `bounds_in_context` for the same rule in an ask.
"""

from dataclasses import replace

import numpy as np

from kernelbandits.gp.estimate import Estimate
from kernelbandits.policies.auto import LEAST_SLOPE
from kernelbandits.study.freezing.linear import LinearModel, contexts_seen

BONUS = 0.4  # standard deviations, where the link is not flat
WIDTH = 0.25  # of the draws' errors, beside that
MORE_DRAWS = 4  # times as many as the policy keeps, from which σ is estimated
CONTEXTS = 1024
RIDGE = 0.3


def optimistic(model: LinearModel, estimate: Estimate) -> LinearModel:
    """With about βσ added to the mean. β² is `BONUS`² less 2 ln of the link's relative slope at the highest mean."""
    features = model.features(contexts_seen(estimate, CONTEXTS)).astype(float)
    if not len(features):
        return model
    highest = (features @ model.mean.T).max(axis=1).tolist()
    slopes = np.maximum(list(map(estimate.fitted.likelihood.relative_slope, highest)), LEAST_SLOPE)
    widths = np.sqrt(BONUS**2 - 2 * np.log(slopes))
    bonuses = np.array([widths * np.sqrt(((features @ errors.T) ** 2).mean(axis=1)) for errors in model.errors])

    centre = features.mean(axis=0)
    centred = features - centre
    weights = np.linalg.solve(centred.T @ centred + RIDGE * np.eye(len(centre)), (bonuses @ centred).T).T
    weights[:, -1] = bonuses.mean(axis=1) - weights @ centre
    ids = tuple(each._replace(means=each.means + BONUS * np.sqrt(each.variances)) for each in model.ids)
    return replace(model, mean=model.mean + weights, ids=ids)
