"""A bandit's settings, checked as a whole when it is built, and the checks on values that depend on them alone."""

from dataclasses import dataclass, field
from itertools import repeat
from typing import Any

from kernelbandits._checks import flag, positive, shown
from kernelbandits.kernels import Precomputed
from kernelbandits.kernels.base import leaves
from kernelbandits.kernels.binding import bind
from kernelbandits.ledger.events import Where
from kernelbandits.ledger.ledger import Ledger
from kernelbandits.model import Model, has_link
from kernelbandits.policies import AutoUCB, Policy
from kernelbandits.policies.proportional import Proportional, checked_floor
from kernelbandits.posterior.encoding import Encoding, indexed_by_arm
from kernelbandits.spaces import Arms, Box, Value
from kernelbandits.spaces.box import MAX_LISTED
from kernelbandits.spaces.columns import UnknownCategory
from kernelbandits.study.measurement import measured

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
    context: Box | None = None
    model: Model = field(default_factory=Model)
    policy: Policy = field(default_factory=AutoUCB)
    direction: str = "maximize"
    repeats: bool = True
    expire_after: float | None = None
    seed: int = 0
    labels: dict[str, Any] = field(default_factory=dict)
    baseline: Where | None = None
    default_reward: float | None = None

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
        if self.default_reward is not None:
            object.__setattr__(self, "default_reward", self._checked_default())
        if self.policy._needs.listed and self.space.rows is None:
            raise ValueError(f"{type(self.policy).__name__} {NEEDS_A_LIST}")
        if isinstance(self.policy, Proportional) and self.space.rows is not None:
            checked_floor(self.policy.floor, len(self.space.rows))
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
        is_plain_model = not (self.model.learned or self.forgets or has_link(self.model))
        return self.policy._needs.grid and is_plain_box and is_plain_model

    @property
    def indexed_by_arm(self) -> bool:
        """Whether the model knows the listed arms only."""
        return any(map(indexed_by_arm, self._models))

    def new_ledger(self) -> Ledger:
        return Ledger(self.space, self.context, self.sign, self.default_reward)

    def check_width(self, space: Arms | Box) -> None:
        """Refuse a space that has grown too many categories for the model."""
        Encoding(self.model, space, self.context)

    def checked_context(self, context: Any) -> list[Value] | None:
        """A context's values. They are seen, not chosen, so a number may lie outside its declared range."""
        declared = self.context
        if declared is None:
            if context is not None:
                raise ValueError(f"context={shown.repr(context)} was given, but the bandit was built without context=")
            return None
        if context is None:
            raise ValueError(f"this bandit has a context: pass context= with the keys {list(declared.columns)}")
        try:
            return declared.values(declared.codes(declared.meant(context, "context")))
        except UnknownCategory as error:
            raise ValueError(f"{error} (if it is a new one, add it with update)") from None

    def _checked_default(self) -> float:
        if self.expire_after is None:
            raise ValueError("default_reward needs expire_after, the length of the window in which a result may come")
        try:
            return measured(self.model, self.default_reward).reward
        except (TypeError, ValueError) as error:
            raise type(error)(f"default_reward: {error}") from None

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
