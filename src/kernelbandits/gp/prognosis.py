"""Strata of results that should pay alike, for contexts that never come twice.

A *prognostic score* is the reward that a result's context would lead one to expect (Hansen 2008). Within a stratum of
it, a change in who comes does not pass for a change in f. Here it is a ridge regression's prediction from all the other
results, earlier and later alike, so it has no bias in time. It needs none of the study's fits.
"""

import numpy as np

from kernelbandits._numeric import Floats, Ints, firsts_and_inverse
from kernelbandits.gp.posterior.arrowhead import rows_by_arm

STRATA = 8  # of the score, each with equally many results
PENALTY = 1.0  # for features whose squares add up to about 1
FEW_FEATURES = 32  # whose absolute values count too, so that a peak, such as one at noon, is allowed for


def prognostic_strata(features: Floats, rewards: Floats, actions: Ints) -> Ints:
    """A number for each result, which it shares with those of its action that have about the same score.

    The score is the sum of a regression on all the results, and of one for each action on what that leaves.
    """
    if features.shape[1] <= FEW_FEATURES:
        features = np.hstack([features, abs(features)])
    rewards = rewards / (np.abs(rewards).max() or 1.0)  # so that no sum overflows
    residuals = _left_out(features, rewards)
    actions = firsts_and_inverse(actions)[1]
    for _, rows in rows_by_arm(actions):
        residuals[rows] = _left_out(features[rows], residuals[rows])
    scores = rewards - residuals
    return actions * STRATA + np.sort(scores).searchsorted(scores) * STRATA // len(scores)


def _left_out(X: Floats, y: Floats) -> Floats:
    """The leave-one-out residuals of a ridge regression about the means."""
    X, y = X - X.mean(axis=0), y - y.mean()
    if len(X) <= X.shape[1]:
        inverse = np.linalg.inv(X @ X.T + PENALTY * np.eye(len(X)))
        return inverse @ y / inverse.diagonal()  # type: ignore[no-any-return]
    gains = X @ np.linalg.inv(X.T @ X + PENALTY * np.eye(X.shape[1]))
    return (y - gains @ (y @ X)) / (1 - np.vecdot(gains, X))  # type: ignore[no-any-return]
