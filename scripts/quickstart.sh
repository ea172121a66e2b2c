#!/bin/sh
# Installs everything, fits a model, encodes on Spark, and shows some translations.
# usage: quickstart.sh [CORPUS...] [options of cosalign demo]
set -eu
root=$(cd "$(dirname "$0")/.." && pwd)
"$root/scripts/setup.sh"
"$root/.venv/bin/cosalign" demo "$@"
echo "Next: . $root/.venv/bin/activate; cosalign --help" >&2
