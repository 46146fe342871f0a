# shellcheck shell=bash
# The Python binding, and comparisons with ONNX Runtime.
venv=$(quick_venv)
run_pytest "$venv" --ignore tests/python/models --ignore tests/python/frames --ignore tests/python/pytorch \
    --ignore tests/python/wheel
