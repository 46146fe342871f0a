# shellcheck shell=bash
# What the stages in tests/stages share. They run in the project's root.
source tools/scripts/setup.sh

# build_tests NAME [CMAKE_OPTION...] builds everything in build/NAME.
build_tests() {
    configure_tests "$@"
    build "build/$1"
}

# need_test_packages [PACKAGE:PROBE...]
# shellcheck disable=SC2120 # The arguments are optional.
need_test_packages() {
    need_compiler libcriterion-dev:criterion/criterion.h libpthreadpool-dev:pthreadpool.h libdlpack-dev:dlpack/dlpack.h \
        libpng-dev:png.h libjpeg-dev:/usr/include/jpeglib.h \
        libsleef-dev:sleef.h libhwy-dev:/usr/include/hwy/highway.h g++:c++ "$@"
}

configure_tests() {
    need_test_packages
    configure "build/$1" -DLANEWISE_TESTS=ON -DLANEWISE_BENCH=OFF -DLANEWISE_WERROR="${LANEWISE_WERROR:-OFF}" "${@:2}"
}

# run_tests NAME [CTEST_OPTION...]. Criterion uses every core for each program.
run_tests() {
    (cd "build/$1" && ctest --output-on-failure --no-tests=error --timeout 900 "${@:2}")
}

need_clang() {
    need clang-19:clang-19 llvm-19:llc-19 'libclang-rt-19-dev:/usr/lib/llvm-19/lib/clang/19/lib/linux/libclang_rt.asan*'
}

need_firmware_compiler() {
    need_compiler gcc-arm-none-eabi:arm-none-eabi-gcc libnewlib-dev:/usr/include/newlib/string.h
}

need_riscv_compiler() {
    need_compiler clang-19:clang-19 lld-19:ld.lld-19 \
        libstdc++-12-dev-riscv64-cross:/usr/riscv64-linux-gnu/include/c++/12/cstddef
}

need_windows_compiler() {
    need_compiler gcc-mingw-w64-x86-64-win32:x86_64-w64-mingw32-gcc
}

sanitizer_flags='-O1 -gline-tables-only -fsanitize=address,undefined -fno-sanitize-recover=all'
sanitizer_flags+=' -fsanitize-coverage=inline-8bit-counters,pc-table' # For libFuzzer.

configure_sanitized() {
    need_clang
    configure_tests sanitized -DCMAKE_C_COMPILER=clang-19 -DLANEWISE_EMULATE_X86=ON -DCMAKE_BUILD_TYPE=None \
        -DCMAKE_C_FLAGS="$sanitizer_flags"
}

is_x86() {
    [ "$(uname -m)" = x86_64 ]
}

# For a stage that makes no sense on this machine.
skip() {
    echo "Skipped: $*"
    exit 0
}

quick_venv() {
    python_venv tests/tools/python/requirements.txt
}

full_venv() {
    python_venv tests/tools/python/requirements.txt tests/tools/python/requirements-all.txt
}

# run_pytest VENV ARGUMENT... tests the native build.
run_pytest() {
    build_tests native
    LANEWISE_LIBRARY=$PWD/build/native/liblanewise.so "$1/bin/python" -m pytest "${@:2}"
}

# snapshot_url FOLDER makes a git repository of the files as they stand, committed or not, and prints its URL.
snapshot_url() {
    need git:git
    local git=(git --git-dir="$1" --work-tree=. -c user.name=test -c user.email= -c commit.gpgsign=false)
    git init --quiet --bare --initial-branch=main "$1" && "${git[@]}" add --all &&
        "${git[@]}" commit --quiet --no-verify --message Snapshot && echo "file://$1"
}

# with_installed VENV COMMAND... runs a command as on a machine where the native build is installed.
with_installed() (
    need pkgconf:pkg-config
    build_tests native
    prefix=$(mktemp -d)
    trap 'rm -rf "$prefix"' EXIT
    quietly locked build/native cmake --install build/native --prefix "$prefix"
    libraries=$(dirname "$prefix"/lib*/liblanewise.a)
    # With the native build's flags, the examples that build Lanewise find their objects in ccache.
    echo "set(LANEWISE_WERROR ${LANEWISE_WERROR:-OFF} CACHE BOOL \"\")" >build/native/like-native.cmake
    ! is_present ccache || export CMAKE_C_COMPILER_LAUNCHER=ccache
    ! is_present ninja || export CMAKE_GENERATOR=Ninja
    CHECKOUT=$PWD PATH=$1/bin:$prefix/bin:$PATH PKG_CONFIG_PATH=$libraries/pkgconfig LD_LIBRARY_PATH=$libraries \
        CMAKE_PREFIX_PATH=$prefix CMAKE_TOOLCHAIN_FILE=$PWD/build/native/like-native.cmake "${@:2}"
)

# run_examples STAGE VENV [PAGE...] runs the manual's examples that are marked in=STAGE.
run_examples() {
    with_installed "$2" python tests/tools/docs/run.py "$1" "${@:3}"
}
