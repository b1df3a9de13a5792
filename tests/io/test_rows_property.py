"""A log is told as random overlapping, reordered and re-saved files. The study holds each row once, or refuses."""

import datetime
import random
import re
from collections import Counter
from typing import NamedTuple

import pytest

import kernelbandits as kb
from kernelbandits.io.sheets.fields import Format
from kernelbandits.io.sheets.importing import Import
from kernelbandits.io.sheets.options import ImportOptions
from kernelbandits.io.sheets.schema import Schema
from kernelbandits.io.tables import write_table

REWARDS = {
    "binary": lambda rng: int(rng.random() < 0.3),
    "ratings": lambda rng: rng.randint(1, 5),
    "measured": lambda rng: round(rng.uniform(10, 99), 4),
}
LABELS = ["none", "dates", "ids", "key", "counts"]
SPELLINGS = ["%Y-%m-%d", "%m/%d/%Y", "%d.%m.%Y", "%d-%b-%y"]
ARMS = "ABC"
DAY = (
    6  # rows, and the fewest in a file. A shorter one may equal the last of its name by chance, which nothing can show
)


class Row(NamedTuple):
    id: str
    day: datetime.date
    arm: str
    reward: float
    n: int


def make_log(rng, rewards, labels):
    first = datetime.date(2031, 3, 13)  # from the 13th on, 3/13/2031 has one reading
    if labels == "counts":
        days = [(first + datetime.timedelta(row // 3), ARMS[row % 3], rng.randint(2, 4)) for row in range(8 * DAY)]
    else:
        days = [(first + datetime.timedelta(row // DAY), rng.choice(ARMS), 1) for row in range(8 * DAY)]
    return [Row(f"u{row}", day, arm, REWARDS[rewards](rng), n) for row, (day, arm, n) in enumerate(days)]


def save(rng, stem, rows, labels, may_round=True):
    """As some spreadsheet might: in any format and order of columns, with dates in any spelling, perhaps rounded."""
    spelling, decimals = rng.choice(SPELLINGS), rng.choice([2, 4]) if may_round else 4
    columns = {"arm": [row.arm for row in rows], "reward": [round(row.reward, decimals) for row in rows]}
    if labels in ("dates", "counts"):
        columns["block" if labels == "counts" else "date"] = [row.day.strftime(spelling) for row in rows]
    if labels in ("ids", "key"):
        columns["visitor"] = [row.id for row in rows]
    if labels == "counts":
        columns["n"] = [row.n for row in rows]
    names = rng.sample(list(columns), len(columns))
    path = stem.with_suffix(rng.choices([".csv", ".tsv", ".xlsx"], weights=[4, 3, 1])[0])
    write_table(path, names, list(map(list, zip(*map(columns.get, names), strict=True))))
    return path, decimals


class Study:
    def __init__(self, labels):
        self.bandit = kb.Bandit(kb.Arms({"arm": list(ARMS)}), rng=0)
        self.told = {}  # the rows that it must hold, each with the reward that was first told
        self.options = {"key": ["visitor"]} if labels == "key" else {}
        self.options |= {"cumulative": False} if labels == "counts" else {}

    def has_as_written(self, rows, decimals):
        """Whether those of the rows that were told had the same digits then."""
        return all(self.told[row] == round(row.reward, decimals) for row in rows if row in self.told)

    def tell(self, path, rows, decimals, **options):
        """Returns the refusal, if there is one. Either way, the study must hold each row told exactly once."""
        schema, chosen = Schema(self.bandit), ImportOptions(**self.options, **options)
        try:
            job = Import(schema, Format().read(path, chosen.expected(schema)), chosen)
            self.bandit.record(job.fill, notices="none")  # without the fit that looks for typos
        except ValueError as error:
            refusal = str(error)
        else:
            refusal = None
            self.told = {row: round(row.reward, decimals) for row in rows} | self.told
        held = Counter((trial.params["arm"], trial.reward, trial.n) for trial in self.bandit.trials)
        assert held == Counter((row.arm, reward, row.n) for row, reward in self.told.items()), refusal
        return refusal


@pytest.mark.parametrize("labels", LABELS)
@pytest.mark.parametrize("rewards", REWARDS)
def test_each_row_is_held_once_or_the_file_is_refused(tmp_path, rewards, labels):
    refusals = 0
    for seed in range(6):
        rng = random.Random(f"{rewards} {labels} {seed}")
        log, study = make_log(rng, rewards, labels), Study(labels)
        for number in range(5):
            start = rng.choice([0, rng.randrange(len(log) - DAY)])
            rows = log[start : rng.randint(start + DAY, len(log))]
            if rng.random() < 0.3:
                rng.shuffle(rows)
            if rng.random() < 0.3:
                del rows[rng.randrange(len(rows))]
            path, decimals = save(rng, tmp_path / rng.choice(["log", f"part{number}"]), rows, labels)
            refusal = study.tell(path, rows, decimals)
            if refusal is None:
                assert study.tell(path, rows, decimals) is None  # twice is once
                continue
            refusals += 1
            assert re.search("--(matches|force|amend)", refusal)
            if labels in ("key", "counts"):  # each row has an identity, so only its digits can be in doubt
                assert "--amend" in refusal and not study.has_as_written(rows, decimals)
            follow(study, refusal, path, rows, decimals)
    assert refusals or labels in ("key", "counts")


def follow(study, refusal, path, rows, decimals):
    """Do as a refusal says, knowing which rows were told before."""
    before = sum(row in study.told for row in rows)
    if not before and "--force" in refusal:
        assert study.tell(path, rows, decimals, force=True) is None
    elif f"If exactly these {before} rows were told before" in refusal and study.has_as_written(rows, decimals):
        assert study.tell(path, rows, decimals, matches="skip", amend=False) is None


@pytest.mark.parametrize("labels", LABELS)
@pytest.mark.parametrize("rewards", REWARDS)
def test_a_log_that_grows_and_is_saved_again_is_never_refused(tmp_path, rewards, labels):
    for seed in range(2):
        rng = random.Random(f"{rewards} {labels} {seed}")
        log, study = make_log(rng, rewards, labels), Study(labels)
        for length in sorted(rng.choices(range(1, len(log) + 1), k=5)):
            path, decimals = save(rng, tmp_path / "log", log[:length], labels, may_round=False)
            assert study.tell(path, log[:length], decimals) is None
        path, decimals = save(rng, tmp_path / "log", log, labels, may_round=length > 1)
        assert study.tell(path, log, decimals) is None
        assert len(study.bandit.trials) == len(log)


@pytest.mark.parametrize("labels", LABELS[1:])
@pytest.mark.parametrize("rewards", REWARDS)
def test_a_file_for_each_day_is_never_refused(tmp_path, rewards, labels):
    for seed, stem in enumerate(["today", "day{}"]):
        rng = random.Random(f"{rewards} {labels} {seed}")
        log, study = make_log(rng, rewards, labels), Study(labels)
        for start in range(0, len(log), DAY):
            rows = log[start : start + DAY]
            path, decimals = save(rng, tmp_path / stem.format(start), rows, labels)
            assert study.tell(path, rows, decimals) is None
        assert len(study.bandit.trials) == len(log)
