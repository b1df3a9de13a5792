"""The form that asks for trials."""

import hashlib
import json

from kernelbandits._templates import fill
from kernelbandits._wording import worded
from kernelbandits.io.sheets.records import Record
from kernelbandits.io.sheets.schema import Schema
from kernelbandits.io.sheets.values import Kind
from kernelbandits.server.wording import Controls
from kernelbandits.server.writes import Ask
from kernelbandits.spaces import Vector
from kernelbandits.spaces.columns import Categories
from kernelbandits.spaces.parameters import takes_others
from kernelbandits.study.bandit import MAX_BATCH
from kernelbandits.study.hosting import Host
from kernelbandits.study.transaction import Transaction


def ask_fields(study: Schema) -> str:
    """With a digest, by which the page sees whether they have changed."""
    setup = study.setup
    fields = {
        "contexts": {name: _context_field(kind) for name, kind in study.contexts.items()},
        "has_clock": bool(setup.forgets or setup.expire_after or study.bandit.overview().timed),
        "shareable": list(study.parameters) if len(study.parameters) > 1 else [],
    }
    digest = hashlib.sha256(ascii(fields).encode()).hexdigest()
    return fill(__package__, "asking.html", digest=digest, max_batch=MAX_BATCH, **fields)


def _context_field(kind: Kind) -> dict[str, object]:
    """The `type` of a context's field. A list of choices ends with None, for a value that is missing."""
    if isinstance(kind, Vector):
        return {"type": "vector", "size": kind.size}
    if not isinstance(kind, Categories):
        return {"type": "number"}
    if takes_others(kind):
        return {"type": "id", "choices": [value for value in kind.values if value is not None]}
    choices = [(json.dumps(value), value) for value in kind.values]
    return {"type": "choice", "choices": choices if None in kind.values else [*choices, ("null", "(missing)")]}


def ask(request: Ask, host: Host, transaction: Transaction) -> Record:
    """As the JSON interface does, but with refusals in the page's words."""
    with worded(Controls()):
        return request.apply(transaction, host)
