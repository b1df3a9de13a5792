"""A bandit's settings, checked as a whole when it is built, and the checks on values that depend on them alone."""

from dataclasses import dataclass, field
from datetime import timedelta
from itertools import repeat
from typing import Any

import numpy as np

from kernelbandits._caching import cached_property
from kernelbandits._censored import Bound, Reading
from kernelbandits._checks import flag, positive, shown
from kernelbandits._numeric import Floats
from kernelbandits._wording import by_reader
from kernelbandits.gp.adapting import watches_for_drift
from kernelbandits.gp.kernels import Precomputed
from kernelbandits.gp.kernels.base import leaves
from kernelbandits.gp.kernels.binding import bind
from kernelbandits.gp.model import Model, has_link
from kernelbandits.gp.posterior.encoding import Encoding, indexed_by_arm
from kernelbandits.inference.allocation import checked_floor
from kernelbandits.policies import AutoUCB, Policy
from kernelbandits.policies.proportional import Proportional
from kernelbandits.spaces import Arms, Box, Context, Value
from kernelbandits.spaces.box import MAX_LISTED
from kernelbandits.spaces.columns import MISSING, UnknownCategory
from kernelbandits.spaces.goal import REWARD, Goal
from kernelbandits.spaces.used import Where
from kernelbandits.study.clock import checked_window
from kernelbandits.study.ledger.ledger import Ledger
from kernelbandits.study.ledger.measurement import ByMetric, Measurement, Measures
from kernelbandits.study.measurement import checked_measure
from kernelbandits.study.metrics import Named, measured_by_name, named_metrics

MAX_OBJECTIVES = 8  # with more, nearly every point is on the front
MAX_CONSTRAINTS = 1000
NEEDS_A_LIST = (
    f"shares traffic among listed points: use Arms, or give each Real a step, for {MAX_LISTED:,} points at most"
)


@dataclass(frozen=True)
class Setup:
    """The arguments of `Bandit`. A field that is added later needs a default, which older studies then take.

    `labels` is free JSON that is stored with the study, such as the name of the reward's column.
    On `Arms`, `space` holds those that the study began with; the ledger has any that were added.
    """

    space: Arms | Box
    context: Context | None = None
    model: Model = field(default_factory=Model)
    policy: Policy = field(default_factory=AutoUCB)
    direction: str = "maximize"
    repeats: bool = True
    expire_after: float | timedelta | None = None
    seed: int = 0
    labels: dict[str, Any] = field(default_factory=dict)
    baseline: Where | None = None
    default_reward: ByMetric[Reading] | None = None
    metrics: Named = ()
    objective: tuple[str, ...] = ()
    constraints: tuple[str, ...] = ()
    safe: bool = False
    conservative: float | None = None
    max_step: float | None = None
    cost: str | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.model, Model):
            raise TypeError(f"model must be a Model, such as Model(Matern(2.5, 0.2)), got {shown.repr(self.model)}")
        if not isinstance(self.policy, Policy):
            raise TypeError(f"policy must be a Policy, such as IGPUCB(), got {shown.repr(self.policy)}")
        if self.direction not in ("maximize", "minimize"):
            raise ValueError(f"direction must be 'maximize' or 'minimize', got {self.direction!r}")
        object.__setattr__(self, "repeats", flag("repeats", self.repeats))
        if self.expire_after is not None:
            object.__setattr__(self, "expire_after", checked_window("expire_after", self.expire_after))
        self._check_goal()
        self._check_caution()
        if self.default_reward is not None:
            object.__setattr__(self, "default_reward", self._checked_default())
        if self.policy._needs.listed and self.space.rows is None:
            raise ValueError(f"{type(self.policy).__name__} {NEEDS_A_LIST}")
        if isinstance(self.policy, Proportional) and self.space.rows is not None:
            checked_floor(self.policy.floor, len(self.space.rows))
        for objective in self.goal.objectives:
            for metric in objective.metrics:
                self.policy._check_suits(self.models[metric])
        self.policy._check_suits_goal(self.goal)
        for model in self._models:
            self._check_fit_to_space(model)

    @cached_property
    def goal(self) -> Goal:
        """For the space that the study began with; the ledger's follows its changes."""
        return Goal.of(vars(self))

    @cached_property
    def models(self) -> dict[str, Model]:
        """Each metric's."""
        return {name: model or self.model for name, model in self.metrics} or {REWARD: self.model}

    @property
    def sign(self) -> float:
        """What turns the objective into one of which more is better."""
        return self.goal.sign

    @property
    def forgets(self) -> bool:
        """Whether old results count for less than new ones."""
        return bool(any(model.drift for model in self.models.values()) or self.policy._needs.window)

    def watches_for_drift(self, metric: str) -> bool:
        """A policy with a window forgets in its own way."""
        return watches_for_drift(self.models[metric]) and not self.policy._needs.window

    @property
    def wants_grid(self) -> bool:
        """Whether the policy's regret bound would cover this box, if it played on a grid."""
        model = self.models[self.goal.primary_metric]
        is_plain_box = self.space.rows is None and self.context is None and self.repeats
        is_plain_model = not (model.learned or self.forgets or has_link(model))
        is_free = self.goal.is_single_metric and not (
            self.constraints or self.max_step or self.cost or self.conservative is not None
        )
        return self.policy._needs.grid and is_plain_box and is_plain_model and is_free

    @property
    def indexed_by_arm(self) -> bool:
        """Whether the model knows the listed arms only."""
        return any(map(indexed_by_arm, self._models))

    def new_ledger(self) -> Ledger:
        return Ledger(self.goal, self.default_reward)

    def check_width(self, space: Arms | Box) -> None:
        """Refuse a space that has grown too many categories for the model."""
        for model in self.models.values():
            Encoding(model, space, self.context)

    def check_may_learn(self, metric: str) -> None:
        """Refuse a model into which an earlier study cannot enter."""
        model = self.models[metric]
        if not {"kernel", "mean"} <= set(model.learned) or self.policy._other_models(model):
            raise ValueError(
                "to learn from an earlier study, the model must leave its kernel and its mean to be learned"
            )

    def measured(self, reward: Any, n: Any = 1, sem: Any = None, earlier: Measures | None = None) -> Measures:
        """The arguments of `tell`, checked. If a result is being corrected, what is `...` stays as it was `earlier`."""
        if self.metrics:
            return measured_by_name(self.models, reward, n, sem, earlier)
        if earlier:
            given = zip((reward, n, sem), earlier[0] or (None, 1, None), strict=True)
            reward, n, sem = (old if new is ... else new for new, old in given)
        return (checked_measure(self.model, reward, n, sem),)

    def checked_reward(self, reward: Any) -> ByMetric[Reading]:
        """As a trial would show it."""
        return Measurement.of(self.goal.named, self.measured(reward)).reward

    def checked_context(self, context: Any) -> list[Value] | None:
        """A context's values, one for each of its columns."""
        declared = self.context
        if declared is None:
            if context is not None:
                raise ValueError(f"context={shown.repr(context)} was given, but the bandit was built without context=")
            return None
        if context is None:
            raise ValueError(f"this bandit has a context: pass context= with the keys {list(declared.inputs)}")
        try:
            values = declared.checked(context)
        except UnknownCategory as error:
            remedy = by_reader(programmer="add it with update, or declare other=True", page="add it to the study first")
            raise ValueError(f"{error} (if it is a new one, {remedy})") from None
        if self.needed_context and None in values:
            self.require_context(np.array([declared.codes(values)]))
        return values

    def require_context(self, codes: Floats) -> None:
        """Refuse rows of a context's codes in which a value is missing that cannot be done without."""
        for place, (name, user) in self.needed_context.items():
            if (codes[:, place] == MISSING).any():
                raise ValueError(f"the context lacks a value for {name!r}, and {user} needs one")

    @cached_property
    def needed_context(self) -> dict[int, tuple[str, str]]:
        """For each column of the context that cannot be missing, its name and what needs it, by its place."""
        needed = {}
        has_own_kernel = any(model.kernel is not None for model in self._models)
        for place, (name, column) in enumerate(self.context.columns.items()) if self.context else ():
            if name in self.goal.named_inputs or (self.goal.cost and name in self.goal.cost.names):
                needed[place] = name, "the objective or a constraint" if name in self.goal.named_inputs else "the cost"
            elif has_own_kernel and not column.categories:
                needed[place] = name, "a kernel that you give"
        return needed

    def _check_goal(self) -> None:
        object.__setattr__(self, "metrics", named_metrics(self.metrics))
        object.__setattr__(self, "objective", _texts("objective", self.objective, MAX_OBJECTIVES))
        object.__setattr__(self, "constraints", _texts("constraints", self.constraints, MAX_CONSTRAINTS))
        object.__setattr__(self, "cost", None if self.cost == "" else self.cost)
        vectors = {*self.space.vectors, *(self.context.vectors if self.context else ())}
        if taken := [name for name in self.goal.named if name in self.goal.columns or name in vectors]:
            raise ValueError(f"{taken[0]!r} names both a metric and an input")
        self.goal.signs  # noqa: B018, which reads every expression

    def _check_caution(self) -> None:
        object.__setattr__(self, "safe", flag("safe", self.safe))
        for name in ("conservative", "max_step"):
            if (share := getattr(self, name)) is not None:
                object.__setattr__(self, name, positive(name, share, or_zero=name == "conservative"))
                if share > 1:
                    raise ValueError(f"{name} is a share, such as 0.1, so it is at most 1; got {share!r}")
        if self.safe and not self.goal.outcome_constraints:
            raise ValueError("safe=True needs a constraint on a metric, such as 'p99 <= 200'")
        if (self.safe or self.conservative is not None) and self.baseline is None:
            raise ValueError(f"{'safe=True' if self.safe else 'conservative'} needs a baseline to fall back on")
        if self.conservative is not None and len(self.goal.objectives) > 1:
            raise ValueError("conservative needs one objective, whose sum it guards")

    def _checked_default(self) -> ByMetric[Reading]:
        if self.expire_after is None:
            raise ValueError("default_reward needs expire_after, the length of the window in which a result may come")
        try:
            if any(each and isinstance(each[0], Bound) for each in self.measured(self.default_reward)):
                raise ValueError("it cannot be a bound")
            return self.checked_reward(self.default_reward)
        except (TypeError, ValueError) as error:
            raise type(error)(f"default_reward: {error}") from None

    @property
    def _models(self) -> list[Model]:
        return [*self.models.values(), *self.policy._other_models(self.models[self.goal.primary_metric])]

    def _check_fit_to_space(self, model: Model) -> None:
        parts = leaves(model.kernel) if model.kernel else []
        sizes = [("the Precomputed matrix", len(part.values)) for part in parts if isinstance(part, Precomputed)]
        if isinstance(model.mean, tuple):
            sizes.append(("mean", len(model.mean)))
        for what, size in sizes:
            if not isinstance(self.space, Arms):
                raise ValueError(f"{what} is indexed by arm, so the space must be Arms(...), got a dict of parameters")
            if size != len(self.space):
                raise ValueError(f"{what} must have one entry per arm ({len(self.space):,}), got {size:,}")
        encoding = Encoding(model, self.space, self.context)
        if model.kernel is not None:
            bind(model.kernel, encoding.sizes, repeat(1.0), encoding.arm_column)


def _texts(name: str, given: Any, most: int) -> tuple[str, ...]:
    texts = [given] if isinstance(given, str) else given
    if not isinstance(texts, list | tuple):
        raise TypeError(f"{name} must be text or a list of texts, got {shown.repr(given)}")
    if len(texts) > most:
        raise ValueError(f"{name} is limited to {most:,} expressions, got {len(texts):,}")
    return tuple(texts)
