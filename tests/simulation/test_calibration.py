"""A quick, seeded part of `kernelbandits reproduce calibration`. The worlds that are set aside are not among it."""

import pytest
from scipy import stats

from kernelbandits.simulation.experiments.claims.calibration.scoring import Look, Run, run
from kernelbandits.simulation.experiments.claims.calibration.tables import WORLDS, claims, usefulness

RUNS = 16
LEAST = stats.binom.ppf(0.01, RUNS, 0.9) / RUNS  # a claim that holds in 90% of runs falls below it once in 100 seeds

# What the default must also achieve in each world, so that vagueness does not pass.
ACHIEVES = {
    "hill": {"stops": 0.9},
    "coins": {},
    "rare sales": {"ends within tolerance": 0.75},
    "equal arms": {},
    "five against six": {"ends with a trusted lift": 0.9},
    "unnamed rates": {"ends with a trusted lift": 0.9},
    "overdispersion": {},
    "day effect": {},
    "dropped category": {"ends within tolerance": 0.7},
    "switch": {"notices drift": 0.9, "ends within tolerance": 0.9},
    "no crashes": {"ends within tolerance": 0.9},
}


@pytest.mark.parametrize("name", ACHIEVES)
def test_the_claims_hold(name):
    runs = [run(WORLDS[name].make, [0, trial]) for trial in range(RUNS)]
    held, useful = claims(runs), usefulness(runs)
    assert min(held[claim] for claim in ("best", "lift", "gap", "stop", "verdict")) >= LEAST, held
    assert all(useful[what] >= least for what, least in ACHIEVES[name].items()), useful
    assert name == "switch" or not useful["notices drift"]


def test_a_ledge_and_a_log_from_one_corner_do_not_end_the_search():
    for name, rounds in (("ledge", None), ("corner log", 20)):
        found = [run(WORLDS[name].make, [0, trial], rounds).looks[-1].is_within_tolerance for trial in range(8)]
        assert sum(found) >= 7, name


def test_a_log_from_a_poor_corner_does_not_shrink_a_peak_out_of_its_interval():
    held = claims([run(WORLDS["corner log"].make, [7, trial], 10) for trial in range(40)])["best"]
    assert 40 * held >= stats.binom.ppf(0.01, 40, 0.95)


def test_the_lift_must_hold_at_all_looks_and_the_first_stop_be_right():
    sure = {"stops": True, "is_within_tolerance": True}
    runs = [
        Run([Look(1, False, lift_holds=False, best_holds=False, stops=True), Look(2, False, **sure)], None, False),
        Run([Look(1, False, **sure), Look(2, False, lift_holds=False, best_holds=False, stops=True)], None, False),
    ]
    assert [claims(runs)[claim] for claim in ("best", "lift", "gap", "stop")] == [0.5, 0.0, 1.0, 0.5]


def test_a_third_of_the_worlds_are_set_aside():
    assert 3 * sum(entry.is_set_aside for entry in WORLDS.values()) >= len(WORLDS)
    assert not any(WORLDS[name].is_set_aside for name in ACHIEVES)
