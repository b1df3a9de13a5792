"""A study that is opened from its checkpoint must be the study that all its events add up to."""

import logging
import random
import sqlite3
from contextlib import closing, suppress

import pytest
from reference import OwnUCB, line, play, state_of, stated

import kernelbandits as kb
from kernelbandits.storage import Journal, checkpoints
from kernelbandits.study import checkpoint
from kernelbandits.study.ledger import events


@pytest.fixture(autouse=True)
def often(monkeypatch):
    monkeypatch.setattr(checkpoint, "LEAST_EVENTS", 16)
    monkeypatch.setattr(checkpoints, "PART_BYTES", 2048)


def checkpointed(location):
    with closing(Journal.open(location)) as journal:
        return journal.checkpoint_length(checkpoint.VERSION)


def live_randomly(seed, steps):
    """A bandit to which all that can happen has happened, in a random order."""
    rng = random.Random(seed)
    on_arms, has_context, has_metrics, has_times, has_window = (rng.random() < 0.5 for _ in range(5))
    bandit = kb.Bandit(
        kb.Arms({"x": [0.0, 0.5, 0.5, 1.0], "c": list("abba")})
        if on_arms
        else {"x": kb.Real(0, 1, step=rng.choice([None, 0.25])), "c": kb.Choice(["a", "b"])},
        context={"z": kb.Real(0, 1)} if has_context else None,
        rng=seed,
        **{"metrics": ["y", "cost"], "objective": "y - cost * x"} if has_metrics else {"model": stated()},
        **{"expire_after": 6, "default_reward": {"y": 0.0} if has_metrics else 0.0} if has_window else {},
    )

    def result():
        reward = {name: rng.random() for name in rng.sample(["y", "cost"], rng.randint(1, 2))}
        details = rng.choice([{}, {}, {"n": 3}, {"block": rng.choice([7, "7", 0.5])}, {"notes": {"by": "\ud800"}}])
        return {"reward": reward if has_metrics else rng.random(), **details}

    def where():
        time = rng.choice([None, rng.randrange(50)]) if has_times else None
        return {"context": {"z": rng.choice([0.0, 0.3])} if has_context else None, "time": time}

    def point():
        return {"x": rng.choice([0.0, 0.5, 0.7, 2.0]), "c": rng.choice("aabbc")}

    def trial():
        return rng.randrange(max(len(bandit.trials) - 12, 0), len(bandit.trials) + 1)

    def add(event):
        bandit.record(lambda transaction: transaction.events.append(event))

    forecasts = [(50.0, 1.0), None] if has_metrics else [(50.0, 1.0)]
    metric = "y" if has_metrics else "reward"
    usual = [
        lambda: bandit.ask_batch(rng.choice([1, 1, 5]), **where()),
        lambda: bandit.tell(trial(), **result()),
        lambda: bandit.tell(trial(), {"y": 0.5, "cost": 0.1} if has_metrics else 0.5),
        lambda: bandit.observe(point(), **result(), **where(), outside=True),
    ]
    rare = [
        lambda: bandit.tell(trial(), **result(), params=point()),
        lambda: bandit.amend(trial(), **result()),
        lambda: bandit.amend(trial(), time=where()["time"]),
        lambda: bandit.retract(trial()),
        lambda: bandit.record(lambda transaction: transaction.restore(trial())),
        lambda: bandit.fail(trial()),
        lambda: bandit.expire(trial()),
        lambda: bandit.add_arms({"x": [rng.random()], "c": [rng.choice("ad")]}),
        lambda: bandit.retire_arms(rng.randrange(3)),
        lambda: bandit.update(space={"x": kb.Real(0, rng.choice([0.5, 3])), "c": kb.Choice(["a", "b", "c"])}),
        lambda: bandit.update(constraints=rng.choice(["c != 'd'", "x < 0.9"])),
        lambda: bandit.update(policy=kb.UCB(rng.random())),
        lambda: add(events.Ask(0 if on_arms else [0.5, "a"], [0.3] if has_context else None, None, forecasts)),
        lambda: add(events.Key(str(rng.random()), "digest", 0, 2)),
        lambda: add(events.Memo("scales", {"unit": ["", " min"]})),
        lambda: add(events.Refute("why")),
        lambda: add(events.Drift(3.0, 5, metric)),
    ]
    for _ in range(steps):
        with suppress(TypeError, ValueError, kb.ArmsExhausted):
            rng.choice(usual if rng.random() < 0.65 else rare)()
    return bandit


@pytest.mark.filterwarnings("ignore::kernelbandits.AssumptionWarning")
@pytest.mark.parametrize("seed", range(40))
def test_a_checkpoint_holds_all_that_the_events_add_up_to(tmp_path, monkeypatch, seed):
    bandit = live_randomly(seed, 70)
    bandit.save(tmp_path / "study.db")
    assert checkpointed(tmp_path / "study.db")
    with kb.Bandit.load(tmp_path / "study.db") as resumed:
        assert state_of(resumed._study.ledger) == state_of(bandit._study.ledger)
    monkeypatch.setattr(checkpoint, "VERSION", "of other code")
    with kb.Bandit.load(tmp_path / "study.db") as replayed:
        assert state_of(replayed._study.ledger) == state_of(bandit._study.ledger)


def test_a_study_goes_on_from_its_checkpoints_as_if_never_closed(location, monkeypatch):
    straight = kb.Bandit(line(12), rng=0)
    kb.Bandit(line(12), rng=0, storage=location).close()
    starts, read = [], Journal.read
    monkeypatch.setattr(Journal, "read", lambda journal, start: starts.append(start) or read(journal, start))
    for turn in range(6):
        starts.clear()
        with kb.Bandit.load(location) as stored:
            for bandit in (stored, straight):
                bandit.update(expire_after=50 + turn)
                play(bandit, lambda x: x * (1 - x), 7, noise=0.1, seed=turn)
            assert stored.trials == straight.trials
    assert min(starts) > 60


def test_a_checkpoint_keeps_asking_for_a_class_of_your_own(location):
    with kb.Bandit(line(5), model=stated(), storage=location) as bandit:
        bandit.update(policy=OwnUCB())
        play(bandit, lambda x: x, 20)
    with kb.Bandit.load(location, policy=OwnUCB()) as bandit:
        play(bandit, lambda x: x, 20)
    assert checkpointed(location) > 60
    with pytest.raises(ValueError, match="your own OwnUCB"):
        kb.Bandit.load(location)


@pytest.fixture
def played(tmp_path):
    with kb.Bandit(line(5), model=stated(), storage=tmp_path / "study.db") as bandit:
        play(bandit, lambda x: x, 20, noise=0.1)
        return tmp_path / "study.db", list(bandit.trials)


def tamper(path, statement):
    with closing(sqlite3.connect(path)) as connection, connection:
        assert connection.execute(statement).rowcount


@pytest.mark.parametrize(
    "damage",
    [
        "UPDATE kernelbandits_checkpoints SET body = zeroblob(2048) WHERE start = 2048",
        "UPDATE kernelbandits_checkpoints SET body = 'text'",
        "UPDATE kernelbandits_checkpoints SET length = length - 2",
        "UPDATE kernelbandits_checkpoints SET length = 1000",
        "UPDATE kernelbandits_checkpoints SET length = 'text'",
        "DELETE FROM kernelbandits_checkpoints WHERE start = 2048",
        "DELETE FROM kernelbandits_checkpoints",
    ],
)
def test_a_damaged_checkpoint_loses_nothing(played, damage):
    path, trials = played
    tamper(path, damage)
    with kb.Bandit.load(path) as bandit:
        assert bandit.trials == trials
        bandit.ask()
    assert checkpointed(path) == 41


def test_damage_beneath_a_checkpoint_is_found_by_a_backup(played, cli):
    path, trials = played
    tamper(path, "UPDATE kernelbandits_events SET body = '[1]' WHERE seq = 3")
    with kb.Bandit.load(path) as bandit:
        assert bandit.trials == trials
        with pytest.raises(kb.StorageError, match="damaged"):
            bandit.save(path.with_name("saved.db"))
    assert "damaged" in cli("backup", path, "copy.db", code=2)


def test_damage_after_a_checkpoint_is_refused(played):
    path, _ = played
    tamper(path, "UPDATE kernelbandits_events SET body = '[1]' WHERE seq = 39")
    with pytest.raises(kb.StorageError, match="damaged"):
        kb.Bandit.load(path)


def test_a_checkpoint_that_cannot_be_written_fails_no_call(location, monkeypatch, caplog):
    def refuse(*_):
        raise kb.StorageError("the disk is full")

    monkeypatch.setattr(checkpoints.Checkpoints, "write", refuse)
    with kb.Bandit(line(5), model=stated(), storage=location) as bandit, caplog.at_level(logging.WARNING):
        play(bandit, lambda x: x, 20)
    with kb.Bandit.load(location) as bandit:
        assert len(bandit.trials) == 20
    assert not checkpointed(location) and not caplog.records
