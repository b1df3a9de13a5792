"""The sensor experiments, and how their order depends on B and on GP-UCB's width."""

from dataclasses import replace
from pathlib import Path
from typing import Literal

import numpy as np

from kernelbandits.io.tables import write_table
from kernelbandits.policies import GPUCB
from kernelbandits.simulation import paper, sensors
from kernelbandits.simulation.comparison import Comparison, Entry, compare
from kernelbandits.simulation.plan import Progress
from kernelbandits.simulation.rows import Rows, Tables
from kernelbandits.simulation.sensor_data import load_sensors
from kernelbandits.simulation.summary import write_comparison

NORM_BOUNDS = (0.1, 1.0, 10.0, 100.0)
_USE_B = ("IGP-UCB", "GP-TS", "GP-UCB")
_BAYESIAN = "GP-UCB (Bayesian)"


def run_sensors(
    kind: Literal["temperature", "light"],
    out: Path,
    *,
    rounds: int | None,
    trials: int | None,
    data: Path,
    seed: int,
    progress: Progress,
) -> Tables:
    readings = load_sensors(data, kind)
    snapshots, five = sensors.Snapshots(readings), paper.five_policies(gain=1.0)
    entries: dict[str, Entry] = {**five, _BAYESIAN: GPUCB(paper.DELTA, bayesian=True)}
    entries |= {_name(name, bound): (five[name], snapshots.model(bound)) for bound in NORM_BOUNDS for name in _USE_B}
    out.mkdir(parents=True, exist_ok=True)
    whole = compare(
        {kind: snapshots}, entries, rounds=rounds or 10_000, trials=trials or 50, rng=seed, progress=progress
    )
    low, median, high = np.quantile(snapshots.norms, [0, 0.5, 1])
    notes = [
        f"{readings.source}: {snapshots!r}.",
        *readings.notes,
        f"Regret is in units of {snapshots.unit:.4g} of the readings' own.",
        f"The snapshots' own norms run from {low:.3g} to {high:.3g}, with median {median:.3g}.",
    ]
    if snapshots.rank < len(snapshots.mean):
        notes.append(f"The kernel has rank {snapshots.rank}, so a norm covers only the part of a snapshot in its span.")
    design = {
        "status": "recalled or chosen here; not checked against the paper's text",
        "function": "a later snapshot, drawn with replacement, divided by the unit",
        "prior": "the mean and covariance of the earlier snapshots, divided by the unit",
        "unit": snapshots.unit,
        "noise": f"Gaussian; R² = λ = {sensors.NOISE_SHARE:.0%} of the mean sensor variance: R = {snapshots.noise}",
        "norm_bound": "the snapshot's own norm, unless the policy's name gives B",
        "data": notes,
    }
    main = replace(whole, curves={(kind, name): whole.curves[kind, name] for name in five})
    tables = write_comparison(main, out, settings={"design": design})
    detail = _sensitivity(whole)
    write_table(out / "sensitivity.csv", list(detail[0]), [list(row.values()) for row in detail])
    return [("Data", [{"note": note} for note in notes]), *tables, ("Final regret by B", _orders(detail))]


def _name(policy: str, bound: float | None) -> str:
    return policy if bound is None or policy not in _USE_B else f"{policy}, B = {bound:g}"


def _sensitivity(whole: Comparison) -> Rows:
    """Each policy at each B, with its paired difference from IGP-UCB at that B."""
    summary, rows = {row["policy"]: row for row in whole.summary()}, []
    for bound in (*NORM_BOUNDS, None):
        paired = {row["policy"]: row for row in whole.differences(_name("IGP-UCB", bound))}
        for policy in (*_USE_B, _BAYESIAN, "EI", "PI"):
            name = _name(policy, bound)
            rows.append(
                {"B": "own norm" if bound is None else bound, "policy": policy}
                | {key: summary[name][key] for key in ("regret", "standard_error")}
                | {key: paired.get(name, {}).get(key) for key in ("difference", "lower", "upper")}
            )
    return rows


def _orders(detail: Rows) -> Rows:
    rows = []
    for bound in dict.fromkeys(row["B"] for row in detail):
        regrets = {row["policy"]: row["regret"] for row in detail if row["B"] == bound}
        rows.append({"B": bound, **regrets, "lowest": min(regrets, key=regrets.__getitem__)})
    return rows
