"""Everything that a user's program can be written against, as JSON.

`python tests/surface.py > tests/fixtures/surface-RELEASE.json` records a release, for test_release.py to hold.
"""

import contextlib
import inspect
import io
import json
import tempfile
from pathlib import Path

import typer

import kernelbandits as kb
from kernelbandits.cli import app, main
from kernelbandits.service.app import routes_for
from kernelbandits.service.crew import Crew

OPERATORS = {
    f"__{name}__" for name in ("add", "call", "copy", "enter", "exit", "getitem", "iter", "len", "mul", "rmul")
}
FILES = {
    "arms.csv": "x,y\n1,\n2,\n3,\n",
    "log.csv": "x,y\n1.5,0.5\n2.5,0.7\n",  # at no arm, so that no row may answer the pending trial
    "more.csv": "x\n4\n",
    "sweep.toml": """rounds = 20
trials = 2
policies = {first = {type = "IGPUCB"}, second = {type = "GPTS"}}
[environments.valley]
type = "rosenbrock"
""",
}
LINES = [
    "new s.db --arms arms.csv --reward y --seed 0",
    "ask s.db -n 2",
    "tell s.db --trial 0 --reward 1",
    "tell s.db log.csv --dry-run",
    "tell s.db log.csv",
    "status s.db",
    "export s.db",
    "predict s.db",
    "report s.db",
    "expire s.db --all",
    "arms s.db",
    "arms s.db --add more.csv",
    "run s.db --rounds 1 --more -- echo {x}",
    "reproduce rosenbrock --rounds 20 --trials 2",
    "compare sweep.toml --workers 1",
]


def arguments(function):
    """Each argument's kind, its default, and its place if it can be passed by position."""
    found = {}
    for place, each in enumerate(inspect.signature(function).parameters.values()):
        if not each.name.startswith("_"):
            found[each.name] = {
                "kind": each.kind.name,
                "place": None if each.kind is each.KEYWORD_ONLY else place,
                "required": each.default is each.empty and not each.kind.name.startswith("VAR"),
                "default": None if each.default is each.empty else repr(each.default),
            }
    return found


def members(owner):
    """The public attributes that an object or a class has from this package, with the arguments of its methods."""
    kind = owner if inspect.isclass(owner) else type(owner)
    names = set() if owner is kind else set(getattr(owner, "__dict__", ()))
    for base in kind.__mro__:
        if base.__module__.startswith("kernelbandits"):
            names |= {*vars(base), *inspect.get_annotations(base)}
    if issubclass(kind, kb.Arms | kb.Real | kb.Integer | kb.Choice):  # the reference shows no more of these
        names &= {"table", *OPERATORS, *arguments(kind)}
    found = {}
    for name in sorted(names):
        if not name.startswith("_") or name in OPERATORS:
            member = getattr(kind, name, None)
            found[name] = (
                {"arguments": arguments(member)} if inspect.isfunction(member) or inspect.ismethod(member) else {}
            )
    return found


def describe(thing):
    if not inspect.isclass(thing):
        return {"arguments": arguments(thing)}
    if issubclass(thing, BaseException):
        return {"caught as": {base.__name__: {} for base in thing.__mro__ if base.__module__ == "builtins"}}
    found = {"members": members(thing), "abstract": sorted(getattr(thing, "__abstractmethods__", ()))}
    return found if thing is kb.Belief else found | {"arguments": arguments(thing)}


def names():
    modules = [kb, kb.theory, kb.plot, kb.optuna]
    return {f"{each.__name__}.{name}": describe(getattr(each, name)) for each in modules for name in each.__all__}


def objects():
    """What only instances show: attributes set when they are built, and the columns of their frames."""
    arms = kb.Arms({"x": [0.0, 1.0]})
    bandit = kb.Bandit(arms, rng=0)
    outcome = bandit.run(lambda x: x, 3)
    world = kb.Environment(arms, [0, 1], noise=0.1)
    comparison = kb.compare(world, [kb.UCB(2.0), kb.Thompson()], rounds=5, trials=2, rng=0, workers=1)
    made = [arms, bandit, outcome, world, comparison, kb.simulate(world, rounds=2), kb.Choice([1]), kb.Real(0, 1)]
    made += [bandit.trials, bandit.trials[0], bandit.predict(), bandit.best(), bandit.certificate(), kb.Model()]
    found = {type(each).__name__: {"members": members(each)} for each in made}
    for each in made:
        if hasattr(each, "to_frame"):
            found[type(each).__name__]["columns"] = {name: {} for name in each.to_frame().columns}
    return found


def commands():
    def flags(command):
        found = {}
        places = iter(range(len(command.params)))
        for each in command.params:
            form = {"required": each.required, "repeatable": each.multiple, "values": each.nargs}
            if each.param_type_name == "argument":
                found[f"argument {next(places)}"] = form
            else:
                default = None if each.required else str(each.default)
                found |= dict.fromkeys(each.opts, form | {"switch": each.is_flag, "default": default})
        return {"arguments": found}

    root = typer.main.get_command(app)
    return {"": flags(root)} | {name: flags(command) for name, command in root.commands.items()}


def keys(value):
    """The keys of some JSON, at every depth."""
    if isinstance(value, list):
        return {"each": {key: inner for item in value for key, inner in keys(item).items()}}
    return {key: keys(inner) for key, inner in value.items()} if isinstance(value, dict) else {}


def json_keys():
    found = {}
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        for name, text in FILES.items():
            Path(name).write_text(text, encoding="utf-8")
        for line in LINES:
            command, *rest = line.split()
            with contextlib.redirect_stdout(io.StringIO()) as output, contextlib.suppress(SystemExit):
                main([command, "--json", *rest])
            found[line] = keys(json.loads(output.getvalue()))
    return found


def routes():
    """What each takes and gives, by the OpenAPI document."""
    document = routes_for(Crew(None, None, None, None), "").openapi()

    def fields(schema, within=()):
        if name := schema.get("$ref", "").rpartition("/")[2]:
            return {} if name in within else fields(document["components"]["schemas"][name], (*within, name))
        found = {name: fields(inner, within) for name, inner in schema.get("properties", {}).items()}
        for inner in [*schema.get("anyOf", ()), *([schema["items"]] if "items" in schema else ())]:
            found |= fields(inner, within)
        return found

    def schema_of(message):
        return message.get("content", {}).get("application/json", {}).get("schema", {})

    def form(route):
        body = schema_of(route.get("requestBody", {}))
        required = (
            document["components"]["schemas"].get(body.get("$ref", "").rpartition("/")[2], {}).get("required", ())
        )
        taken = {name: {"required": name in required} for name in fields(body)}
        taken |= {each["name"]: {"required": each["required"]} for each in route.get("parameters", ())}
        return {"arguments": taken, "reply": fields(schema_of(route["responses"]["200"]))}

    paths = document["paths"].items()
    return {f"{method} {path}": form(route) for path, methods in paths for method, route in methods.items()}


PARTS = {"names": names, "objects": objects, "commands": commands, "json": json_keys, "routes": routes}

if __name__ == "__main__":
    sections = []
    for part, find in PARTS.items():
        lines = ",\n".join(f" {json.dumps(name)}: {json.dumps(form)}" for name, form in find().items())
        sections.append(f'"{part}": {{\n{lines}\n}}')
    print("{\n" + ",\n".join(sections) + "\n}")
