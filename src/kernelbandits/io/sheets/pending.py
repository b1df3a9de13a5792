"""Rows without ids that have the settings of trials which are waiting for their results."""

from collections import defaultdict, deque
from collections.abc import Hashable, Mapping, Sequence

from kernelbandits import Trial
from kernelbandits.io.sheets.likeness import Rows
from kernelbandits.io.sheets.precision import Precision
from kernelbandits.io.sheets.results import Results
from kernelbandits.io.sheets.schema import inputs_of, point_of
from kernelbandits.spaces import Value


def pending_matches(results: Results, rows: Rows, trials: Sequence[Trial]) -> dict[int, Trial]:
    """Pair rows with pending trials whose settings they show, perhaps rounded; in order and each trial once."""
    if not trials:
        return {}
    precisions = {name: Precision.of(inputs[name] for inputs in rows.values()) for name in results.fields}

    def rounded(inputs: Mapping[str, Value]) -> Hashable:
        return point_of({name: precisions[name].rounded(v) if name in precisions else v for name, v in inputs.items()})

    waiting: dict[Hashable, deque[Trial]] = defaultdict(deque)
    for trial in trials:
        waiting[rounded(inputs_of(trial))].append(trial)
    pairs: dict[int, Trial] = {}
    places = set()  # of replicates side by side, only the first answers a trial
    for row, inputs in rows.items():
        if results.places[row] not in places and (alike := waiting.get(rounded(inputs))):
            pairs[row] = alike.popleft()
            places.add(results.places[row])
    return pairs
