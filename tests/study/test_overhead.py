"""A feature that is off costs nothing: the Python calls in a plain round are counted."""

import sys
from collections import Counter

import pytest
from reference import line, stated

import kernelbandits as kb

ROUNDS = 100
MAX_CALLS = 60  # in a round. To add one, take another away


def calls_in_a_round(bandit):
    """The mean count of calls to each Python function, in rounds after which nothing is rebuilt or tested."""

    def play(rounds):
        for _ in range(rounds):
            trial = bandit.ask()
            bandit.tell(trial, float(trial.arm == 30))

    def count(frame, event, argument):
        if event == "call" and frame.f_code is not play.__code__:
            calls[frame.f_code.co_qualname] += 1 / ROUNDS

    calls = Counter()
    play(2100)
    sys.setprofile(count)
    try:
        play(ROUNDS)
    finally:
        sys.setprofile(None)
    return calls


@pytest.mark.parametrize("policy", [kb.IGPUCB(), kb.UCB(2.0), kb.MixtureUCB()], ids=repr)
def test_a_plain_round_makes_few_calls(policy):
    model = stated(kernel=kb.Matern(2.5, 0.01), noise=0.05, norm_bound=3.0)
    calls = calls_in_a_round(kb.Bandit(line(100), model=model, policy=policy, rng=0))
    assert 30 < calls.total() <= MAX_CALLS + 0.5, calls.most_common()
