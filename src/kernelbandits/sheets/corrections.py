"""Which rows without ids correct an earlier result, and are not a new one.

A log's rows become trials in order. So in a log that is told again, a corrected row lies where its trial does.
"""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Mapping

from kernelbandits import Trial
from kernelbandits.sheets.duplicates import COMMON, Rows, inputs_key, same_time
from kernelbandits.sheets.results import Results
from kernelbandits.sheets.schema import inputs_of
from kernelbandits.study.trials import last_reward


def corrected_rows(
    results: Results, rows: Rows, known: Mapping[int, Trial], others: Iterable[Trial]
) -> dict[int, Trial]:
    """The trial that each such row corrects. `known` rows repeat a trial; `others` are the other trials."""
    left = {trial.id: trial for trial in others if trial.state not in ("pending", "expired")}
    order = list(rows)
    anchors = [place for place, row in enumerate(order) if row in known]
    pairs = {}
    for place, row in enumerate(order):
        if row not in known:
            after = bisect_left(anchors, place)
            for anchor in anchors[max(after - 1, 0) : after + 1]:
                trial = left.get(known[order[anchor]].id + place - anchor)
                if trial and _could_correct(results, row, rows, trial):
                    pairs[row] = left.pop(trial.id)
                    break
    return pairs


def rows_by_inputs(results: Results, rows: Rows, trials: Iterable[Trial]) -> dict[int, Trial]:
    """The same for a table that holds nothing but corrections, each of the one result that has its inputs."""
    alike = defaultdict(list)
    for trial in trials:
        if trial.state not in ("pending", "expired"):
            alike[inputs_key(inputs_of(trial)), _block(results, trial.block)].append(trial)
    pairs: dict[int, Trial] = {}
    claimed = set()
    for row, inputs in rows.items():
        found = alike[inputs_key(inputs), _block(results, results.details.block(row))]
        found = [trial for trial in found if same_time(results.time(row), trial)]
        if len(found) > 1 or (found and found[0].id in claimed):
            raise ValueError(
                f"{results.table.where(row)}: there are several results at these settings, so it is unclear which this "
                "corrects. Give its id in a column 'trial', or correct the table that export writes."
            )
        if found:
            pairs[row] = found[0]
            claimed.add(found[0].id)
    return pairs


def _block(results: Results, block: object) -> str | None:
    return str(block) if results.details.has("block") and block is not None else None


def _could_correct(results: Results, row: int, rows: Rows, trial: Trial) -> bool:
    """Whether the row has the trial's inputs and block or else its reward, in its context and at its time."""
    inputs = rows[row]
    if not same_time(results.time(row), trial) or not (trial.context or {}).items() <= inputs.items():
        return False
    if trial.state == "told" and (told := last_reward(trial)) not in COMMON and results.shows_reward(row, told):
        return True
    in_its_block = trial.block is None or _block(results, results.details.block(row)) == _block(results, trial.block)
    return in_its_block and results.shows_inputs(row, inputs, inputs_of(trial))
