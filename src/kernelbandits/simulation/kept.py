"""Finished runs on disk: a line of JSON each, under a digest of all that the run depends on."""

import hashlib
import json
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from kernelbandits.simulation.jobs import Job, Tally, kept_rounds
from kernelbandits.simulation.provenance import LIBRARY
from kernelbandits.simulation.rows import jsonable


def digest(*parts: Any) -> str:
    """Of bytes, and of values from a TOML file, where order counts."""
    hashes = (hashlib.sha256(part if isinstance(part, bytes) else ascii(part).encode()).digest() for part in parts)
    return hashlib.sha256(b"".join(hashes)).hexdigest()


class KeptRuns:
    """A line that an interruption tore is skipped, and its run is done again."""

    def __init__(self, path: Path, environments: Mapping[str, str], policies: Mapping[str, str]) -> None:
        self.path, self.environments, self.policies, self.reused = path, environments, policies, 0
        self._tallies: dict[str, Tally] = {}
        path.parent.mkdir(parents=True, exist_ok=True)
        line = b"\n"
        with path.open("a+b") as stream:
            stream.seek(0)
            for line in stream:
                with suppress(ValueError, TypeError, KeyError):
                    record = json.loads(line)
                    curves = [np.array(record[name], dtype=float) for name in ("regret", "simple_regret")]
                    named_best = np.array(record["named_best"], dtype=float).item()
                    self._tallies[record["key"]] = Tally(curves[0], curves[1], named_best)
            if not line.endswith(b"\n"):
                stream.write(b"\n")

    def _key(self, job: Job) -> str:
        both = self.environments[job.environment], self.policies[job.policy]
        return digest(LIBRARY, *both, job.environment, job.trial, job.rounds, job.seed, job.checkpoints)

    def get(self, job: Job) -> Tally | None:
        tally = self._tallies.get(self._key(job))
        if tally is None or tally.curve.shape != kept_rounds(job.rounds).shape or not np.isfinite(tally.curve).all():
            return None
        if tally.simple_curve.shape != (len(job.checkpoints),):
            return None
        self.reused += 1
        return tally

    def put(self, job: Job, tally: Tally) -> None:
        ending = jsonable({"simple_regret": tally.simple_curve, "named_best": tally.named_best})
        record = {"key": self._key(job), "regret": tally.curve.tolist(), **ending}
        with self.path.open("ab", buffering=0) as stream:
            stream.write(json.dumps(record).encode() + b"\n")
