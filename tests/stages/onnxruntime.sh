# shellcheck shell=bash
# The ONNX Runtime provider: random graphs, ONNX's node tests and real models; and its products on a CPU without VNNI.
source tools/scripts/onnxruntime.sh
source tools/scripts/pytorch.sh
need binutils:nm
LANEWISE_EXPORTED=$(exported_models)
export LANEWISE_EXPORTED
headers=$(onnxruntime_headers)
venv=$(full_venv)
configure_tests onnxruntime -DCMAKE_PREFIX_PATH="$headers"
build build/onnxruntime check_onnxruntime_api lanewise_onnxruntime lanewise_python
export LANEWISE_LIBRARY=$PWD/build/onnxruntime/liblanewise.so
"$venv/bin/python" -m pytest -o pythonpath="tools/python tests/tools/python tests/tools/python/models bench" tests/tools/onnxruntime
if is_x86; then
    need qemu-user:qemu-x86_64
    LANEWISE_TEST_SATURATING_CPU=1 qemu-x86_64 -cpu Haswell "$venv/bin/python" -m pytest tests/tools/onnxruntime/test_products.py \
        tests/tools/onnxruntime/test_explain.py::test_saturation
fi
PYTHONPATH=$PWD/tools/python run_examples onnxruntime "$venv"
