"""Many requests in one commit, keys, fits beside the asks, and readings of one moment."""

import shutil
import threading
from contextlib import closing, contextmanager
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from reference import line, quick, stated

import kernelbandits as kb
from kernelbandits.gp.fitting.evidence import Evidence
from kernelbandits.storage import Journal, StorageError
from kernelbandits.storage.log import Log
from kernelbandits.study.hosting import Host, Replica
from kernelbandits.study.transaction import KeyReused

BOX = {"x": kb.Real(0, 1), "y": kb.Real(0, 1)}


def host_of(path, space=None, **settings):
    kb.Bandit(space or line(20), storage=path, rng=0, **settings).close()
    return Host.load(path)


def events(path, kind=None):
    with closing(Journal.open(path)) as journal:
        return [event for event in journal.read(0) if kind in (None, event[0])]


def ask(host):
    [ids] = host.record_each([lambda transaction: host.ask_in(transaction, 1, None, None, None)])
    return host.trials[ids.start]


def reward(trial):
    return 100 * sum(np.sin(5 * value) for value in trial.params.values()) + trial.id % 3


def play(host, rounds):
    for _ in range(rounds):
        trial = ask(host)
        host.tell(trial, reward(trial))


@pytest.fixture
def searches(monkeypatch):
    """The thread of each search for a model's parameters."""
    threads, maximise = [], Evidence.maximise

    def spy(evidence, start):
        threads.append(threading.current_thread())
        return maximise(evidence, start)

    monkeypatch.setattr(Evidence, "maximise", spy)
    return threads


@contextmanager
def refitting(host):
    """While the block runs, another thread is in the middle of a search."""
    begun, released, maximise = threading.Event(), threading.Event(), Evidence.maximise
    thread = threading.Thread(target=host.refit)

    def stalled(evidence, start):
        if threading.current_thread() is thread:
            begun.set()
            assert released.wait(60)
        return maximise(evidence, start)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Evidence, "maximise", stalled)
        thread.start()
        try:
            assert begun.wait(60)
            yield
        finally:
            released.set()
            thread.join()


def test_works_share_one_commit_and_a_bad_one_spoils_no_other(location, monkeypatch):
    def half_good(transaction):
        transaction.observe(3, 1.0)
        transaction.tell(99, 1.0)

    with host_of(location, model=stated()) as host:
        writes, write = [], Journal.write
        monkeypatch.setattr(Journal, "write", lambda *arguments: writes.append(write(*arguments)) or writes[-1])
        asked, refused, told, again = host.record_each(
            [
                lambda transaction: host.ask_in(transaction, 2, None, None, None),
                half_good,
                lambda transaction: transaction.tell(1, 0.5),
                lambda transaction: transaction.tell(1, 0.7),
            ]
        )
    assert (asked, told, len(writes)) == (range(2), True, 1)
    assert "no trial 99" in str(refused)
    assert "already told 0.5" in str(again)
    assert [event[0] for event in events(location)] == ["ask", "ask", "tell"]


def test_a_work_that_fails_after_the_ledger_took_part_of_it_leaves_nothing(location):
    def spoiler(transaction):
        transaction.observe(5, 9.0)
        transaction.flush()
        raise ValueError("too late")

    with host_of(location, model=stated()) as host:
        first, error, last = host.record_each([lambda d: d.observe(1, 1.0), spoiler, lambda d: d.observe(2, 2.0)])
        assert (first, str(error), last) == (0, "too late", 1)
        assert [trial.reward for trial in host.trials] == [1.0, 2.0]
    assert len(events(location)) == 2


def test_a_commit_that_fails_leaves_no_trace_of_any_work_or_key(location, monkeypatch):
    def full(*arguments):
        raise StorageError("The disk is full.")

    with host_of(location, model=stated()) as host:
        ask(host)
        works = [lambda d: d.tell(0, 1.0), lambda d: d.once("k", "a", lambda: host.ask_in(d, 1, None, None, None))]
        with monkeypatch.context() as patch, pytest.raises(StorageError):
            patch.setattr(Log, "append", full)
            host.record_each(works)
        assert [trial.state for trial in host.trials] == ["pending"]
        assert host.record_each(works) == [True, range(1, 2)]
    assert [event[0] for event in events(location)] == ["ask", "tell", "ask", "key"]


REQUESTS = st.tuples(st.sampled_from(["ask", "tell", "amend", "fail", "retract", "observe"]), st.integers(0, 5))


@quick
@given(groups=st.lists(st.lists(REQUESTS, min_size=1, max_size=8), max_size=4))
def test_a_group_does_what_its_requests_would_one_by_one(groups, tmp_path_factory):
    settings = {"model": stated(), "expire_after": 3}
    alone = kb.Bandit(line(20), rng=0, **settings)
    path = tmp_path_factory.mktemp("group") / "s.db"

    def arguments(name, number):
        return (number,) if name in ("fail", "retract") else (number, number / 10)

    def work(name, number):
        if name == "ask":
            return lambda transaction: host.ask_in(transaction, number + 1, None, None, None)
        return lambda transaction: getattr(transaction, name)(*arguments(name, number))

    with host_of(path, **settings) as host:
        for group in groups:
            for (name, number), outcome in zip(group, host.record_each([work(*each) for each in group]), strict=True):
                try:
                    alone.ask_batch(number + 1) if name == "ask" else getattr(alone, name)(*arguments(name, number))
                except ValueError as error:
                    assert str(outcome) == str(error)
                else:
                    assert not isinstance(outcome, Exception)
    with kb.Bandit.load(path) as reopened:
        assert reopened.trials == alone.trials


def test_a_key_is_stored_as_the_manual_says_and_holds_in_another_process(location):
    def keyed(host, request):
        return lambda transaction: transaction.once("k", request, lambda: host.ask_in(transaction, 2, None, None, None))

    with host_of(location, model=stated()) as host:
        assert host.record_each([keyed(host, "a"), keyed(host, "a")]) == [range(2), range(2)]
    with Host.load(location) as other:
        same, different = other.record_each([keyed(other, "a"), keyed(other, "b")])
        assert (same, type(different), len(other.trials)) == (range(2), KeyReused, 2)
    assert events(location, "key") == [["key", {"key": "k", "request": "a", "trial": 0, "count": 2}]]


@pytest.mark.parametrize("space", [line(20), BOX], ids=["arms", "box"])
def test_with_each_fit_awaited_it_makes_the_choices_and_fits_of_any_bandit(tmp_path, space):
    with host_of(tmp_path / "host.db", space) as host, kb.Bandit(space, storage=tmp_path / "own.db", rng=0) as own:
        for _ in range(30):
            host.refit()
            assert not host.is_fit_due()
            play(host, 1)
            own.tell(trial := own.ask(), reward(trial))
    assert events(tmp_path / "host.db") == events(tmp_path / "own.db")


def test_no_ask_searches_and_none_records_a_stand_in_but_each_knows_the_scale(tmp_path, searches):
    with host_of(path := tmp_path / "s.db") as host:
        play(host, 40)
        host.amend(3, 50.0)
        trial = host.ask(available=[host.trials[-1].arm])
        assert (searches, events(path, "fit"), host.is_fit_due()) == ([], [], True)
        assert trial.forecast.mean == pytest.approx(reward(trial), rel=0.1)


def test_asks_and_tells_go_on_during_a_fit_which_is_recorded_when_done(tmp_path, searches):
    with host_of(path := tmp_path / "s.db") as host:
        play(host, 10)
        with refitting(host):
            play(host, 5)
            assert events(path, "fit") == []
        assert [fields["results"] for _, fields in events(path, "fit")] == [10]
        assert threading.current_thread() not in searches
        host.refit()
        served = host.preview()
    with kb.Bandit.load(path) as reopened:
        assert reopened.ask().forecast == served.forecast


def test_a_fit_that_a_correction_overtakes_is_dropped(tmp_path):
    with host_of(path := tmp_path / "s.db") as host:
        play(host, 10)
        with refitting(host):
            host.amend(2, 1e4)
        assert (events(path, "fit"), host.is_fit_due()) == ([], True)


def test_a_fit_that_only_a_late_result_overtakes_is_recorded(tmp_path):
    with host_of(path := tmp_path / "s.db", expire_after=1, default_reward=0.0) as host:
        late = ask(host)
        play(host, 10)
        with refitting(host):
            host.tell(late, 1.0)
        assert len(events(path, "fit")) == 1


def test_a_fit_that_another_worker_records_first_is_taken_up(tmp_path, searches):
    with host_of(path := tmp_path / "s.db") as host, kb.Bandit.load(path) as other:
        play(host, 10)
        with refitting(host):
            other.ask()
        searches.clear()
        host.refit()
        assert (len(events(path, "fit")), searches, host.is_fit_due()) == (1, [], False)


def test_safe_play_never_rests_on_a_stand_in_and_has_its_scheduled_fits_made_beside_it(tmp_path, searches):
    settings = {"metrics": ["gain", "load"], "objective": "gain", "constraints": ["load <= 5"], "baseline": 0}
    with host_of(path := tmp_path / "s.db", safe=True, **settings) as host:

        def observe(arms):
            for arm in arms:
                host.observe(arm, {"gain": arm / 10, "load": arm / 3 + (arm % 2) / 10})

        observe(range(12))
        ask(host)
        assert searches  # the conservative one
        observe([3, 4, 5, 6])
        searches.clear()
        ask(host)
        assert not searches
        host.refit()
        assert not host.is_fit_due()
    assert sorted(fields["metric"] for _, fields in events(path, "fit")) == ["gain", "load"]


def test_a_fit_alone_upgrades_no_study(tmp_path, searches):
    path = shutil.copy(Path(__file__).parents[1] / "fixtures" / "format-1" / "learned-box.db", tmp_path / "old.db")
    before = events(path)
    with Host.load(path) as host:
        host.refit()
    assert searches
    assert events(path) == before


def test_a_replica_stands_still_while_it_is_held(location):
    with host_of(location, model=stated()) as host, Replica.load(location) as replica:
        host.observe(0, 1.0)
        with replica.held() as first:
            host.observe(9, 2.0)
            assert (len(replica.trials), replica.best().arm) == (1, 0)
        with replica.held() as second:
            assert (len(replica.trials), replica.best().arm) == (2, 9)
        assert second > first
