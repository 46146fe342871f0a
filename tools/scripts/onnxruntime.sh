# shellcheck shell=bash
# Finds ONNX Runtime's C headers. Source it after setup.sh.

# onnxruntime_headers prints a folder for CMAKE_PREFIX_PATH: ONNXRUNTIME_PREFIX, or conda-forge's package, which it
# keeps in the cache.
# shellcheck disable=SC2154 # setup.sh sets lanewise_cache.
onnxruntime_headers() {
    local prefix=${ONNXRUNTIME_PREFIX:-$lanewise_cache/onnxruntime-1.24} installer
    if [ -z "${ONNXRUNTIME_PREFIX:-}" ]; then
        mkdir -p "$lanewise_cache"
        (
            ! is_present flock || flock 9
            for installer in micromamba mamba conda; do
                if [ ! -d "$prefix/include" ] && is_present "$installer"; then
                    quietly "$installer" create --yes --prefix "$prefix" --no-deps --override-channels \
                        --channel conda-forge 'onnxruntime-cpp=1.24.*=*cpu*' || true
                fi
            done
        ) 9>"$prefix.lock"
    fi
    [ -d "$prefix/include" ] ||
        fail "install micromamba or conda, or set ONNXRUNTIME_PREFIX to a folder with include/ of ONNX Runtime 1.24"
    printf '%s\n' "$prefix"
}
