"""Run the benchmarks one after another, and put each one's output between its markers in docs/benchmarks.md."""

import argparse
import os
import re
import subprocess
import sys
from pathlib import Path

HERE = Path(__file__).parent
PAGE = HERE.parent / "docs" / "benchmarks.md"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peers", required=True, help="the Python of the peers' environment")
    parser.add_argument("--tables", help="folder with the public tables")
    parser.add_argument("only", nargs="*", help="the scripts to run; by default all")
    args = parser.parse_args()
    tables = ["--tables", args.tables] if args.tables else []
    commands = {
        "regret": [sys.executable, *tables],
        "ablation": [sys.executable, *tables],
        "live": [sys.executable, *tables],
        "price_test": [sys.executable],
        "two_outcomes": [sys.executable, *tables],
        "as_really_run": [args.peers],
        "speed": [args.peers],
        "contexts": [args.peers, *tables],
        "frozen": [args.peers, *tables],
        "off_policy": [args.peers, *tables],
        "long_log": [sys.executable],
        "web_workers": [sys.executable],
        "time_workloads": [sys.executable],
        "growth": [sys.executable],
        "soak": [sys.executable],
        "storage": [sys.executable, "--peers", args.peers],
        "service": [sys.executable],
        "first_view": [sys.executable],
        "workbench": [sys.executable],
        "inside_optuna": [args.peers],
        "scaling_out": [sys.executable],
    }
    environment = os.environ | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
    for name in args.only or commands:
        python, *options = commands[name]
        output = subprocess.check_output([python, HERE / f"{name}.py", *options], env=environment, text=True).strip()
        print(output, end="\n\n", flush=True)
        before, _, after = re.split(rf"(?s)<!-- {name} -->(.*?)<!-- end -->", PAGE.read_text(encoding="utf-8"))
        PAGE.write_text(f"{before}<!-- {name} -->\n\n{output}\n\n<!-- end -->{after}", encoding="utf-8")


if __name__ == "__main__":
    main()
