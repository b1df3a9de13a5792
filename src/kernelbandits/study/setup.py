"""A bandit's settings, checked as a whole when it is built, and the checks on values that depend on them alone."""

import math
from dataclasses import dataclass, field
from itertools import repeat
from typing import Any

from kernelbandits._checks import finite, flag, positive, shown
from kernelbandits.kernels import Precomputed
from kernelbandits.kernels.base import leaves
from kernelbandits.kernels.binding import bind
from kernelbandits.ledger.ledger import Ledger
from kernelbandits.model import Model
from kernelbandits.policies import AutoUCB, Policy
from kernelbandits.posterior.encoding import Encoding, indexed_by_arm
from kernelbandits.spaces import Arms, Box, Value

# A posterior divides rewards by λ, which is the noise's variance. Below the first, the second keeps that finite.
SMALL_NOISE = 1e-3
MAX_EXACT_REWARD = 1e250


@dataclass(frozen=True)
class Setup:
    """The arguments of `Bandit`. A field that is added later needs a default, which older studies then take.

    `labels` is free JSON that is stored with the study, such as the name of the reward's column.
    """

    space: Arms | Box
    context: Box | None = None
    model: Model = field(default_factory=Model)
    policy: Policy = field(default_factory=AutoUCB)
    direction: str = "maximize"
    repeats: bool = True
    expire_after: float | None = None
    seed: int = 0
    labels: dict[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if not isinstance(self.model, Model):
            raise TypeError(f"model must be a Model, such as Model(Matern(2.5, 0.2)), got {shown.repr(self.model)}")
        if not isinstance(self.policy, Policy):
            raise TypeError(f"policy must be a Policy, such as IGPUCB(), got {shown.repr(self.policy)}")
        if self.direction not in ("maximize", "minimize"):
            raise ValueError(f"direction must be 'maximize' or 'minimize', got {self.direction!r}")
        object.__setattr__(self, "repeats", flag("repeats", self.repeats))
        if self.expire_after is not None:
            object.__setattr__(self, "expire_after", positive("expire_after", self.expire_after))
        self.policy._check_suits(self.model)
        for model in self._models:
            self._check_fit_to_space(model)

    @property
    def sign(self) -> float:
        """What turns the user's rewards into ones of which more is better."""
        return 1.0 if self.direction == "maximize" else -1.0

    @property
    def forgets(self) -> bool:
        """Whether old results count for less than new ones."""
        return bool(self.model.drift or self.policy._needs.window)

    @property
    def wants_grid(self) -> bool:
        """Whether the policy's regret bound would cover this box, if it played on a grid."""
        is_plain_box = self.space.rows is None and self.context is None and self.repeats
        return self.policy._needs.grid and is_plain_box and not self.model.learned and not self.forgets

    @property
    def indexed_by_arm(self) -> bool:
        """Whether the model knows the listed arms only."""
        return any(map(indexed_by_arm, self._models))

    def new_ledger(self) -> Ledger:
        return Ledger(self.space, self.context, self.sign)

    def checked_context(self, context: Any) -> list[Value] | None:
        """A context's values. They are seen, not chosen, so a number may lie outside its declared range."""
        declared = self.context
        if declared is None:
            if context is not None:
                raise ValueError(f"context={shown.repr(context)} was given, but the bandit was built without context=")
            return None
        if context is None:
            raise ValueError(f"this bandit has a context: pass context= with the keys {list(declared.columns)}")
        return declared.values(declared.codes(declared.meant(context, "context")))

    def checked_reward(self, reward: Any) -> float:
        number = float(reward) if isinstance(reward, float) else finite("reward", reward)
        if abs(number) <= MAX_EXACT_REWARD:
            return number
        finite("reward", number)
        noise = self.model.noise if self.model.regularizer is None else math.sqrt(self.model.regularizer)
        if noise is not None and noise < SMALL_NOISE:
            raise ValueError(
                f"reward must lie within ±{MAX_EXACT_REWARD:g} under a model with so little noise, got {number!r}; "
                "rescale the rewards, and report a bad setting as failed"
            )
        return number

    @property
    def _models(self) -> list[Model]:
        return [self.model, *self.policy._other_models(self.model)]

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
