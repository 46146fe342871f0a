# shellcheck shell=bash
# The ONNX Runtime provider: random graphs and real models against ONNX Runtime's exact kernels.
source tools/scripts/onnxruntime.sh
need binutils:nm
headers=$(onnxruntime_headers)
venv=$(full_venv)
configure_tests onnxruntime -DCMAKE_PREFIX_PATH="$headers"
build build/onnxruntime check_onnxruntime_api lanewise_onnxruntime lanewise_python
export LANEWISE_LIBRARY=$PWD/build/onnxruntime/liblanewise.so
"$venv/bin/python" -m pytest -o pythonpath="tools/python tests/python tests/python/models bench" tests/onnxruntime
PYTHONPATH=$PWD/tools/python run_examples onnxruntime "$venv"
