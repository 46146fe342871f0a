# shellcheck shell=bash
# Real networks from Hugging Face, layer by layer against ONNX Runtime.
venv=$(full_venv)
run_pytest "$venv" --capture=no tests/tools/python/models
export PYTHONPATH=$PWD/tools/python LANEWISE_LIBRARY=$PWD/build/native/liblanewise.so
run_examples models "$venv" docs/reference/blocks.md
