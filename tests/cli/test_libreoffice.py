"""Batch sheets that LibreOffice opened, filled in and saved in a German locale. See the note beside the files."""

from pathlib import Path

import pytest

import kernelbandits as kb
from kernelbandits.io.tables import TableError, read_table, write_table

SAVED = Path(__file__).parent.parent / "fixtures" / "libreoffice"
SOLVENTS = ["Äther", "=1+1", "1-2", "007", "3/4", "Öl; süß, kalt", "5%"]
DOSES = [1.5, 0.125, 1.234, 1e-05, 12.25, 1234.5, 0.7381920481726354]
ASKED = [{"Lösung": solvent, "Dosis": dose} for solvent, dose in zip(SOLVENTS, DOSES, strict=True)]
TYPED = [1.5, 0.125, 1.234, 1e-05, kb.AtLeast(60), -2.5, 1234.5]
SPACES = {
    "arms": kb.Arms({"Lösung": SOLVENTS, "Dosis": DOSES}),
    "box": {"Lösung": kb.Choice(SOLVENTS), "Dosis": kb.Real(0, 2000)},
}


@pytest.fixture(params=SPACES)
def trials(request, tmp_path):
    """Makes the study s.db, which awaits the batch. Gives a function that reads its trials."""
    with kb.Bandit(SPACES[request.param], storage=tmp_path / "s.db", rng=0) as bandit:
        for key, params in enumerate(ASKED):
            bandit.observe(params, None, key=key)

    def read():
        with kb.Bandit.load(tmp_path / "s.db") as bandit:
            return list(bandit.trials)

    return read


@pytest.mark.parametrize(
    "name",
    [
        *("from-xlsx.xlsx", "from-xlsx.ods", "from-xlsx.xls", "from-xlsx.csv", "from-xlsx-semicolons.csv"),
        *("from-csv.xlsx", "from-csv.ods", "from-csv.xls", "from-csv-semicolons.csv"),
    ],
)
def test_what_was_typed_is_recorded_at_the_settings_asked(cli, trials, name):
    cli("tell s.db", SAVED / name)
    told = trials()
    assert [trial.params for trial in told] == ASKED
    assert [trial.reward for trial in told] == TYPED
    assert [trial.block for trial in told] == 4 * ["2026-03-04"] + 3 * ["2026-03-13"]
    assert told[0].notes == {"Bemerkung": "trübe Lösung"}


def test_a_sheet_whose_decimal_points_were_dropped_is_refused(cli, trials):
    refusal = cli("tell s.db", SAVED / "points-dropped.csv", code=2)
    assert "row 3: Dosis is 125 where 0.125 was asked" in refusal
    assert {trial.state for trial in trials()} == {"pending"}
    cli("tell s.db --outside", SAVED / "points-dropped.csv")
    assert trials()[1].params["Dosis"] == 125


def test_no_number_is_written_as_if_its_point_grouped_thousands(tmp_path):
    numbers = [0.125, -1234.567, 1.234e-05, 1.5, 1.2345, 125]
    write_table(tmp_path / "t.csv", ["x"], [[each] for each in numbers])
    written = (tmp_path / "t.csv").read_text().split()[1:]
    assert written == ["0.1250", "-1234.5670", "1.2340e-05", "1.5", "1.2345", "125"]
    assert list(map(float, written)) == numbers


def test_points_that_were_kept_as_text_are_read_beside_decimal_commas():
    def read(text, **options):
        table = read_table(Path("t.csv"), data=text.encode(), **options)
        return table.numbers("dose"), table.numbers("yield")

    mixed = "dose;yield\n1.5;1,234\n0.1250;12,345\n"
    with pytest.raises(TableError, match="ambiguous"):
        read(mixed)
    assert read(mixed, decimal="comma") == ([1.5, 0.125], [1.234, 12.345])
    with pytest.raises(TableError, match=r"'1\.5' is not a finite number with"):  # as 2.500 would be 2500
        read("dose;yield\n1.5;1,234\n2.500;12,345\n", decimal="comma")
