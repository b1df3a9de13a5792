"""Messages hold no secrets and no terminal escapes, and JSON is valid."""

import json
import logging
import math
from dataclasses import replace

import pytest
import typer

import kernelbandits as kb
from kernelbandits.cli import app, main

# No client takes this scheme, so nothing is connected to.
URLS = [
    "nosuch://me:hunter2@127.0.0.1/db",
    "nosuch://me:it's\\hunter2 //=x@127.0.0.1/db/",
    "nosuch://127.0.0.1/a_database_with_a_long_name?sslmode=require&user=me&password=hunter2",
    "host=127.0.0.1 password=hunter2",
]
LINES = {
    "new": "n.db --reward y",
    "tell": "s.db --trial 0 --dry-run",
    "compare": "e.toml",
    "reproduce": "nothing",
    "run": "s.db --rounds 1 nothing",
}


@pytest.fixture(autouse=True)
def study(cli):
    with kb.Bandit(kb.Arms({"x": [1, 2], "kind": ["a", "b"]}), storage="s.db", rng=0) as bandit:
        bandit.ask()


def errors_of(capsys, *arguments):
    with pytest.raises(SystemExit) as ending:
        main(arguments)
    printed = "".join(capsys.readouterr())
    return printed if ending.value.code else ""


@pytest.mark.parametrize("name", ["new", "ask", "tell", "predict", "update", "arms", "run", "compare", "reproduce"])
def test_a_url_given_to_any_option_is_not_quoted_with_its_password(capsys, name):
    parameters = typer.main.get_command(app).commands[name].params
    options = [each.opts[0] for each in parameters if each.param_type_name == "option"]
    for place, option in enumerate(option for option in options if option != "--scheduler"):
        url = URLS[place % len(URLS)]
        assert "hunter2" not in errors_of(capsys, name, *LINES.get(name, "s.db").split(), f"{option}={url}"), option


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("serve s.db --token hunter2 --token hunter2b", "--token takes one value"),
        ("serve s.db --token=hunter2 --token=other", "--token takes one value"),
        ("serve s.db hunter2", "1 unexpected extra argument"),
        ("serve s.db --token= hunter2", "1 unexpected extra argument"),
        ("serve s.db --tokn=hunter2", "No such option: --tokn"),
        ("serve s.db --tokn:hunter2", "No such option: --tokn"),
        ("serve s.db --tokenhunter2", "No such option: --token"),
        ("serve s.db --port --token=hunter2", "--port"),
        ("--token:hunter2 serve s.db", "No such option: --token"),
        (f"--{URLS[0]}", "No such option"),
        (f"{URLS[0]} status", "No such command"),
        (f"report s.db --out={URLS[0]}", "--out takes a path"),
        (f"ask s.db --only=kind={URLS[2]}", "kind has no value"),
        (f"update s.db --constraint {URLS[0]}{'_long' * 20}", "^"),
        (f"status s.db --time {URLS[0]} --time={URLS[2]}", "--time takes one value"),
        (f"ask s.db -n{URLS[0]}", "-n"),
        (f"tell s.db --set=kind={URLS[0]} --set x=1 --reward 1", "kind"),
    ],
)
def test_a_usage_error_names_its_cause_and_no_secret(capsys, line, cause):
    message = errors_of(capsys, *line.split())
    assert cause in message and "hunter2" not in message


@pytest.mark.parametrize(
    "line", ["\x1b[2J", "--\x1b[2J", "status s.db \x1b[2J", "status \x1b[2J", "ask s.db -n \x9b2J"]
)
def test_an_error_holds_no_escapes(capsys, line):
    message = errors_of(capsys, *line.split())
    assert "Error" in message and message.replace("\n", "").isprintable()


def test_a_programs_own_log_handler_gets_no_escapes(cli, caplog):
    with kb.Bandit(
        {"x": kb.Choice([1, 2])}, context={"site": kb.Choice(["\x1b]0;100%s\x07"])}, storage="c.db"
    ) as bandit:
        bandit.observe({"x": 1}, 1.0, context={"site": "\x1b]0;100%s\x07"})
    cli("status c.db")
    logging.getLogger("kernelbandits").error("A fit failed: %s", "\x9b2J")
    assert r"\x1b]0;100%s\x07" in caplog.messages[0] and caplog.messages[-1] == r"A fit failed: \x9b2J"


def test_json_has_null_for_a_number_that_is_not_finite(capsys, monkeypatch):
    with kb.Bandit.load("s.db") as bandit:
        bandit.tell(0, 1.0)
    best = kb.Bandit.best
    monkeypatch.setattr(kb.Bandit, "best", lambda *a, **k: replace(best(*a, **k), mean=math.nan, upper=math.inf))
    with pytest.raises(SystemExit):
        main(["status", "s.db", "--json"])
    printed = json.loads(capsys.readouterr().out, parse_constant=pytest.fail)["best"]
    assert printed["mean"] is None and printed["upper"] is None and printed["lower"] <= 1
