"""Set a price each hour while demand drifts. An hour's sales are known only six hours later."""

from collections import deque

import numpy as np

import kernelbandits as kb

HOURS, DELAY, VISITORS = 1500, 6, 200
PRICES = np.arange(10, 41)
rng = np.random.default_rng(0)


def chance_of_sale(price, hour):
    """The simulated market, which the bandit never sees: what people will pay rises from 18 to 36."""
    return 1 / (1 + np.exp((price - 18 - 18 * hour / HOURS) / 3))


bandit = kb.Bandit(kb.Arms({"price": PRICES}), model=kb.Model(drift="auto"), rng=0)
expected = PRICES * chance_of_sale(PRICES, np.arange(HOURS)[:, None])  # revenue per visitor, by hour and price
waiting, earned = deque(), 0.0

print("hour  bandit's price  ideal price")
for hour in range(HOURS):
    trial = bandit.ask(time=hour)
    price = trial.params["price"]
    waiting.append((trial, price * rng.binomial(VISITORS, chance_of_sale(price, hour)) / VISITORS))
    if len(waiting) > DELAY:
        bandit.tell(*waiting.popleft())  # a late result counts at the time it was asked
    earned += expected[hour, trial.arm]
    if (hour + 1) % 300 == 0:
        print(f"{hour + 1:4}  {bandit.best().params['price']:14}  {PRICES[expected[hour].argmax()]:11}")

ideal = expected.max(axis=1).sum()
print(f"bandit: {earned / ideal:.1%} of the ideal revenue")
print(f"best fixed price in hindsight: {expected.sum(axis=0).max() / ideal:.1%}")
