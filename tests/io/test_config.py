"""TOML files, and the objects that they describe."""

import tomllib

import pytest

import kernelbandits as kb
from kernelbandits import policies
from kernelbandits.io.config import check_keys, kernel_from, model_from, parameters_from, policy_from, read_toml


def value(text):
    return tomllib.loads(f"v = {text}")["v"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "utf-32", "cp1252"])
@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_files_as_people_save_them(tmp_path, encoding, end):
    (path := tmp_path / "a.toml").write_bytes(f'[a]{end}"T [°C]" = ["é", 1]{end}'.encode(encoding))
    assert read_toml(path) == {"a": {"T [°C]": ["é", 1]}}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a = 1\nb = “x”\n", "line 2.*straight quotes"),
        ("a = True", "lower case"),
        ("a = 0,5", "with a point"),
        ("flow rate = 1", "in quotes"),
        ("a = " + "[" * 5000, "nested"),
        ("\0\1\0\0\2", "not a text file"),
    ],
    ids=range(6),
)
def test_mistakes_in_a_file(tmp_path, text, message):
    (path := tmp_path / "a.toml").write_text(text, encoding="utf-8")
    with pytest.raises(ValueError, match=f"a.toml.*{message}"):
        read_toml(path)


def test_parameters():
    table = value('{z = {low = 1, high = 9, log = true}, a = ["x", 1], n = {type = "integer", low = 1, high = 3}}')
    expected = [("z", kb.Real(1, 9, log=True)), ("a", kb.Choice(["x", 1])), ("n", kb.Integer(1, 3))]
    assert list(parameters_from(table, "p").items()) == expected


def test_kernels_compose():
    product = '["squared-exponential", {type = "Matern", nu = 1.5, columns = ["a"]}]'
    text = '{sum = ["linear", {scale = 2, product = ' + product + "}]}"
    kernel = kb.Linear() + 2.0 * (kb.SquaredExponential() * kb.Matern(1.5, columns=["a"]))
    assert model_from({"kernel": value(text), "drift": "auto"}, "m") == kb.Model(kernel, drift="auto")
    assert kernel_from({"type": "Precomputed", "matrix": [[1, 0], [0, 1]]}, "k") == kb.Precomputed([[1, 0], [0, 1]])


@pytest.mark.parametrize("name", sorted(set(policies.__all__) - {"Belief", "Policy"}))
def test_every_policy(name):
    needs = {
        "SlidingWindowUCB": {"window": 9},
        "EliminationUCB": {"kernels": [{"type": "SquaredExponential", "lengthscale": 1}] * 2},
    }
    assert type(policy_from({"type": name.lower(), **needs.get(name, {})}, "p")) is getattr(kb, name)


def test_policy_arguments():
    assert policy_from("IGP-UCB", "p") == kb.IGPUCB()
    assert policy_from({"type": "gp_ts", "delta": 0.1, "gain": "greedy"}, "p") == kb.GPTS(0.1, gain="greedy")


@pytest.mark.parametrize(
    ("read", "text", "message"),
    [
        (model_from, "{nois = 1}", "w: unknown key 'nois'. Did you mean 'noise'"),
        (model_from, '{kernel = {type = "Matern", lenghtscale = 1}}', "w.kernel: .*mean 'lengthscale'"),
        (model_from, "{kernel = {sum = []}}", "w.kernel.sum must be a list"),
        (model_from, "{noise = -1}", "w: noise must be"),
        (policy_from, '"IGPUBC"', "Did you mean 'IGPUCB'"),
        (policy_from, '"os:system"', "unknown type"),
        (policy_from, '"SlidingWindowUCB"', "lacks the key 'window'"),
        (parameters_from, "{x = {low = 1}}", "w.x lacks the key 'high'"),
        (parameters_from, "{x = {low = 2, high = 1}}", "w.x: low must not exceed"),
        (parameters_from, "{x = 3}", "w.x must be a list"),
        (lambda table, where: check_keys(table, ["a"], where), "3", "w must be a table"),
    ],
)
def test_errors_name_the_key(read, text, message):
    with pytest.raises(ValueError, match=message):
        read(value(text), "w")
