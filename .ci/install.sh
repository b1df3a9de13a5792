#!/usr/bin/env bash
# Runs the main job outside the checkout: from the wheel, read-only and with every dependency at its floor;
# then from a git URL.
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
work=$(mktemp -d)
trap 'chmod -R u+w "$work"; rm -rf "$work"' EXIT
cd "$work"
export XDG_CACHE_HOME="$work/cache" PIP_CACHE_DIR="$("$root/.venv/bin/pip" cache dir 2>/dev/null || echo "$work/pip")"

main_job() {
    env/bin/kernelbandits reproduce rosenbrock --rounds 2000 --trials 2 --out "$1" >/dev/null
    printf 'dose,salt\n1,NaCl\n2,NaCl\n1,KCl\n2,KCl\n' >"$1/arms.csv"
    env/bin/kernelbandits new "$1/study.db" --arms "$1/arms.csv" --reward yield >/dev/null
    env/bin/kernelbandits ask "$1/study.db" -n 2 --out "$1/batch.xlsx" >/dev/null
    env/bin/kernelbandits tell "$1/study.db" --trial 0 --reward 1.5 >/dev/null
    env/bin/kernelbandits report "$1/study.db" --out "$1/report.html"
    test -s "$1/report.html"
    echo "The main job runs from the $1."
}

"$root/.venv/bin/python" -m build --quiet --wheel --outdir dist "$root"
"$root/.venv/bin/python" - "$root/pyproject.toml" >floors.txt <<'PYTHON'
import sys, tomllib
for requirement in tomllib.load(open(sys.argv[1], "rb"))["project"]["dependencies"]:
    print(requirement.replace(">=", "=="))
PYTHON
"$root/.venv/bin/python" -m venv env
env/bin/pip install --quiet --no-compile --constraint floors.txt dist/*.whl
package=$(echo env/lib/python*/site-packages/kernelbandits)
# Permissions do not stop root, so a file also takes the place of each cache folder.
find "$package" -type d -exec touch {}/__pycache__ \;
chmod -R a-w "$package"
main_job wheel

if env/bin/kernelbandits serve wheel/study.db 2>refusal; then exit 1; fi
grep -q "pip install" refusal

chmod -R u+w "$package"
rm -rf "$package"
env/bin/pip install --quiet --force-reinstall --no-deps "git+file://$root"
main_job repository
