"""Find the xz settings that make a file smallest, in at most half the time that xz's usual ones take."""

import argparse
import lzma
import time
import timeit
from functools import partial
from pathlib import Path

import kernelbandits as kb

TEXT = Path(argparse.__file__).read_bytes()
USUAL = {"lc": 3, "lp": 0, "nice": 64, "depth": 48, "finder": "bt4", "mode": "normal"}


def compress(lc, lp, nice, depth, finder, mode):
    settings = {"id": lzma.FILTER_LZMA2, "lc": lc, "lp": lp, "nice_len": nice, "depth": depth, "dict_size": 2**18}
    settings |= {"mf": getattr(lzma, f"MF_{finder.upper()}"), "mode": getattr(lzma, f"MODE_{mode.upper()}")}
    work = partial(lzma.compress, TEXT, filters=[settings])
    seconds = timeit.repeat(work, timer=time.process_time, repeat=3, number=1)
    return {"bytes": len(work()), "ms": 1000 * min(seconds)}  # a slower repeat was disturbed by something else


allowed = compress(**USUAL)["ms"] / 2
bandit = kb.Bandit(
    {
        "lc": kb.Integer(0, 4),
        "lp": kb.Integer(0, 2),
        "nice": kb.Integer(8, 273, log=True),
        "depth": kb.Integer(1, 500, log=True),
        "finder": kb.Choice(["hc3", "hc4", "bt2", "bt4"]),
        "mode": kb.Choice(["fast", "normal"]),
    },
    metrics=["bytes", "ms"],
    objective="bytes",
    direction="minimize",
    constraints=[f"ms <= {allowed}", "lc + lp <= 4"],  # liblzma refuses more
    baseline=USUAL,
    rng=0,
)
bandit.run(compress, 60)

best = bandit.best()
print(best.params)
print(f"{best.mean:,.0f} bytes ({bandit.lift().mean:+,.0f}) in {best.metrics['ms']:.1f} ms, of {allowed:.1f} allowed")
print(f"The chance that this is within the limit is {best.probability:.2f}")
