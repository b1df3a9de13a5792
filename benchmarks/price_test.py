"""Experiments on visitors: daily allocations beside Beta Thompson sampling, delayed successes, and rare events."""

import argparse
from collections import deque
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from report import mean_and_error, table
from scipy import special

import kernelbandits as kb

PRICES = np.linspace(10, 48, 20)
DAYS = 28
TRAFFIC = (500, 2000, 8000)  # visitors a day
ROUGHNESS = 0.2  # standard deviation of each price's own effect on a rough hill, in log-odds
DAY_EFFECT = 0.3  # standard deviation, in log-odds: a good day converts a third better than a usual one
BASELINE = 10  # the arm in use, in the middle of the range
BETA_DRAWS = 4096
CONVERSION = kb.Model(likelihood="bernoulli")


def rates_of(seed: int, shape: str = "hill") -> np.ndarray:
    """From 1% to 6%, in a shape whose place and width vary with the seed."""
    rng = np.random.default_rng([seed, 0])
    place = np.linspace(0, 1, len(PRICES))
    hill = 0.01 + 0.05 * np.exp(-0.5 * ((place - rng.uniform(0.1, 0.9)) / rng.uniform(0.15, 0.3)) ** 2)
    shapes = {
        "hill": hill,
        "falling": 6 ** ((1 - place) ** rng.uniform(0.5, 1.5)),
        "rough hill": special.expit(special.logit(hill) + rng.normal(0, ROUGHNESS, len(PRICES))),
    }
    return 0.01 + 0.05 * (shapes[shape] - shapes[shape].min()) / np.ptp(shapes[shape])


class Market(NamedTuple):
    shape: str
    visitors: int


MARKETS = [*(Market("hill", visitors) for visitors in TRAFFIC), Market("falling", 2000), Market("rough hill", 2000)]


class Shop:
    """Both contenders meet the same days. `regret` is in purchases, as expected on each day."""

    def __init__(self, market: Market, seed: int) -> None:
        self.rates = rates_of(seed, market.shape)
        self.visitors = market.visitors
        self.effects = np.random.default_rng([seed, 1]).normal(0, DAY_EFFECT, DAYS)
        self.rng = np.random.default_rng([seed, 2])
        self.regret = 0.0

    def open(self, day: int, shares: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each price's visitors and purchases."""
        rates = special.expit(special.logit(self.rates) + self.effects[day])
        visitors = self.rng.multinomial(self.visitors, shares)
        self.regret += visitors @ (rates.max() - rates)
        return visitors, self.rng.binomial(visitors, rates)


class Month(NamedTuple):
    regret: float
    lift_held: bool


def ours(market: Market, seed: int) -> Month:
    shop = Shop(market, seed)
    bandit = kb.Bandit(kb.Arms({"price": PRICES}), model=CONVERSION, baseline=BASELINE, rng=seed)
    for day in range(DAYS):
        visitors, purchases = shop.open(day, bandit.allocation())
        for arm in np.flatnonzero(visitors):
            bandit.observe(arm, purchases[arm] / visitors[arm], n=visitors[arm], block=day)
    lift = bandit.lift()
    truth = shop.rates[bandit.best().arm] - shop.rates[BASELINE]
    return Month(shop.regret, lift.lower <= truth <= lift.upper)


def beta_thompson(market: Market, seed: int, prior: tuple[float, float]) -> float:
    shop = Shop(market, seed)
    rng = np.random.default_rng([seed, 3])
    bought, left = (np.full(len(PRICES), count) for count in prior)
    for day in range(DAYS):
        winners = rng.beta(bought, left, (BETA_DRAWS, len(PRICES))).argmax(axis=1)
        visitors, purchases = shop.open(day, np.bincount(winners, minlength=len(PRICES)) / BETA_DRAWS)
        bought += purchases
        left += visitors - purchases
    return shop.regret


def beside(name: str, own: list[float], other: str, theirs: list[float]) -> list[str]:
    return [name, mean_and_error(own), other, mean_and_error(theirs), f"{np.mean(own) / np.mean(theirs):.2f}"]


def daily(market: Market, seeds: range) -> list[str]:
    months = [ours(market, seed) for seed in seeds]
    own = [month.regret for month in months]
    flat, informed = ([beta_thompson(market, seed, prior) for seed in seeds] for prior in ((1.0, 1.0), (1.0, 29.0)))
    ratios = [f"{np.mean(own) / np.mean(theirs):.2f}" for theirs in (flat, informed)]
    held = f"{sum(month.lift_held for month in months)} of {len(months)}"
    return [market.shape, f"{market.visitors:,}", mean_and_error(own), mean_and_error(flat), *ratios, held]


def delayed(seed: int, only_successes: bool, rounds: int = 10_000, window: int = 500) -> float:
    """Either a purchase is told at once and nothing else ever, or every result is told a window later."""
    rates = rates_of(seed)
    luck = np.random.default_rng([seed, 4]).random(rounds)
    waiting: deque[tuple[kb.Trial, float]] = deque()
    settings = {"expire_after": window, "default_reward": 0.0} if only_successes else {}
    bandit = kb.Bandit(kb.Arms({"price": PRICES}), model=CONVERSION, rng=seed, **settings)
    for draw in luck:
        trial = bandit.ask()
        bought = float(draw < rates[trial.arm])
        if not only_successes:
            waiting.append((trial, bought))
            if len(waiting) > window:
                bandit.tell(*waiting.popleft())
        elif bought:
            bandit.tell(trial, bought)
    return sum(rates.max() - rates[trial.arm] for trial in bandit.trials)


def in_context(seed: int, rounds: int = 10_000) -> tuple[float, float]:
    """The regret, and that of uniform play. The best price moves with income, and phones convert less."""
    rng = np.random.default_rng([seed, 5])
    place = np.linspace(0, 1, 10)
    context = {"income": kb.Real(0, 1), "device": kb.Choice(["phone", "desk"])}
    bandit = kb.Bandit(kb.Arms({"price": PRICES[::2]}), context=context, model=CONVERSION, rng=seed)
    regret = uniform = 0.0
    for _ in range(rounds):
        income = rng.random()
        on_phone = rng.random() < 0.5
        rates = special.expit(-2.5 - 0.4 * on_phone - 6 * (place - 0.2 - 0.6 * income) ** 2)
        trial = bandit.ask(context={"income": income, "device": "phone" if on_phone else "desk"})
        bandit.tell(trial, float(rng.random() < rates[trial.arm]))
        regret += rates.max() - rates[trial.arm]
        uniform += rates.max() - rates.mean()
    return regret, uniform


def one_by_one(seeds: range) -> Iterator[list[str]]:
    told, waited = ([delayed(seed, only_successes) for seed in seeds] for only_successes in (True, False))
    yield beside("Only successes told, with a window of 500 rounds", told, "Every result told 500 rounds late", waited)
    own, uniform = zip(*(in_context(seed) for seed in seeds), strict=True)
    yield beside("Two contexts, and a rate of about 4%", list(own), "Uniform play", list(uniform))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--months", type=int, default=100, help="runs of the daily allocations")
    parser.add_argument("--seeds", type=int, default=6, help="runs of each other problem")
    args = parser.parse_args()
    header = ["Rates", "Visitors a day", "Purchases lost", "By Beta(1, 1)", "Ratio", "To Beta(1, 29)", "The lift held"]
    table(header, (daily(market, range(args.months)) for market in MARKETS))
    table(["Problem", "Purchases lost", "Against", "Its loss", "Ratio"], one_by_one(range(args.seeds)))


if __name__ == "__main__":
    main()
