"""A reader of frozen policies that follows docs/policy-format.md and uses nothing of the library.

It takes no expression, so it is for a study with one reward and no constraint.
"""

import hashlib
import json
import struct

import numpy as np


def load(data):
    assert data[:8] == b"KBPOLICY" and hashlib.sha256(data[:-32]).digest() == data[-32:]
    format, length = struct.unpack("<II", data[8:16])
    assert format in (1, 2)

    def array(item):
        if "dtype" not in item:
            return item
        count = int(np.prod(item["shape"]))
        return np.frombuffer(data, item["dtype"], count, 16 + length + item["offset"]).reshape(item["shape"])

    return json.loads(data[16 : 16 + length], object_hook=array) | {"version": data[-32:-24].hex()}


def params_of(policy, arm):
    table = policy["arms"]["table"]
    codes = policy["codes"][arm] if "codes" in policy else np.zeros(len(table))
    return {name: cells[arm] for (name, cells), code in zip(table, codes, strict=True) if code != -np.inf}


def codes_of(policy, context):
    """NaN stands for a missing value."""
    codes = []
    for name, kind in policy["context"]["parameters"] if policy["context"] else ():
        value = context.get(name)
        if kind["type"] == "Vector":
            codes += [None] * kind["size"] if value is None else list(value)
        elif kind["type"] != "Choice" or value is None:
            codes.append(value)
        elif str(value) in (texts := list(map(str, kind["values"]))):
            codes.append(texts.index(str(value)))
        else:
            codes.append(2**52 + int.from_bytes(hashlib.blake2b(str(value).encode(), digest_size=8).digest()) % 2**52)
    return np.array(codes, dtype=float)


def compress(z):
    return np.where(abs(z) <= 3, z, np.sign(z) * (3 + np.log(np.maximum(abs(z), 3) - 2)))


def features_of(features, codes):
    x, scaling = codes[features["numeric"]], features["scaling"]
    x[features["logged"]] = np.log(x[features["logged"]])
    missing = np.isnan(x)
    z = np.where(missing, 0, (x - scaling["centre"]) / scaling["spread"]).clip(-1e100, 1e100)
    u = compress(z)
    if whitening := scaling["whitening"]:
        if missing.any() and not missing.all():
            rows = whitening["precision"][missing]
            u[missing] = -np.linalg.solve(rows[:, missing], rows @ u)
        u = u @ whitening["matrix"]
    if logs := scaling["logarithms"]:
        more = (np.arcsinh((z[logs["places"]] - logs["threshold"]) / logs["unit"]) - logs["centre"]) / logs["spread"]
        u = np.r_[u, compress(more) * ~missing[logs["places"]]]
    indicators = np.nan_to_num(codes, nan=-1)[features["indicated"]] == features["codes"]
    indicators &= np.isnan(codes)[features["indicated"]] == (features["codes"] == -1)
    n = np.r_[u, indicators - features["frequencies"]] * features["scales"]
    d = 5**0.5 * np.linalg.norm(n - features["landmarks"], axis=1) / features["length"]
    return np.r_[(1 + d + d**2 / 3) * np.exp(-d) @ features["to_smooth"], n, 1]


def draws_of(draws, codes):
    if table := draws.get("table"):
        place = 0
        for code, size in zip(codes, table["sizes"], strict=True):
            place = place * size + (size - 1 if np.isnan(code) else int(code))
        return table["draws"][place]
    linear = draws["linear"]
    f = np.tensordot(features_of(linear["features"], codes), linear["weights"], 1)
    for ids in linear["ids"]:
        known, code = ids["codes"].tolist(), np.nan_to_num(codes[ids["column"]], nan=-1)
        row = known.index(code) if code in known else len(known)
        f = f + ids["means"][row] + ids["stds"][row] * ids["normals"]
    return f


def choose(policy, context, key, available=True):
    """The arm and its probability."""
    offered = policy["allowed"] & available
    if (offered & ~policy["avoided"]).any():
        offered &= ~policy["avoided"]
    arms, floor, winners = np.flatnonzero(offered), policy["floor"], np.array([-1])
    if policy["posteriors"]:
        [(_, posterior)] = policy["posteriors"]
        f = draws_of(posterior["draws"], codes_of(policy, context))[:, arms]
        winners = arms[f.argmax(axis=1) if policy["direction"] == "maximize" else f.argmin(axis=1)]
    else:
        floor = 1 / len(arms)
    rest = max(1 - floor * len(arms), 0)
    u = (int.from_bytes(hashlib.sha256((policy["version"] + key).encode()).digest()[:8]) >> 11) / 2**53
    arm = winners[int(len(winners) * u / rest)] if u < rest else arms[min(int((u - rest) / floor), len(arms) - 1)]
    return arm, floor + rest * np.mean(winners == arm)
