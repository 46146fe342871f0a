# shellcheck shell=bash
# clang-format, clang-tidy, ruff, mypy, shellcheck, and the direction of includes.
need clang-format-19:clang-format-19 clang-tidy-19:clang-tidy-19 shellcheck:shellcheck
need g++:c++ libbenchmark-dev:/usr/include/benchmark/benchmark.h
venv=$(full_venv)

# These are only configured. Between them they give clang-tidy the flags of every file.
source tools/scripts/aarch64.sh
source tools/scripts/onnxruntime.sh
need_clang
need_aarch64_root
need_firmware_compiler
need_riscv_compiler
need_windows_compiler
headers=$(onnxruntime_headers)
configure_tests lint -DLANEWISE_BENCH=ON -DCMAKE_PREFIX_PATH="$headers"
configure_tests lint-emulated -DLANEWISE_EMULATE_X86=ON -DLANEWISE_PLAIN_TESTS=ON -DLANEWISE_HIGHWAY=OFF
configure_aarch64 lint-aarch64 -DCMAKE_FIND_ROOT_PATH="$aarch64_root" -DLANEWISE_PLAIN_TESTS=ON
configure build/lint-firmware --toolchain tools/toolchains/cortex-m55.cmake \
    -DCMAKE_C_STANDARD_INCLUDE_DIRECTORIES=/usr/include/newlib
configure build/lint-riscv --toolchain tools/toolchains/riscv64-linux-gnu.cmake
configure build/lint-windows --toolchain tools/toolchains/x86_64-w64-mingw32.cmake -DLANEWISE_PLAIN_TESTS=ON
builds=(-p build/lint -p build/lint-emulated=LW_EMULATE_X86 -p build/lint-aarch64=__aarch64__
    -p 'build/lint-firmware=__arm__|__ARM_|HELIUM|LW_FIRMWARE' -p build/lint-riscv=__riscv -p build/lint-windows=_WIN32)

folders=(abi bench dispatch kernels tests tools)
failed=()

# lint PATTERN COMMAND... runs the command on the files of that name. One failure does not hide the next.
lint() {
    find "${folders[@]}" -name "$1" -print0 | xargs -0 "${@:2}" || failed+=("${2##*/}")
}

lint '*.[ch]' clang-format-19 --dry-run --Werror
lint '*.cc' clang-format-19 --dry-run --Werror
lint '*.sh' shellcheck --external-sources .ci/run
lint '*.py' "$venv/bin/ruff" check --no-cache --quiet
lint '*.py' "$venv/bin/ruff" format --no-cache --check --quiet
find tools bench -name '*.py' -print0 | xargs -0 "$venv/bin/mypy" --cache-dir build/lint/mypy || failed+=(mypy)
tools/scripts/rooms.py || failed+=(rooms.py)
tools/scripts/tidy.py "${builds[@]}" || failed+=(clang-tidy)
[ ${#failed[@]} = 0 ] || fail "${failed[*]} found faults"
