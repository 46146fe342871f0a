# shellcheck shell=bash
# The highway tier on RISC-V vectors of several lengths, under QEMU.
need_riscv_compiler
need qemu-user:qemu-riscv64

# Debian 12's Highway is too old for RISC-V vectors. Only the headers of this package are used.
version=1.4.0
highway=${LANEWISE_HIGHWAY_INCLUDE:-$lanewise_cache/highway-$version/include}
[ -n "${LANEWISE_HIGHWAY_INCLUDE:-}" ] || conda_prefix "${highway%/include}" include/hwy --no-deps "libhwy=$version" || true
[ -e "$highway/hwy/highway.h" ] ||
    fail "install micromamba or conda, or set LANEWISE_HIGHWAY_INCLUDE to a folder with hwy/ of Highway $version"

configure build/riscv64 -DCMAKE_TOOLCHAIN_FILE="$PWD/tools/toolchains/riscv64-linux-gnu.cmake" \
    -DHIGHWAY_INCLUDE_DIR="$highway" -DLANEWISE_PLAIN_TESTS=ON -DLANEWISE_BENCH=OFF \
    -DLANEWISE_WERROR="${LANEWISE_WERROR:-OFF}"
build build/riscv64 lanewise_cli test_cpu test_convert test_layers test_rows test_formats test_attention test_blocks
export QEMU_LD_PREFIX=/usr/riscv64-linux-gnu LANEWISE_TEST_CASES=${LANEWISE_TEST_CASES:-1%}

# test_on CPU TIERS SEED PROGRAM... The self-test holds its hashes against those that every CPU must give.
test_on() {
    local -x QEMU_CPU=$1 LANEWISE_TEST_TIERS=$2 LANEWISE_TEST_LOWEST=${2##* } LANEWISE_TEST_SEED=$3
    for program in cpu "${@:4}"; do
        quietly qemu-riscv64 "build/riscv64/tests/test_$program" '!(*/beyond_the_caches|*/large_enough_for_threads)'
    done
    quietly qemu-riscv64 build/riscv64/bin/lanewise selftest
    echo "$1: $2, from seed $3"
}

seed=${LANEWISE_TEST_SEED:-1} runs=()
test_on rv64 scalar "$seed" &
runs+=($!)
for bits in 128 1024; do
    test_on "rv64,v=true,vlen=$bits,vext_spec=v1.0" "scalar highway" $((seed + bits)) convert layers rows formats attention blocks &
    runs+=($!)
done
status=0
for run in "${runs[@]}"; do
    wait "$run" || status=1
done
exit "$status"
