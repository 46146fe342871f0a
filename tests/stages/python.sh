# shellcheck shell=bash
# The Python binding, and comparisons with ONNX Runtime.
venv=$(quick_venv)
run_pytest "$venv" --ignore tests/tools/python/models --ignore tests/tools/python/frames --ignore tests/tools/python/pytorch \
    --ignore tests/tools/python/wheel
