"""The worlds, and the tables that their runs add up to."""

from functools import partial
from itertools import islice, product
from typing import Any, NamedTuple

import numpy as np

from kernelbandits.simulation.experiments.claims.calibration import contexts, traffic, trials
from kernelbandits.simulation.experiments.claims.calibration.scoring import Look, Maker, Run, run
from kernelbandits.simulation.experiments.claims.findings import Findings, Panel
from kernelbandits.simulation.plan import Progress
from kernelbandits.simulation.workers import in_processes

UNSEEN_CHANGE = "a change that has hardly shown yet"
UNSEEN_SCATTER = "scatter that has had no chance to show"
UNSEEN_PEAK = "a peak where nothing was tried"


class Entry(NamedTuple):
    """A world, whether it had no part in the design of the default, and what cannot be known at its blind looks."""

    make: Maker
    is_set_aside: bool = False
    unknowable: str = ""


GROUPS = {
    "Smooth": [
        Entry(trials.hill),
        Entry(trials.bowl),
        Entry(trials.faint_hill),
        Entry(trials.few_arms),
        Entry(trials.dome, is_set_aside=True),
        Entry(trials.many_equal, is_set_aside=True),
    ],
    "Uneven noise": [
        Entry(trials.coins),
        Entry(trials.rare_sales),
        Entry(trials.outage, unknowable="an outage not yet seen"),
        Entry(trials.heavy_tails),
        Entry(trials.noisy_winner, is_set_aside=True),
        Entry(trials.latencies, is_set_aside=True),
        Entry(trials.plates, is_set_aside=True),
    ],
    "Daily counts": [
        Entry(traffic.equal_arms),
        Entry(traffic.five_against_six),
        Entry(traffic.unnamed_rates),
        Entry(traffic.overdispersion, unknowable=UNSEEN_SCATTER),
        Entry(traffic.day_effect),
        Entry(traffic.clustered_orders, is_set_aside=True, unknowable=UNSEEN_SCATTER),
        Entry(traffic.weekly_revenue, is_set_aside=True),
    ],
    "Misleading shapes": [
        Entry(trials.dropped_category),
        Entry(trials.ledge, unknowable=UNSEEN_PEAK),
        Entry(trials.corner_log),
        Entry(trials.three_methods, is_set_aside=True),
    ],
    "Drift": [
        Entry(traffic.switch, unknowable=UNSEEN_CHANGE),
        Entry(trials.slow_drift, unknowable=UNSEEN_CHANGE),
        Entry(trials.jump),
        Entry(trials.jump_on_a_box, is_set_aside=True),
        Entry(traffic.novelty, is_set_aside=True, unknowable=UNSEEN_CHANGE),
    ],
    "Constraints": [
        Entry(traffic.no_crashes),
        Entry(trials.limit),
        Entry(trials.safe_play),
        Entry(trials.budget, is_set_aside=True),
    ],
    "Contexts": [
        Entry(contexts.dose_by_weight),
        Entry(contexts.ten_doses),
        Entry(contexts.clicks),
        Entry(contexts.wide_log),
        Entry(contexts.idle_context),
        Entry(contexts.new_tastes, unknowable=UNSEEN_CHANGE),
    ],
    "Irregular contexts": [
        Entry(contexts.shops),
        Entry(contexts.threshold, is_set_aside=True),
        Entry(contexts.skewed_spend, is_set_aside=True),
        Entry(contexts.basket, is_set_aside=True),
        Entry(contexts.sensors, is_set_aside=True),
        Entry(contexts.hours, is_set_aside=True),
    ],
}
WORLDS = {entry.make.__name__.replace("_", " "): entry for group in GROUPS.values() for entry in group}


def claims(runs: list[Run], blind: bool = False) -> dict[str, Any]:
    """The share of the runs in which each claim holds, at the looks that are `blind` or at the others.

    The lift must hold at all of those looks at once. A run's first advice to stop must be right. For the other claims
    this is the share at the worst look.
    """
    looks = _columns([[look for look in each.looks if look.is_blind == blind] for each in runs])
    first_stops = looks.stops & (looks.stops.cumsum(axis=1) == 1)
    is_claimed = ~np.isnan(looks.probability)
    return {
        "best": looks.best_holds.mean(axis=0).min(),
        "lift": looks.lift_holds.all(axis=1).mean(),
        "gap": looks.gap_holds.mean(axis=0).min(),
        "stop": 1 - (first_stops & ~looks.is_within_tolerance).any(axis=1).mean(),
        "verdict": looks.verdict_holds.mean(axis=0).min(),
        "feasible": looks.is_feasible[is_claimed].mean() if is_claimed.any() else None,
        "claimed feasible": looks.probability[is_claimed].mean() if is_claimed.any() else None,
    }


def usefulness(runs: list[Run]) -> dict[str, Any]:
    """Claims can be made to hold by being vague, and these figures show whether they are.

    The trials *needed* are those up to the look from which the named point stays within the tolerance.
    """
    looks = _columns([each.looks for each in runs])
    stays_within = np.logical_and.accumulate(looks.is_within_tolerance[:, ::-1], axis=1)[:, ::-1]
    needed, stopped = (np.where(when, looks.time, np.inf).min(axis=1) for when in (stays_within, looks.stops))
    widths = looks.width[:, -1][~np.isnan(looks.width[:, -1])]
    broken = [each.broke_constraint for each in runs if each.broke_constraint is not None]
    return {
        "ends within tolerance": looks.is_within_tolerance[:, -1].mean(),
        "last width of best": np.median(widths) if len(widths) else None,
        "ends with a trusted lift": looks.shows_lift[:, -1].mean(),
        "stops": np.isfinite(stopped).mean(),
        "stops by twice the need": (np.isfinite(stopped) & (stopped <= 2 * needed)).mean(),
        "notices drift": np.mean([each.noticed_drift for each in runs]),
        "breaks a constraint": np.mean(broken) if broken else None,
    }


def _columns(looks: list[list[Look]]) -> Any:
    """A `Look` whose fields are arrays, with a row for each run."""
    return Look._make(np.array([[look[i] for look in own] for own in looks]) for i in range(len(Look._fields)))


def _run(seed: int, job: tuple[str, int], rounds: int | None = None) -> Run:
    name, trial = job
    return run(WORLDS[name].make, [seed, trial], rounds)


def measure(progress: Progress, seed: int, rounds: int | None = None, trials: int = 100) -> Findings:
    descriptions = {name: entry.make.__doc__ for name, entry in WORLDS.items()}
    found = Findings(rounds=rounds, trials=trials, seed=seed, delta=0.05, worlds=descriptions)
    results = iter(in_processes(partial(_run, seed, rounds=rounds), list(product(WORLDS, range(trials))), progress))
    groups = {entry: title for title, group in GROUPS.items() for entry in group}
    for name, entry in WORLDS.items():
        runs = list(islice(results, trials))
        about = {"world": name, "set aside": "yes" if entry.is_set_aside else "no"}
        if not all(look.is_blind for look in runs[0].looks):
            found.row("Share of the runs in which each claim holds", about | claims(runs))
        found.row("How much is claimed", about | usefulness(runs))
        if any(look.is_blind for look in runs[0].looks):
            about = {"world": name, "unknown": entry.unknowable}
            found.row("The same claims where no method can know", about | claims(runs, blind=True))
        looks = _columns([each.looks for each in runs])
        panel = Panel(groups[entry], "round or day", "share in which the gap holds", log="x")
        found.curve(panel, name, looks.time[0], looks.gap_holds.astype(float))
    return found
