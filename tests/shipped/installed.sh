#!/bin/sh
# installed.sh PYTHON [SOURCE]: installs bisect outside the checkout, as a user would, and runs
# the flagship there. SOURCE is anything that pip takes; by default, a wheel built here.
set -eu
checkout=$(cd "$(dirname "$0")/../.." && pwd)
place=$(mktemp -d)
trap 'rm -rf "$place"' EXIT

"$1" -m venv "$place/venv"
PATH=$place/venv/bin:$PATH
cd "$place"
if [ $# -lt 2 ]; then
  pip wheel --quiet --no-deps "$checkout"
  set -- "$1" ./bisector-*.whl
fi
pip install --quiet --constraint "$checkout/constraints.txt" "$2"

bisect init --example dsv4_corruption
bisect run plans/dsv4_corruption.yaml --seed 2 --json >result.json 2>progress.log || {
  tail -n 40 progress.log
  exit 1
}
python "$checkout/tests/shipped/flagship.py" result.json
echo "Installed from $2, the flagship gives its answer."
