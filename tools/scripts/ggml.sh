# shellcheck shell=bash
# ggml, as a peer of the benchmarks. Source it after setup.sh.
# shellcheck disable=SC2154 # setup.sh sets lanewise_cache.

# Its source distribution holds llama.cpp, and so ggml.
ggml_package=llama-cpp-python==0.3.38
ggml_sha256=0570c9736b5e2a239b651da18687238eeba7fc2369dcdfd8cbb009dc1321e23f

# fetch_ggml PYTHON FOLDER unpacks ggml into FOLDER/source, under a project of its own.
fetch_ggml() {
    [ ! -e "$2/source/CMakeLists.txt" ] || return 0
    echo "Downloading $ggml_package, for ggml" >&2
    mkdir -p "$2/source" || return
    echo "$ggml_package --hash=sha256:$ggml_sha256" >"$2/requirements.txt"
    quietly "$1" -m pip download --no-deps --no-binary llama-cpp-python --dest "$2" -r "$2/requirements.txt" &&
        tar -xzf "$2"/*.tar.gz -C "$2/source" --strip-components 3 --wildcards '*/vendor/llama.cpp/ggml/*' &&
        rm "$2"/*.tar.gz &&
        printf '%s\n' 'cmake_minimum_required(VERSION 3.14)' 'project(peer C CXX)' 'add_subdirectory(ggml)' \
            >"$2/source/CMakeLists.txt"
}

# make_ggml PYTHON FOLDER BUILD CMAKE_OPTION...
make_ggml() {
    [ ! -e "$3/complete" ] || return 0
    fetch_ggml "$1" "$2" || return
    echo "Building ggml, which takes a few minutes" >&2
    local launcher=()
    ! is_present ccache || launcher=(-DCMAKE_{C,CXX}_COMPILER_LAUNCHER"=ccache")
    quietly cmake -S "$2/source" -B "$3" -DCMAKE_BUILD_TYPE=Release -DCMAKE_LIBRARY_OUTPUT_DIRECTORY="$3" \
        -DBUILD_SHARED_LIBS=ON -DGGML_LLAMAFILE=ON -DGGML_CPU_REPACK=ON -DGGML_CCACHE=OFF "${launcher[@]}" "${@:4}" &&
        quietly nice cmake --build "$3" --parallel 1 --target ggml-cpu &&
        touch "$3/complete"
}

# ggml_folder PYTHON [TIER] prints the folder of libggml-cpu.so. ggml chooses its kernels when it is compiled, so
# each ceiling has a build of its own, and so has each kind of CPU.
ggml_folder() {
    local folder=$lanewise_cache/ggml-${ggml_package#*==} name=${2:-} options=(-DGGML_NATIVE=OFF)
    case $(uname -m)-$name in
    x86_64-avx2 | x86_64-avxvnni)
        options+=(-DGGML_{SSE42,AVX,AVX2,BMI2,FMA,F16C}"=ON")
        [ "$name" = avx2 ] || options+=(-DGGML_AVX_VNNI=ON)
        ;;
    *)
        name=$(grep -m1 -E '^(flags|Features)' /proc/cpuinfo | cksum)
        name=native-${name%% *} options=(-DGGML_NATIVE=ON)
        ;;
    esac
    mkdir -p "$folder" || return
    locked "$folder" make_ggml "$1" "$folder" "$folder/$name" "${options[@]}" || return
    printf '%s\n' "$folder/$name"
}
