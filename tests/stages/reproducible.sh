# shellcheck shell=bash
# Whole models in reproducible sessions give the same bytes here, on emulated x86 CPUs and on AArch64.
source tools/scripts/aarch64.sh
source tools/scripts/onnxruntime.sh
source tools/scripts/pytorch.sh
headers=$(onnxruntime_headers)
venv=$(full_venv)
exported=$(exported_models)
configure_tests onnxruntime -DCMAKE_PREFIX_PATH="$headers"
build build/onnxruntime run_model lanewise_onnxruntime lanewise_python
build_aarch64_tests lanewise_onnxruntime

files=$(mktemp -d)
trap 'rm -rf "$files"' EXIT
LANEWISE_EXPORTED=$exported LANEWISE_LIBRARY=$PWD/build/onnxruntime/liblanewise.so \
    PYTHONPATH=tools/python:tests/tools/python/models \
    quietly "$venv/bin/python" tests/tools/onnxruntime/small_models.py "$files" "${LANEWISE_TEST_MODELS:-small}"
quietly "$venv/bin/python" -m pip install --no-deps --only-binary=:all: --platform manylinux_2_28_aarch64 \
    --python-version 3.11 --target "$files/aarch64" onnxruntime==1.24.4
aarch64-linux-gnu-gcc -std=c11 -I"$headers/include/onnxruntime/core/session" tests/tools/onnxruntime/run_model.c \
    -o "$files/aarch64/run_model"
here=(build/onnxruntime/tests/onnxruntime/run_model "$venv"/lib/*/site-packages/onnxruntime/capi/libonnxruntime.so.*
    "$PWD/build/onnxruntime/liblanewise_onnxruntime.so")
arm=("$files/aarch64/run_model" "$files"/aarch64/onnxruntime/capi/libonnxruntime.so.* "$PWD/build/aarch64/liblanewise_onnxruntime.so")

# same TITLE THREADS COMMAND... compares the model's outputs with those of its first run.
same() {
    "${@:3}" "$2" "$model" <"${model%.onnx}.inputs" >"$files/found" || fail "${model##*/} failed on $1"
    [ -e "$model.wanted" ] || cp "$files/found" "$model.wanted"
    [ -s "$files/found" ] || fail "${model##*/} gave no outputs on $1"
    cmp "$files/found" "$model.wanted" || fail "${model##*/} gives other bytes on $1"
    printf ' %s;' "$1"
}

for model in "$files"/*.onnx; do
    printf '%s:' "${model##*/}"
    same "this CPU" 1 "${here[@]}"
    same "three threads" 3 "${here[@]}"
    if is_x86; then
        same Haswell 1 qemu-x86_64 -cpu Haswell,check=off "${here[@]}"
        same Nehalem 2 qemu-x86_64 -cpu Nehalem,check=off "${here[@]}"
    fi
    same "Neoverse N1" 1 on_aarch64 neoverse-n1 "${arm[@]}"
    echo " $(cksum <"$model.wanted")"
done
