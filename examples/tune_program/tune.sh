#!/bin/sh
# Find the xz settings that make a file smallest. Usage: tune.sh [ROUNDS [FILE]]
# The study is xz.db in the current folder. Run this again to resume, or with more rounds to go on.
set -eu
here=$(dirname "$0")

[ -e xz.db ] || kernelbandits new xz.db --space "$here/space.toml" --reward bytes --no-repeats --seed 0
kernelbandits run xz.db --rounds "${1:-40}" --workers 2 --timeout 60 -- \
    python3 "$here/compress.py" ${2:+"$2"} --lc '{lc}' --lp '{lp}' --pb '{pb}' --nice '{nice}' --finder '{finder}'
