"""An interrupt at any moment leaves a bandit as before the call or as after it."""

import itertools
import linecache
import random
import signal
import sys
from pathlib import Path

import pytest
from reference import hill, line, play, stated

import kernelbandits as kb

PACKAGE = str(Path(kb.__file__).parent)
SETUPS = {
    "stated": lambda: (line(6), {"model": stated(), "policy": kb.GPTS()}),
    "learned": lambda: (line(6), {"expire_after": 2}),
    "drift": lambda: (line(6), {"model": stated(drift=0.05), "policy": kb.UCB(2)}),
    "elimination": lambda: (
        line(6),
        {"model": stated(), "policy": kb.EliminationUCB([kb.Matern(2.5, 0.1), kb.Linear()])},
    ),
}
CALLS = {
    "ask": lambda bandit: bandit.ask(),
    "batch": lambda bandit: bandit.ask_batch(3),
    "tell": lambda bandit: bandit.tell(3, 0.4, params={"x": 0.33}),
    "table": lambda bandit: bandit.observe_table({"x": [0.0, 0.5], "reward": [0.1, 0.9]}),
    "fail": lambda bandit: bandit.fail(3),
    "add": lambda bandit: bandit.add_arms({"x": [0.7]}),
    "best": lambda bandit: bandit.best(),
}


def started(setup, storage=None):
    space, options = SETUPS[setup]()
    bandit = kb.Bandit(space, rng=0, storage=storage, **options)
    play(bandit, hill, 3)
    return bandit, bandit.ask()


def future(bandit):
    """The state now, and the next choices and answers."""
    state = repr(list(bandit.trials)), len(bandit.space)
    return state, play(bandit, hill, 2), bandit.predict().mean.round(9).tolist()


def is_at_a_lock(frame):
    """A tracer can raise after a `with` block and before its lock is released, where Python delivers no signal."""
    return linecache.getline(frame.f_code.co_filename, frame.f_lineno).rstrip().endswith("lock:")


def interrupt(call, bandit, moment):
    """Raise KeyboardInterrupt at the package's line of that number. Gives it, or the count of lines if none came."""
    lines = itertools.count()

    def trace(frame, event, argument):
        if not frame.f_code.co_filename.startswith(PACKAGE):
            return None
        if event == "line" and not is_at_a_lock(frame) and next(lines) == moment:
            raise KeyboardInterrupt
        return trace

    sys.settrace(trace)
    try:
        call(bandit)
    except KeyboardInterrupt as error:
        return error
    finally:
        sys.settrace(None)
    return next(lines)


def outcomes_and_moments(setup, call, most):
    (before, _), (after, _) = started(setup), started(setup)
    count = interrupt(CALLS[call], after, -1)
    return [future(before), future(after)], random.Random(0).sample(range(count), min(count, most))


@pytest.mark.parametrize("call", CALLS)
@pytest.mark.parametrize("setup", SETUPS)
def test_in_memory(setup, call):
    outcomes, moments = outcomes_and_moments(setup, call, 25)
    for moment in moments:
        bandit, held = started(setup)
        interrupt(CALLS[call], bandit, moment)
        seen = repr(held)
        assert bandit.trials[held.id] is held and repr(held) == seen
        assert future(bandit) in outcomes, moment


@pytest.mark.parametrize("call", ["batch", "tell"])
def test_stored(location, call):
    outcomes, _ = outcomes_and_moments("stated", call, 0)
    with started("stated", location)[0] as counted:
        count = interrupt(CALLS[call], counted, -1)
    for moment in random.Random(0).sample(range(count), 25):
        bandit, held = started("stated", f"{location}{moment}")
        with bandit, kb.Bandit.load(f"{location}{moment}") as other:
            kept = interrupt(CALLS[call], bandit, moment)  # with its traceback, as a notebook keeps it
            assert other.trials == bandit.trials and bandit.trials[held.id] is held
            assert future(bandit) in outcomes, (moment, kept)
            other.observe(0, 1.0)


@pytest.mark.skipif(not hasattr(signal, "setitimer"), reason="needs a timer that sends a signal")
@pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning")  # a signal may land in a finaliser
@pytest.mark.parametrize("kind", ["memory", "sqlite", "postgres"])
def test_real_signals_in_a_tight_loop(kind, tmp_path, request, monkeypatch):
    monkeypatch.setattr("kernelbandits.storage.database.LOCK_TIMEOUT_SECONDS", 5)
    storage = request.getfixturevalue("postgres_location") if kind == "postgres" else tmp_path / "s.db"
    bandit = kb.Bandit(line(6), model=stated(), policy=kb.UCB(2), storage=None if kind == "memory" else storage, rng=0)
    moments, kept, told = random.Random(0), [], []
    before = signal.signal(signal.SIGALRM, signal.default_int_handler)
    try:
        for _ in range(300):
            try:
                signal.setitimer(signal.ITIMER_REAL, moments.uniform(1e-5, 3e-4 if kind == "memory" else 6e-3))
                while signal.getitimer(signal.ITIMER_REAL)[0]:
                    bandit.tell(trial := bandit.ask(), hill(trial.params["x"]))
                    told.append(trial.id)
            except KeyboardInterrupt as error:
                kept.append(error)
            for trial in bandit.trials[-2:]:
                bandit.expire(trial)
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, before)
    with bandit:
        bandit.save(tmp_path / "copy.db")
        with kb.Bandit.load(tmp_path / "copy.db") as saved:
            assert len(kept) > 200 and saved.trials == bandit.trials
            assert all(saved.trials[id].state == "told" for id in told)
            assert saved.predict().mean == pytest.approx(bandit.predict().mean)


def test_a_policy_may_read_the_bandit_during_a_batch():
    class Curious(kb.Policy):
        def score(self, belief):
            seen.append(len(bandit.trials))
            return belief.std

    seen, bandit = [], kb.Bandit(line(6), model=stated(), policy=Curious())
    assert [trial.id for trial in bandit.ask_batch(3)] == seen == [0, 1, 2]
