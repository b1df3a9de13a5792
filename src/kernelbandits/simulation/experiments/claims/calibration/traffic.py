"""Worlds in which each day brings one row for each arm, as in an A/B test."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.random import Generator

from kernelbandits._numeric import Floats
from kernelbandits.gp.model import Model
from kernelbandits.simulation.experiments.claims.calibration.world import World, bump, daily, named, on_arms

RATE = Model(likelihood="bernoulli")
WEEK, FORTNIGHT = range(1, 8), range(1, 15)


def _conversions(rates: Any, rng: Generator) -> Any:
    """`rates` gives those of a day."""
    return lambda counts, day: rng.binomial(counts, rates(day)) / counts


def _steady(rates: Floats, visitors: int, rng: Generator, **rest: Any) -> World:
    play = daily(_conversions(lambda _: rates, rng), visitors, "block")
    return on_arms(named(len(rates)), rates, play, **rest)


def equal_arms(rng: Generator) -> World:
    """Five arms convert at 5%, and each has 2,000 visitors a day."""
    return _steady(np.full(5, 0.05), 10_000, rng, settings={"model": RATE}, looks=FORTNIGHT, tolerance=0.003)


def five_against_six(rng: Generator) -> World:
    """Two arms convert at 5% and 6%, and share 20,000 visitors a day."""
    return _steady(np.array([0.05, 0.06]), 20_000, rng, settings={"model": RATE}, looks=WEEK, tolerance=0.003)


def unnamed_rates(rng: Generator) -> World:
    """Three arms convert at 1% and one at 2%, with one row of 20,000 visitors each and no likelihood named."""
    return _steady(np.array([0.01, 0.01, 0.01, 0.02]), 80_000, rng, looks=[1], tolerance=0.003)


def overdispersion(rng: Generator) -> World:
    """Two equal arms, each of whose rates varies by 30% from day to day."""
    results = _conversions(lambda _: 0.1 * rng.lognormal(-(0.3**2) / 2, 0.3, 2), rng)
    play = daily(results, 10_000, "block")
    return on_arms(named(2), np.full(2, 0.1), play, {"model": RATE}, looks=FORTNIGHT, tolerance=0.02, blind=[1, 2])


def day_effect(rng: Generator) -> World:
    """Four equal arms share a daily factor of 0.8 to 1.2. Days are told as times, and `allocation` sets the shares."""
    play = daily(_conversions(lambda _: 0.05 * rng.uniform(0.8, 1.2), rng), 20_000, "time", rng)
    return on_arms(named(4), np.full(4, 0.05), play, {"model": RATE}, looks=FORTNIGHT, tolerance=0.003)


def switch(rng: Generator) -> World:
    """The best of five prices changes on day 15 of 21."""
    x = np.linspace(0, 1, 5)

    def rates(day: int) -> Floats:
        return 0.04 + 0.02 * bump(x, 0.25 if day < 15 else 0.75, 0.3)  # type: ignore[no-any-return]

    play = daily(_conversions(rates, rng), 10_000, "block")
    looks = [2, 4, 7, 10, 14, 16, 19, 21]
    return on_arms({"x": x}, rates, play, {"model": RATE}, looks=looks, tolerance=0.004, blind=[16])


def no_crashes(rng: Generator) -> World:
    """Three arms under a limit of 0.1% on crashes. The best feasible one crashes so seldom that it often shows none."""
    buys, crashes = np.array([0.03, 0.04, 0.05]), np.array([1e-4, 2e-5, 2e-3])

    def results(counts: Any, day: int) -> list[dict[str, float]]:
        events = rng.binomial(counts, [buys, crashes]) / counts
        return [{"buy": buy, "crash": crash} for buy, crash in events.T]

    settings = {"metrics": {"buy": RATE, "crash": RATE}, "objective": "buy", "constraints": "crash <= 0.001"}
    world = on_arms(named(3), buys, daily(results, 30_000, "block"), settings, looks=[1, 2, 4], tolerance=0.003)
    return replace(world, optimum=lambda _: buys[1], is_feasible=lambda choice: crashes[choice.arm] <= 0.001)


def clustered_orders(rng: Generator) -> World:
    """Counts of orders on six arms, whose daily rates vary by 15%, with shares by `allocation`."""
    rates = 0.3 * rng.lognormal(0, 0.1, 6)

    def results(counts: Any, day: int) -> Any:
        return rng.poisson(counts * rates * rng.gamma(44, 1 / 44, 6)) / counts

    settings = {"model": Model(likelihood="poisson")}
    play = daily(results, 12_000, "time", rng)
    return on_arms(named(6), rates, play, settings, looks=range(1, 11), tolerance=0.02, blind=[1])


def weekly_revenue(rng: Generator) -> World:
    """The mean revenue at seven prices rises by a third at weekends, with shares by `allocation`."""
    x = np.linspace(0, 1, 7)
    means = 2 + 0.4 * bump(x, rng.uniform(0.2, 0.8), 0.4)
    week = np.array([0.9, 0.9, 0.9, 0.9, 1.0, 1.2, 1.2])
    first = rng.integers(7)

    def results(counts: Any, day: int) -> Any:
        return means * week[(first + day) % 7] + rng.normal(0, 8 / np.sqrt(counts))

    return on_arms({"x": x}, means, daily(results, 20_000, "time", rng), looks=FORTNIGHT, tolerance=0.06)


def novelty(rng: Generator) -> World:
    """A new arm starts 20% above the baseline, and falls steadily to 20% below it over four weeks."""

    def rates(day: int) -> Floats:
        return np.array([0.05, 0.06 - 0.02 * day / 28, 0.045])

    play = daily(_conversions(rates, rng), 15_000, "time")
    return on_arms(named(3), rates, play, looks=[2, 4, 14, 21, 28], tolerance=0.004, blind=[14])
