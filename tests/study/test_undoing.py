"""A mistake that is corrected leaves no trace in the clock, in the points on offer, or in a trial's state."""

import numpy as np
import pytest
from reference import assert_posterior, line, stated

import kernelbandits as kb
from kernelbandits.storage import Journal


def twenty_days(**settings):
    bandit = kb.Bandit(line(4), model=kb.Model(drift=0.01), expire_after=7, rng=0, **settings)
    for day in range(20):
        bandit.observe(day % 4, day % 4 + 0.1 * (day % 3), time=day)
    return bandit


def test_a_retracted_time_no_longer_moves_the_clock():
    bandit = twenty_days()
    bandit.retract(bandit.observe(0, 0.0, time=2100))
    assert_posterior(bandit.predict(), twenty_days().predict(), 1e-9)
    waiting = bandit.ask(time=20)
    assert bandit.ask().time == 20 and waiting.state == "pending"


@pytest.mark.parametrize("is_told", [True, False])
def test_an_amended_time_moves_the_trials_that_took_their_time_from_it(is_told, tmp_path):
    def history(time, **settings):
        bandit = twenty_days(**settings)
        trial = bandit.ask(time=time, available=[0])
        if is_told:
            bandit.tell(trial, 0.5)
        bandit.observe(3, 2.5)
        return bandit

    with history(2100, storage=tmp_path / "s.db") as bandit:
        bandit.amend(20, time=21)
        with kb.Bandit.load(tmp_path / "s.db") as reopened:
            assert bandit.trials == reopened.trials == history(21).trials
            assert_posterior(reopened.predict(), bandit.predict(), 1e-9)
    assert bandit.trials[21].time == 21


@pytest.mark.parametrize("by_tell", [True, False])
def test_a_point_that_was_never_run_is_offered_again(by_tell):
    bandit = kb.Bandit(line(2), repeats=False, rng=0)
    if by_tell:
        bandit.tell(bandit.ask(available=[0]), 1.0, params={"x": 1.0})
    else:
        bandit.amend(bandit.observe(0, 1.0), params={"x": 1.0})
    assert bandit.ask().arm == 0
    bandit.retract(0)
    assert bandit.ask().arm == 1


def test_so_it_is_on_a_box_too_large_to_list():
    bandit = kb.Bandit({"k": kb.Integer(0, 10**6)}, constraints="k <= 1", repeats=False, rng=0)
    bandit.amend(bandit.observe({"k": 0}, 1.0), params={"k": 1})
    assert bandit.ask().params == {"k": 0}


STATES = {
    "pending": lambda bandit, trial: None,
    "told": lambda bandit, trial: bandit.tell(trial, 0.7, n=3, block="a"),
    "failed": kb.Bandit.fail,
    "expired": kb.Bandit.expire,
}


@pytest.mark.parametrize("window", [{}, {"expire_after": 50, "default_reward": 0.0}], ids=["plain", "window"])
@pytest.mark.parametrize("state", STATES)
def test_a_restored_trial_is_as_it_was(state, window, tmp_path):
    def history(**settings):
        bandit = kb.Bandit(line(5), model=stated(), rng=0, **window, **settings)
        bandit.observe(1, 0.2)
        STATES[state](bandit, bandit.ask_batch(3)[0])
        return bandit

    clean = history()
    with history(storage=tmp_path / "s.db") as bandit:
        bandit.retract(1)
        assert bandit.record(lambda transaction: transaction.restore(1))
    with kb.Bandit.load(tmp_path / "s.db") as bandit:
        assert bandit.trials == clean.trials and repr(bandit).split(";")[-1] == repr(clean).split(";")[-1]
        assert_posterior(bandit.predict(), clean.predict(), 1e-9)
        assert bandit.ask() == clean.ask()


def test_a_result_can_be_corrected_to_a_failure():
    bandit, clean = (kb.Bandit(line(5), model=stated(), rng=0) for _ in range(2))
    bandit.tell(bandit.ask(), 0.9, n=2)
    bandit.record(lambda transaction: transaction.amend_as_failure(0))
    clean.fail(clean.ask())
    assert bandit.trials == clean.trials and bandit.predict().guaranteed
    assert_posterior(bandit.predict(), clean.predict(), 1e-12)


def test_updates_that_add_values_store_only_those(tmp_path):
    values = ["shop 0"]
    with kb.Bandit(line(3), context={"shop": kb.Choice(values)}, storage=tmp_path / "s.db") as bandit:
        for shop in range(1, 200):
            values.append(f"shop {shop}")
            bandit.update(context={"shop": kb.Choice(values)})
        bandit.update(constraints="x < 1 or shop == 'shop 199'")
    assert (tmp_path / "s.db").stat().st_size < 100_000  # every list in full would take over 200,000
    with kb.Bandit.load(tmp_path / "s.db") as bandit:
        assert bandit.overview().setup.context.columns == {"shop": kb.Choice(values)}


def test_a_refused_ask_neither_expires_a_trial_nor_replays_the_journal(tmp_path, monkeypatch):
    with kb.Bandit(line(1), repeats=False, expire_after=1, storage=tmp_path / "s.db") as bandit:
        overdue = bandit.ask(time=0)
        starts, read = [], Journal.read
        monkeypatch.setattr(Journal, "read", lambda self, start: starts.append(start) or read(self, start))
        for _ in range(2):
            with pytest.raises(kb.ArmsExhausted):
                bandit.ask(time=5)
        assert bandit.trials[0] is overdue and overdue.state == "pending"
        assert starts and 0 not in starts


def test_an_endless_list_of_arms_is_refused():
    bandit = kb.Bandit(line(3))
    with pytest.raises(ValueError, match="limited to"):
        bandit.retire_arms(range(10**10))
    assert np.isfinite(bandit.predict().mean).all() and not bandit.overview().retired
