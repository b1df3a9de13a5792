"""Studies whose truth is known, for tests of what a report says of them."""

import datetime
from itertools import product

import numpy as np

import kernelbandits as kb

PRICES = np.arange(10, 50, 6)
RATES = 0.1 * np.exp(-((PRICES / 36) ** 2) * 0.85)  # revenue peaks at 28
FIRST_DAY = datetime.date(2026, 12, 1)
WINNERS = dict(zip(product(["DE", "FR", "US"], ["phone", "desktop"]), "AABCCB", strict=True))


def price_test(days=10, **settings):
    rng = np.random.default_rng(0)
    bandit = kb.Bandit(
        kb.Arms({"price": PRICES}),
        metrics={"bought": kb.Model(likelihood="bernoulli")},
        objective="price * bought",
        baseline={"price": 16},
        rng=0,
        **settings,
    )
    for day in (FIRST_DAY + datetime.timedelta(days) for days in range(days)):
        bought = rng.binomial(20_000, RATES * rng.uniform(0.8, 1.2))
        for price, count in zip(PRICES, bought, strict=True):
            bandit.observe({"price": price}, {"bought": count / 20_000}, n=20_000, block=day, time=day)
    return bandit


def unequal_days(**settings):
    """C is the best and A the worst, but C ran mostly on bad days. One row of 3 visitors has a rate of 67%."""
    rng = np.random.default_rng(0)
    bandit = kb.Bandit(kb.Arms({"page": list("ABC")}), model=kb.Model(likelihood="bernoulli"), rng=0, **settings)
    for day in range(12):
        quality, visitors = (2.0, [9000, 5000, 500]) if day < 6 else (0.5, [500, 5000, 9000])
        for arm, (rate, n) in enumerate(zip([0.04, 0.05, 0.06], visitors, strict=True)):
            bandit.observe(arm, rng.binomial(n, rate * quality) / n, n=n, block=day)
    bandit.observe(0, 2 / 3, n=3, block=12)
    return bandit


def a_limit(limit=200, **settings):
    """Throughput and latency both rise with the threads. Up to 16 threads keep p99 under 200."""
    rng = np.random.default_rng(0)
    threads = [2, 4, 8, 16, 32, 64]
    bandit = kb.Bandit(
        kb.Arms({"threads": threads}),
        metrics=["throughput", "p99"],
        objective="throughput",
        constraints=f"p99 <= {limit}",
        rng=0,
        **settings,
    )
    for count in threads * 4:
        told = {"throughput": rng.normal(100 * np.log2(count), 8), "p99": rng.normal(60 + 6 * count, 4)}
        bandit.observe({"threads": count}, told)
    return bandit


def six_contexts(**settings):
    rng = np.random.default_rng(0)
    context = {"country": kb.Choice(["DE", "FR", "US"]), "device": kb.Choice(["phone", "desktop"])}
    model = kb.Model(likelihood="bernoulli")
    bandit = kb.Bandit(kb.Arms({"banner": list("ABC")}), context=context, model=model, rng=0, **settings)
    for _, ((country, device), winner), banner in product(range(3), WINNERS.items(), "ABC"):
        rate = rng.binomial(4000, 0.09 if banner == winner else 0.05) / 4000
        bandit.observe({"banner": banner}, rate, n=4000, context={"country": country, "device": device})
    return bandit
