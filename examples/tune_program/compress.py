"""Compress a file as xz does, with the given settings, and print its size. It knows nothing of bandits."""

import argparse
import lzma
from pathlib import Path

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("file", nargs="?", type=Path, default=Path(argparse.__file__))
for name in ("lc", "lp", "pb", "nice"):
    parser.add_argument(f"--{name}", type=int, required=True)
parser.add_argument("--finder", choices=["hc3", "hc4", "bt2", "bt3", "bt4"], required=True)
args = parser.parse_args()

# liblzma refuses lc + lp > 4. The crash is a failed trial, and the search learns to keep away.
settings = {"lc": args.lc, "lp": args.lp, "pb": args.pb, "nice_len": args.nice, "dict_size": 2**20}
finder = getattr(lzma, f"MF_{args.finder.upper()}")
print(len(lzma.compress(args.file.read_bytes(), filters=[{"id": lzma.FILTER_LZMA2, "mf": finder, **settings}])))
