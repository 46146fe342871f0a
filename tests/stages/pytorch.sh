# shellcheck shell=bash
# The Python package on PyTorch's tensors, and lanewise.torch.
source tools/scripts/pytorch.sh
python=$(pytorch_python)
packages=$(exported_models)/packages # They include transformers.
PYTHONPATH=$packages run_pytest "${python%/bin/*}" tests/tools/python/pytorch
export PYTHONPATH=$PWD/tools/python:$packages LANEWISE_LIBRARY=$PWD/build/native/liblanewise.so
run_examples pytorch "${python%/bin/*}" docs/guides/python.md docs/guides/pytorch.md
