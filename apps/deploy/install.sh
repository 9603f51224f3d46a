#!/usr/bin/env bash
# Installs edgecancer on a Raspberry Pi or a Jetson, from this clone or from a folder of wheels.
#   install.sh [VENV]                        default: ~/edgecancer-venv
#   WHEELS=FOLDER install.sh [VENV]          offline, from what wheels.sh gathered
# EXTRAS=scope,slide adds those extras.
set -euo pipefail

here=$(cd "$(dirname "$0")" && pwd)
venv=${1:-$HOME/edgecancer-venv}
python=${PYTHON:-python3}
extras=${EXTRAS:+[$EXTRAS]}
# wheels.sh puts a copy of this script beside the wheels.
compgen -G "$here/edgecancer-*.whl" >/dev/null && WHEELS=${WHEELS:-$here}

# The system's packages stay visible: Picamera2 comes from apt, and NVIDIA's ONNX Runtime may be there.
"$python" -m venv --system-site-packages "$venv" ||
    { echo "Run: sudo apt install python3-venv" >&2; exit 1; }

# A NumPy that is already there stays: apt's Picamera2 and NVIDIA's wheels break under another.
keep=$("$venv/bin/python" -c 'import numpy; print("numpy==" + numpy.__version__)' 2>/dev/null || true)
case $keep in numpy==1.2[4-9].* | numpy==2.*) ;; numpy==1.*) keep='numpy<2' ;; *) keep=numpy ;; esac

if [ -n "${WHEELS:-}" ]; then
    "$venv/bin/pip" install --quiet --no-index --find-links "$WHEELS" "edgecancer$extras" "$keep"
else
    "$venv/bin/pip" install --quiet "$here/../..$extras" "$keep"
fi
echo "Installed. To use it: source $venv/bin/activate"
"$venv/bin/edgecancer" doctor
