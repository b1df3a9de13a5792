"""Optuna's sampler interface."""

import threading
import zlib
from typing import Any

import numpy as np
from optuna.distributions import BaseDistribution
from optuna.samplers import BaseSampler
from optuna.study import Study, StudyDirection
from optuna.trial import FrozenTrial

from kernelbandits._checks import shown, whole
from kernelbandits._randomness import seed_from
from kernelbandits.gp.model import Model
from kernelbandits.optuna._dimensions import value_at
from kernelbandits.optuna._mirror import Mirror
from kernelbandits.policies import Policy
from kernelbandits.study.setup import MAX_OBJECTIVES


class Sampler(BaseSampler):
    """Chooses a study's trials with a `Bandit`, which it keeps from one trial to the next.

    It honours the constraints of `trial.set_constraint`, and with several objectives explores their front.

    Args:
        seed: Makes a study with one worker repeatable. Workers may share a seed.
        model: What is assumed, in the objectives' units. By default everything is learned.
        policy: The rule for choosing; by default `AutoUCB()`.
    """

    def __init__(self, seed: int | None = None, *, model: Model | None = None, policy: Policy | None = None) -> None:
        for name, value, kind in (("model", model, Model), ("policy", policy, Policy)):
            if value is not None and not isinstance(value, kind):
                raise TypeError(f"{name} must be a kernelbandits.{kind.__name__}, got {shown.repr(value)}")
        self._seed = seed_from(None if seed is None else whole("seed", seed, 0))
        self._settings = {"model": model, "policy": policy}
        self._lock = threading.Lock()
        self._mirror: Mirror | None = None
        self._study_key: object = None
        self._trial_key: object = None

    def _follow(self, study: Study, trial: FrozenTrial) -> Mirror:
        """The mirror of this study, brought up to date once for each trial. Hold the lock."""
        trial_key = study.study_name, trial.number, trial.datetime_start
        if self._mirror is not None and trial_key == self._trial_key:
            return self._mirror
        # From the storage, because Hyperband hands samplers a study that shows one bracket's trials.
        trials = study._storage.get_all_trials(study._study_id, deepcopy=False)  # noqa: SLF001
        study_key = study.study_name, study.directions, trials[0].datetime_start if trials else None
        mirror, self._mirror = self._mirror, None  # an interrupted update is started afresh
        if mirror is None or study_key != self._study_key:
            signs = [1.0 if each == StudyDirection.MAXIMIZE else -1.0 for each in study.directions]
            mirror = Mirror(signs, self._seed, self._settings)
        mirror.update(trials, trial.number)
        self._mirror, self._study_key, self._trial_key = mirror, study_key, trial_key
        return mirror

    def _sample(self, mirror: Mirror, trial: FrozenTrial, name: str, distribution: BaseDistribution) -> Any:
        for group in mirror.groups:
            if proposed := group.value(trial, name, distribution):
                return proposed[0]
        rng = np.random.default_rng([self._seed, max(trial.number, 0), zlib.crc32(name.encode(errors="replace"))])
        return value_at(distribution, rng.random())

    def before_trial(self, study: Study, trial: FrozenTrial) -> None:
        """Refuse a study with too many objectives before any work is spent on it."""
        if (count := len(study.directions)) > MAX_OBJECTIVES:
            raise ValueError(
                f"the sampler takes at most {MAX_OBJECTIVES} objectives, and this study has {count}; combine some of "
                "them, or turn them into constraints with trial.set_constraint"
            )

    def infer_relative_search_space(self, study: Study, trial: FrozenTrial) -> dict[str, BaseDistribution]:
        """The parameters that every result so far has had."""
        with self._lock:
            return dict(self._follow(study, trial).structure.shared)

    def sample_relative(
        self, study: Study, trial: FrozenTrial, search_space: dict[str, BaseDistribution]
    ) -> dict[str, Any]:
        """The bandit's next point."""
        with self._lock:
            mirror = self._follow(study, trial)
            return {name: self._sample(mirror, trial, name, each) for name, each in search_space.items()}

    def sample_independent(
        self, study: Study, trial: FrozenTrial, param_name: str, param_distribution: BaseDistribution
    ) -> Any:
        """A conditional parameter of the bandit's point; a random value for one that is new to its branch."""
        with self._lock:
            return self._sample(self._follow(study, trial), trial, param_name, param_distribution)

    def reseed_rng(self) -> None:
        """Does nothing: randomness follows from each trial's number, so workers already differ."""

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_lock": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _lock=threading.Lock())

    def __repr__(self) -> str:
        return f"Sampler({', '.join(f'{k}={v!r}' for k, v in self._settings.items() if v is not None)})"
