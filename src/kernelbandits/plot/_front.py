"""The trade-off between two objectives."""

from collections.abc import Sequence

import numpy as np

from kernelbandits import Best
from kernelbandits._numeric import Bools, Floats
from kernelbandits.plot._chart import Axis, Chart, Detail, Line, Mark
from kernelbandits.plot._results import FAR, MAX_DOTS, Results, bounds, crosses, some
from kernelbandits.plot._scene import Scene


def front_chart(scene: Scene, texts: Sequence[str], front: Sequence[Best], most: int = MAX_DOTS) -> Chart:
    across, up = (Axis(text, f" ({'higher' if scene.setup.sign > 0 else 'lower'} is better)") for text in texts)
    received = scene.bandit.overview().received_of(*map(scene.setup.objective.index, texts))
    points, sides, ids = received.rewards, received.sides, received.trial_ids
    if not len(points) and not front:
        return Chart(across, up, [], is_empty=True)
    bands = np.array([[(point.objectives or {})[text] for text in texts] for point in front]).reshape(-1, 2, 3)
    is_shown = _near(points, bands) if front else np.ones(len(points), dtype=bool)
    results = Results(
        name=texts[1],
        ids=ids,
        values=points[:, 1],
        heights=points[:, 1],
        is_extreme=~is_shown,
        sides=sides[:, 1],
        pulls=received.pulls,
        breaks=scene.trials.breaks_any[ids],
        sign=scene.setup.sign,
        most=most,
    )
    chosen, label = results.thinned(np.flatnonzero(is_shown))
    label += "" if is_shown.all() else f" ({np.count_nonzero(~is_shown):,} more lie far off)"
    dots, breaks = results.plain(chosen, label, *points[chosen].T), results.breaks[chosen]
    marks: list[Mark] = [
        *some(dots, ~sides[chosen].any(axis=1) & ~breaks),
        *bounds(dots, sides[chosen, 0], (">", "<")),
        *bounds(dots, sides[chosen, 1], ("^", "v")),
        *some(crosses(dots), breaks),
    ]
    if front:
        level = f"{100 * (1 - scene.delta):g}% {'guaranteed' if front[0].guaranteed else 'credible'}"
        line = Line(
            f"front, with {level} bands",
            x=bands[:, 0, 0],
            y=bands[:, 1, 0],
            has_dots=True,
            is_joined=len(scene.setup.objective) == 2,  # among more, its shadow on two is no curve
            across=bands[:, 0, 1:].T,
            up=bands[:, 1, 1:].T,
            details=[Detail("One of the best trade-offs", point.params, point.objectives or {}) for point in front],
        )
        marks.append(line)
    return Chart(across, up, marks)


def _near(results: Floats, bands: Floats) -> Bools:
    low, high = bands[:, :, 1].min(axis=0), bands[:, :, 2].max(axis=0)
    reach = FAR * (high - low)
    return ((low - reach <= results) & (results <= high + reach)).all(axis=1)  # type: ignore[no-any-return]
