#!/usr/bin/env bash
# Installs what the benchmarks need, builds them and runs them. docs/benchmarks.md has the method.
set -euo pipefail
root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
# shellcheck source=tools/scripts/setup.sh
source "$root/tools/scripts/setup.sh"
# shellcheck source=tools/scripts/ggml.sh
source "$root/tools/scripts/ggml.sh"
release=$root/build/benchmarks
onednn_version=3.13

usage() {
    cat <<'END'
usage: tools/bench.sh [SUITE...] [OPTION...]   Lanewise beside its peers; with no suite, all of them
       tools/bench.sh short                    a short pass of every suite, without the peers
       tools/bench.sh transformers             one of the suites: their operations, beside ggml and ONNX Runtime
       tools/bench.sh models [FILE.onnx...]    whole models through the ONNX Runtime provider; by default, real ones
       tools/bench.sh generation [FILE.onnx]   a prompt and the tokens after it; by default, on SmolLM2 in 4 bits
       tools/bench.sh lengths [FILE.onnx]      an encoder from 1 to 512 tokens; by default, MiniLM
       tools/bench.sh rebinding [FILE.onnx]    what a new sequence length costs the provider; by default, on MiniLM
       tools/bench.sh tflite [FILE.tflite...]  whole models beside LiteRT; by default, those in LANEWISE_TEST_DATA
       tools/bench.sh tflite-layers            single int16 and recurrent layers beside LiteRT
       tools/bench.sh python                   what a call from Python costs, on numpy and PyTorch
       tools/bench.sh pytorch                  MiniLM through lanewise.torch, beside quantize_dynamic
       tools/bench.sh report FILE              the tables and the page for a result file
       tools/bench.sh compare FILE FILE...     the trend, oldest first, and the changes beyond the noise
       tools/bench.sh growth [TEXT]            time and memory at ten times the sizes, of the jobs with TEXT in their names
       tools/bench.sh gate [--update]          instruction counts against bench/baseline.json

  --no-peers         Lanewise alone
  --out PATH         the folder for results (build/benchmarks/results), or compare's HTML file
  --filter REGEX     only the items whose names match, such as 'depthwise|bert'
  --shapes FILE      layers from this CSV file
  --isa TIER         a ceiling for Lanewise and its peers
  --seconds S        time for each case

build/benchmarks/bench/lanewise-bench --help lists the suites and further options.
END
}

# build_harness FOLDER [CMAKE_OPTION...]
build_harness() (
    cd "$root"
    need_compiler g++:"${CXX:-c++}" libbenchmark-dev:/usr/include/benchmark/benchmark.h libsleef-dev:sleef.h \
        libpthreadpool-dev:pthreadpool.h libhwy-dev:/usr/include/hwy/highway.h
    configure "$@" -DCMAKE_BUILD_TYPE=Release -DLANEWISE_TESTS=OFF -DLANEWISE_TOOLS=OFF \
        -DLANEWISE_WERROR="${LANEWISE_WERROR:-OFF}"
    build "$1" lanewise-bench
)

# Prints the path of a libdnnl on OpenMP, or nothing if there is none to be had.
find_onednn() {
    local folder=$lanewise_cache/onednn-$onednn_version
    if [ -n "${LANEWISE_ONEDNN:-}" ]; then
        [ -f "$LANEWISE_ONEDNN" ] || fail "LANEWISE_ONEDNN is $LANEWISE_ONEDNN, which is not a file"
        echo "$LANEWISE_ONEDNN"
        return
    fi
    if conda_prefix "$folder" lib/libdnnl.so.3 "onednn=$onednn_version.*=omp*"; then
        echo "$folder/lib/libdnnl.so.3"
    else
        echo "Going without oneDNN, which needs micromamba, mamba or conda." >&2
    fi
}

# cap_peers ARGUMENT... holds the peers to the tier that --isa or LANEWISE_ISA names, where that is an x86 one.
cap_peers() {
    while [ $# -gt 1 ]; do
        [ "$1" != --isa ] || export LANEWISE_ISA=$2
        shift
    done
    [[ ${LANEWISE_ISA:-} =~ ^avx(2|vnni)$ && $(uname -m) = x86_64 ]] || return 0
    build_harness "$release"
    build "$release" lanewise_ceiling
    with_ceiling=(env "LD_PRELOAD=$release/bench/liblanewise_ceiling.so")
}

python=python3 with_ceiling=()
tool() {
    need python3:python3
    # Idle BLAS workers would spin beside the contestants.
    PYTHONPATH=$root/bench OPENBLAS_NUM_THREADS=1 exec "${with_ceiling[@]}" "$python" -m lanewise_bench "$@"
}

run() {
    local options=(--build "$release/bench" --out "$release/results") venv onednn='' ggml
    [[ $# != 0 && $1 != -* ]] || set -- all "$@"
    build_harness "$release"
    if [[ " $* " != *" --no-peers "* ]]; then
        venv=$(python_venv "$root/tests/tools/python/requirements.txt" "$root/bench/requirements.txt")
        python=$venv/bin/python
        [[ $1 = transformers && ${2:--} = -* ]] || onednn=$(find_onednn)
        cap_peers "$@"
        options+=(${onednn:+--onednn "$onednn"})
        if [[ " $* " =~ \ (all|transformers)\  ]]; then
            ggml=$(ggml_folder "$python" "${LANEWISE_ISA:-}")
            options+=(--ggml "$ggml")
        fi
    fi
    tool run "${options[@]}" peak --seconds 0.2 --rounds 10 "$@"
}

# whole_models MODULE PATTERN ARGUMENT... runs that module, by default on the real models that match the pattern.
whole_models() {
    local folder=$root/build/models module=$1 pattern=$2 venv
    shift 2
    need_compiler
    venv=$(python_venv "$root"/tests/tools/python/{requirements,requirements-all}.txt)
    (cd "$root" && configure "$folder" -DLANEWISE_TESTS=OFF -DLANEWISE_BENCH=OFF)
    build "$folder" lanewise_onnxruntime lanewise_python
    cap_peers
    export LANEWISE_LIBRARY=$folder/liblanewise.so OPENBLAS_NUM_THREADS=1
    export PYTHONPATH=$root/bench:$root/tools/python:$root/tests/tools/python/models
    if [[ $pattern && ($# = 0 || $1 = -*) ]]; then
        quietly "$venv/bin/python" "$root/tests/tools/onnxruntime/real_models.py" "$folder"
        source "$root/tools/scripts/pytorch.sh"
        LANEWISE_EXPORTED=$(exported_models) quietly "$venv/bin/python" "$root/tests/tools/onnxruntime/transformer_models.py" "$folder"
        # shellcheck disable=SC2086 # The pattern is meant to expand.
        set -- "$folder"/$pattern.onnx "$@"
    fi
    exec "${with_ceiling[@]}" "$venv/bin/python" -m "lanewise_bench.$module" "$@"
}

case ${1:-} in
models) whole_models models '*' "${@:2}" ;;
rebinding | lengths) whole_models "$1" minilm-int8 "${@:2}" ;;
generation) whole_models generation smollm2-int4 "${@:2}" ;;
tflite) whole_models tflite '' "${@:2}" ;;
tflite-layers) whole_models tflite_layers '' "${@:2}" ;;
-h | --help) usage ;;
short) run all --no-peers --cases few --seconds 0.03 --rounds 3 --out "$release/short" "${@:2}" ;;
python | pytorch)
    cd "$root"
    source tools/scripts/pytorch.sh
    python=$(pytorch_python)
    need_compiler libsleef-dev:sleef.h
    configure build/calls -DLANEWISE_TESTS=OFF -DLANEWISE_BENCH=OFF
    build build/calls lanewise_python
    export LANEWISE_LIBRARY=build/calls/liblanewise.so PYTHONPATH=bench:tools/python
    [ "$1" = pytorch ] || exec "$python" -m lanewise_bench.calls
    PYTHONPATH+=:$(exported_models)/packages
    cap_peers
    exec "${with_ceiling[@]}" "$python" -m lanewise_bench.pytorch "${@:2}"
    ;;
report) tool "$@" ;;
compare) tool compare --out "$release/trend.html" "${@:2}" ;;
growth)
    build_harness "$release"
    build "$release" lanewise-growth
    exec "$release/bench/lanewise-growth" "${@:2}"
    ;;
gate)
    # Counts belong to one compiler and its flags.
    [ "$(uname -m)" = x86_64 ] || fail "the baseline holds x86-64 instruction counts"
    need gcc-12:gcc-12 valgrind:valgrind
    compiler=gcc-12
    # Under its usual name, ccache finds the other builds' objects.
    [ ! "$(command -v cc)" -ef "$(command -v gcc-12)" ] || compiler=cc
    build_harness "$root/build/gate" -DCMAKE_C_COMPILER="$compiler" -DCMAKE_C_FLAGS=
    tool "$@" --build "$root/build/gate/bench"
    ;;
*) run "$@" ;;
esac
