"""A frozen policy, as users see it."""

import hashlib
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple, NoReturn, Self

import numpy as np

from kernelbandits._checks import checked_key, shown
from kernelbandits._files import replacing
from kernelbandits._numeric import Bools, Floats, Ints
from kernelbandits.frozen.draws import Metric, Table
from kernelbandits.frozen.file import MAGIC, MAX_BYTES, unpacked
from kernelbandits.frozen.winners import Winners
from kernelbandits.spaces import Arms, Box, Context
from kernelbandits.spaces.coding import decode_space
from kernelbandits.spaces.columns import MISSING
from kernelbandits.spaces.feasible.feasible_set import ArmsExhausted
from kernelbandits.spaces.goal import Goal
from kernelbandits.spaces.masks import read_arms
from kernelbandits.spaces.parameters import takes_others

VERSION_BYTES = 8  # of the file's digest
CELLS_AT_ONCE = 2**20  # contexts times draws times arms
_NO_CODES = np.empty(0)


class Decision(NamedTuple):
    """One choice of a `FrozenPolicy`. Log it with its context.

    Attributes:
        arm: The row of `Arms`, or of a listed box in the order of `predict()`.
        params: That arm's parameters, without any that are inactive.
        probability: The probability that the policy chooses this arm in this context.
        key: The one given; or a random one, if none was.
        version: The policy's.
    """

    arm: int
    params: dict[str, Any]
    probability: float
    key: Any
    version: str


class FrozenPolicy:
    """Chooses without its study, and learns nothing. `Bandit.freeze` makes one, and `bytes(policy)` is its file.

    It is immutable, is safe to use from several threads, and needs only NumPy.

    Args:
        data: The contents of a file that `save` wrote.
        source: What an error calls those.

    Attributes:
        version: A digest of the file. Two policies of one version make the same choices.
        floor: The least probability of each arm on offer.
        arms: Every arm, in the order of `probabilities`. There an inactive parameter is None.
    """

    version: str
    floor: float
    arms: Arms

    _data: bytes
    _salt: bytes
    _space: Arms | Box
    _context: Context | None
    _required: list[tuple[int, str]]
    _winners: Winners
    _draws: int
    _fitted_on: dict[str, Any]
    _params: dict[int, dict[str, Any]]  # of the arms that have been chosen
    _known: dict[bytes, tuple[Ints | None, Bools | None]] | None  # the winners in each context met, if those are few

    def __init__(self, data: bytes, source: str = "the data") -> None:
        if not isinstance(data, bytes):
            raise TypeError(f"data must be bytes, got {shown.repr(data)}; for a file, use FrozenPolicy.load(path)")
        contents, digest = unpacked(data, source)
        version = digest[:VERSION_BYTES].hex()
        try:
            vars(self).update(_attributes(contents), version=version, _salt=version.encode(), _data=data, _params={})
            self._winners(np.empty((0, len(self._context.columns) if self._context else 0)), None)  # checks the shapes
        except (LookupError, TypeError, ValueError, AttributeError, AssertionError) as error:
            raise ValueError(f"{source} is damaged: cannot read {error!r}") from None

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        """Read a file that `save` wrote.

        Raises:
            ValueError: If it is damaged, is no frozen policy, or comes from a later release.
        """
        with open(path, "rb") as file:
            return cls(file.read(MAX_BYTES + 1), os.fspath(path))

    def save(self, path: str | os.PathLike[str], *, private_as: Path | None = None) -> None:
        """Write the file whole or not at all, so that workers may load it meanwhile.

        Args:
            path: A new file, or an earlier policy's.
            private_as: A file such as the study's. Whoever may not read that may not read the policy either.

        Raises:
            FileExistsError: If `path` holds anything but a frozen policy.
        """
        if (path := Path(path)).is_file():
            with path.open("rb") as file:
                if not MAGIC.startswith(file.read(len(MAGIC))):
                    raise FileExistsError(f"{path} exists and is no frozen policy, so it is not replaced")
        with replacing(path, private_as) as temporary:
            temporary.write_bytes(self._data)

    def choose(self, context: Mapping[str, Any] | None = None, *, key: Any = None, available: Any = None) -> Decision:
        """Draw an arm.

        Args:
            context: As for `Bandit.ask`.
            key: Text or a whole number that no other decision has, such as the request's id. The same key gets the
                same choice from this version in every process.
            available: The arms on offer this time, as indices or a mask.

        Raises:
            ArmsExhausted: If nothing is on offer.
        """
        if key is None:
            key = os.urandom(16).hex()
        digest = hashlib.sha256(self._salt + checked_key(key).encode("utf-8", "surrogatepass")).digest()
        u = (int.from_bytes(digest[:8]) >> 11) * 2.0**-53
        winners, offered = self._contest(context, available)
        arms = range(len(self.arms.rows)) if offered is None else offered.nonzero()[0]
        floor, rest = (1 / len(arms), 0.0) if winners is None else (self.floor, max(1 - self.floor * len(arms), 0.0))
        if u < rest:
            arm = winners.item(int(u / rest * len(winners)))  # type: ignore[union-attr, arg-type]
        else:
            arm = int(arms[min(int((u - rest) / floor), len(arms) - 1)])
        wins = 0 if winners is None else int(np.count_nonzero(winners == arm))
        if arm not in self._params:
            self._params[arm] = self._space.params(self._space.rows[arm].tolist())  # type: ignore[index]
        params = self._params[arm].copy()
        for name in self.arms.vectors:
            params[name] = params[name].copy()
        return Decision(arm, params, floor + rest * wins / self._draws, key, self.version)

    def probabilities(self, context: Mapping[str, Any] | None = None, *, available: Any = None) -> Floats:
        """The probability that `choose` gives each arm. Arguments are as for `choose`."""
        return self._probabilities(*self._contest(context, available), 1)[0]  # type: ignore[no-any-return]

    def __bytes__(self) -> bytes:
        return self._data

    def __reduce__(self) -> tuple[Any, ...]:
        return FrozenPolicy, (self._data,)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, FrozenPolicy) and self._data == other._data

    def __hash__(self) -> int:
        return hash(self.version)

    def __setattr__(self, name: str, value: Any = None) -> NoReturn:
        raise AttributeError("a frozen policy cannot be changed; freeze the study again")

    __delattr__ = __setattr__

    def __repr__(self) -> str:
        return f"FrozenPolicy({self.arms!r}, floor={self.floor:g}, version={self.version!r})"

    def _in_each(self, codes: Floats) -> Floats:
        """The `probabilities` for each row of codes. Where nothing is on offer, they are all 0."""
        self._require(codes)
        step = max(CELLS_AT_ONCE // (self._draws * len(self.arms)), 1)
        places = np.arange(len(codes))
        if self._known is not None:
            codes, places = np.unique(codes, axis=0, return_inverse=True)
        parts = [codes[start : start + step] for start in range(0, len(codes), step)]
        return np.vstack([self._probabilities(*self._winners(part, None), len(part)) for part in parts])[places]

    def _contest(self, context: Any, available: Any) -> tuple[Ints | None, Bools | None]:
        if self._context is None:
            if context is not None:
                raise ValueError(f"context={shown.repr(context)} was given, but the policy's study has no context")
            codes = _NO_CODES
        elif context is None:
            raise ValueError(f"this policy has a context: pass one with the keys {list(self._context.inputs)}")
        else:
            codes = self._context.row(context)
            if self._required:
                self._require(codes)
        if available is not None:
            outcome = self._winners(codes, read_arms(self.arms, available, "available"))
        elif self._known is None:
            outcome = self._winners(codes, None)
        else:
            outcome = self._known.get(codes.tobytes()) or self._known.setdefault(
                codes.tobytes(), self._winners(codes, None)
            )
        if outcome[1] is not None and not np.count_nonzero(outcome[1]):
            raise ArmsExhausted("the policy has no arm to offer: each is unavailable, retired or ruled out")
        return outcome

    def _require(self, codes: Floats) -> None:
        for place, name in self._required:
            if (codes[..., place] == MISSING).any():
                raise ValueError(f"the context lacks a value for {name!r}, which this policy cannot do without")

    def _probabilities(self, winners: Ints | None, offered: Bools | None, rows: int) -> Floats:
        arms = len(self.arms)
        offered = np.broadcast_to(True if offered is None else offered, (rows, arms))
        counts = offered.sum(axis=1, keepdims=True)
        if winners is None:
            return offered / np.maximum(counts, 1)  # type: ignore[no-any-return]
        wins = np.bincount((winners + arms * np.arange(rows)[:, None]).ravel(), minlength=rows * arms)
        rest = np.maximum(1 - self.floor * counts, 0.0)
        return offered * (self.floor + rest * wins.reshape(rows, arms) / self._draws)  # type: ignore[no-any-return]


class _Forgetful(dict[float, Any]):
    """A dict that stores nothing. A `Choice` remembers each unlisted value in `others`, which would fill a worker."""

    def setdefault(self, code: float, value: Any = None) -> Any:
        return value


def _conditional_box(contents: dict[str, Any], arms: int) -> Box:
    """Its points are the file's, in whatever order a later release may list a box."""
    box: Box = decode_space(contents["box"])
    box.rows = contents["codes"].reshape(arms, len(box.columns))
    return box


def _attributes(contents: dict[str, Any]) -> dict[str, Any]:
    arms: Arms = decode_space(contents["arms"])
    space = _conditional_box(contents, len(arms)) if "box" in contents else arms
    context: Context | None = contents["context"] and decode_space(contents["context"], Context)
    goal = Goal(
        space,
        context,
        {"maximize": 1.0, "minimize": -1.0}[contents["direction"]],
        tuple(contents["metrics"]),
        tuple(contents["objective"]),
        tuple(contents["constraints"]),
        contents["reward"],
    )
    columns = context.columns if context else {}
    for name, column in columns.items():
        if takes_others(column) and name not in goal.named_inputs:
            column.others = _Forgetful()
    metrics = {name: Metric.from_stored(stored) for name, stored in contents["posteriors"]}
    has_few_contexts = bool(metrics) and all(isinstance(metric.draws, Table) for metric in metrics.values())
    return {
        "floor": float(contents["floor"]),
        "arms": arms,
        "_space": space,
        "_context": context,
        "_required": [(place, list(columns)[place]) for place in contents["required"]],
        "_winners": Winners(goal, metrics, contents["allowed"], contents["avoided"], contents["sizes"]),
        "_draws": contents["draws"],
        "_fitted_on": contents["fitted_on"],
        "_known": {} if has_few_contexts else None,
    }
