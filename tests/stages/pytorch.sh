# shellcheck shell=bash
# The Python package on PyTorch's tensors.
source tools/scripts/pytorch.sh
python=$(pytorch_python)
run_pytest "${python%/bin/*}" tests/tools/python/pytorch
export PYTHONPATH=$PWD/tools/python LANEWISE_LIBRARY=$PWD/build/native/liblanewise.so
run_examples pytorch "${python%/bin/*}" docs/python.md
