# shellcheck shell=bash
# Finds ONNX Runtime's C headers, against which the provider's own declarations are checked. Source it after setup.sh.

# onnxruntime_headers prints a folder for CMAKE_PREFIX_PATH: ONNXRUNTIME_PREFIX, or conda-forge's package, which it
# keeps in the cache.
# shellcheck disable=SC2154 # setup.sh sets lanewise_cache.
onnxruntime_headers() {
    local prefix=${ONNXRUNTIME_PREFIX:-$lanewise_cache/onnxruntime-1.24}
    [ -n "${ONNXRUNTIME_PREFIX:-}" ] || conda_prefix "$prefix" include --no-deps 'onnxruntime-cpp=1.24.*=*cpu*' || true
    [ -d "$prefix/include" ] ||
        fail "install micromamba or conda, or set ONNXRUNTIME_PREFIX to a folder with include/ of ONNX Runtime 1.24"
    printf '%s\n' "$prefix"
}
