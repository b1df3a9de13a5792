"""Messages name an option as their reader has it: a flag, a parameter of a query, or a control."""

import ast
import re
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import typer

import kernelbandits as kb
from kernelbandits import _wording
from kernelbandits._wording import advice, offered, use, worded
from kernelbandits.cli import app
from kernelbandits.server.follower import HeldStudy
from kernelbandits.server.learning import Learn
from kernelbandits.server.logs import Log
from kernelbandits.server.page.controls import CONTROLS
from kernelbandits.server.page.options import FileOptions
from kernelbandits.server.page.uploads import Upload
from kernelbandits.server.refusal import Refusal
from kernelbandits.server.wording import Controls
from kernelbandits.study.hosting import Replica

PAGE = Controls(CONTROLS.values())
FLAG = re.compile(r"(?<![\w-])--[a-z]")
IO = Path(kb.__file__).parent / "io"
# These serve only a command, or the form that makes a study, which has controls of its own.
NOT_THE_IMPORTERS = {"overwriting.py", "selection.py", "design.py", "input_checks.py"}
SOURCES = {
    path.name: ast.parse(path.read_text())
    for folder in ("sheets", "tables")
    for path in (IO / folder).glob("*.py")
    if path.name not in NOT_THE_IMPORTERS
}


def mentions():
    """Each call in the importer that names an option, with a stand-in for any value that is worked out."""
    for name, tree in SOURCES.items():
        for call in (node for node in ast.walk(tree) if isinstance(node, ast.Call)):
            function = getattr(call.func, "id", None)
            if function in ("use", "offered", "named"):
                option, *values = (getattr(arg, "value", None) for arg in call.args)
                values = [value if isinstance(value, str) else "x=y" for value in values]
                words = {each.arg: each.value.value for each in call.keywords if isinstance(each.value, ast.Constant)}
                yield name, "use" if function == "use" else "offered", option, values, words


def test_no_message_of_the_importer_spells_out_a_flag():
    for name, tree in SOURCES.items():
        docstrings = {id(node.value) for node in ast.walk(tree) if isinstance(node, ast.Expr)}
        texts = [node.value for node in ast.walk(tree) if isinstance(node, ast.Constant) and id(node) not in docstrings]
        assert not [text for text in texts if isinstance(text, str) and FLAG.search(text)], name


def test_every_option_that_the_importer_names_is_a_flag_of_tell_and_a_control():
    command = typer.main.get_command(app).commands["tell"]
    flags = {flag[2:] for each in command.params for flag in (*each.opts, *each.secondary_opts) if flag[:2] == "--"}
    for_one_result = {"trial", "reward", "metric", "failed", "sem", "note", "dry-run", "json"}
    assert {option for control in CONTROLS.values() for option in control.stands_for} == flags - for_one_result
    assert CONTROLS.keys() == FileOptions.model_fields.keys()

    found = list(mentions())
    assert {option for _, _, option, _, _ in found} >= flags - for_one_result
    for name, function, option, values, words in found:
        assert option in flags, name
        with worded(PAGE):
            text = getattr(_wording, function)(option, *values, **words)
        if option == "sem" or values == [""]:  # which the page cannot give
            assert text is None
        else:
            assert any(f"“{each.label}”" in text for each in CONTROLS.values() if option in each.stands_for), name
            assert not re.search(r"--|HEADER|LABEL|WHEN|COLUMN", text), text


@pytest.fixture
def study(tmp_path):
    kb.Bandit({"--decimal": kb.Real(0, 9)}, storage=tmp_path / "s.db", rng=0).close()
    with Replica.load(tmp_path / "s.db") as replica, replica.held() as version:
        yield HeldStudy(replica, version, [])


def refusal(query, sheet, study):
    with pytest.raises(Refusal) as raised:
        query.answer(sheet.encode(), study)
    return raised.value.detail


def test_one_doubt_in_the_words_of_each_reader(study, cli, tmp_path):
    sheet = "key\t--decimal\treward\na\t1\t1,234\n"
    assert refusal(Upload(), sheet, study).endswith(
        "'1,234' is ambiguous. Set “The decimal mark” to “A point: 1.5” to read 1234, "
        "or set “The decimal mark” to “A comma: 1,5” to read 1.234."
    )
    assert refusal(Learn(), sheet, study).endswith(
        "Add the parameter decimal=point to read 1234, or the parameter decimal=comma to read 1.234."
    )
    assert refusal(Log(), sheet, study).endswith("'1,234' is ambiguous.")  # a log has no such parameter


@pytest.mark.parametrize("query", [Upload(), Learn(), Log()])
def test_users_text_is_not_taken_for_an_option(study, query):
    text = "Use --skip-unknown. Or --totals {} {0}"
    assert f"'{text}'" in refusal(query, f"key,--decimal,reward\na,1,{text}\n", study)
    assert "--decimal" in refusal(query, "key,--decimal,reward\na,x,1\n", study)


def test_each_thread_has_its_own_reader():
    both_are_inside = threading.Barrier(2)

    def said_to(reader):
        with worded(reader):
            both_are_inside.wait()
            text = advice("If so, {}.", use("past"))
            both_are_inside.wait()
        return text

    with ThreadPoolExecutor(2) as pool:
        assert list(pool.map(said_to, [PAGE, Controls()])) == ["If so, tick “Every row is a past result”.", ""]
    assert offered("past") == "--past"
