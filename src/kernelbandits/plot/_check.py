"""Each result against what the others predict of it."""

from dataclasses import replace

import numpy as np

from kernelbandits import Diagnosis
from kernelbandits.plot._chart import WARNING, Axis, Chart, Diagonal, Dots, Mark
from kernelbandits.plot._results import Results, within_reach, without_light_outliers
from kernelbandits.plot._scene import Record


def check_chart(record: Record, name: str, diagnosis: Diagnosis, most: int) -> Chart:
    ids, predicted, observed = diagnosis.trials, diagnosis.predicted, diagnosis.observed
    trials = record.trials
    pulls = trials.told[diagnosis.metric].pulls[ids].astype(float)
    near = within_reach(observed, np.r_[np.median(diagnosis.lower), np.median(diagnosis.upper), predicted])
    heights = without_light_outliers(near, pulls)
    results = Results(
        name=name,
        ids=ids,
        values=observed,
        heights=heights,
        is_extreme=near != observed,
        sides=np.zeros(len(ids), dtype=np.int64),
        pulls=pulls,
        breaks=trials.breaks_any[ids],
        sign=trials.goal.signs[diagnosis.metric],
        most=most,
        suspects=diagnosis.suspects,
    )
    chosen, label = results.thinned()
    marks: list[Mark] = [*results.dots(chosen, label, predicted[chosen])]
    if (is_odd := np.isin(ids, diagnosis.suspects)).any():
        odd = Dots("suspect", predicted[is_odd], heights[is_odd], "D", WARNING, 9.0, is_hollow=True, trials=ids[is_odd])
        marks.append(replace(odd, captions=[f"trial {id}" for id in ids[is_odd]]))
    marks.append(Diagonal("perfect", np.array([predicted.min(), predicted.max()])))
    return Chart(Axis(name, " (predicted)"), Axis(name, " (measured)"), marks)
