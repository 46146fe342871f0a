#!/usr/bin/env bash
# For a release: makes what today's manual shows the baseline, unless a break lacks its upgrade step.
set -euo pipefail
cd "$(dirname "$0")/../.."
source tools/scripts/testing.sh
source tools/scripts/abi.sh
[ $# = 0 ] || fail "there are no options"

prepare_abi_tools
build build/native lanewise_python
venv=$(full_venv)
LANEWISE_LIBRARY=build/native/liblanewise.so PYTHONPATH=tools/python:tests/tools/python \
    "$venv/bin/python" tests/tools/python/wheel/test_interface.py >build/abi/python.txt

for action in check record; do
    with_baseline "$action" abi/include
    python3 tests/abi/interface/baseline.py "$action" tests/tools/python/wheel/interface.txt <build/abi/python.txt
done
wc -l tests/abi/interface/promises.txt tests/tools/python/wheel/interface.txt
