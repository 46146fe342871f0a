# shellcheck shell=bash
# Real networks from Hugging Face, layer by layer against ONNX Runtime.
venv=$(full_venv)
run_pytest "$venv" --capture=no tests/python/models
