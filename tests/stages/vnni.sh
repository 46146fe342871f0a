# shellcheck shell=bash
# The shipped objects of the avxvnni tier on any x86 CPU, and those of avx512 on one that has it.
is_x86 || skip "this is no x86 machine"
configure_tests native
build build/native check_vnni test_attention test_blocks test_rows test_convert test_formats test_layers
programs=build/native/tests
unset LANEWISE_ISA
# With this share, the checker still fails if a tier reached none of its own kernels.
export LANEWISE_TEST_CASES=${LANEWISE_TEST_CASES:-4%}

# What the CPU has is asked of the kernel, so that a fault in the library's own detection cannot hide a tier.
cpu_has() {
    for flag; do
        grep -qw "^flags.*$flag" /proc/cpuinfo || return 1
    done
}

# test_tier TIER COMMAND... fails if the build or the CPU lacks the tier.
test_tier() {
    LANEWISE_ISA=$1 LANEWISE_TEST_LOWEST=$1 quietly "${@:2}"
}

# test_avxvnni WHERE [EMULATOR], where WHERE is what check_vnni must report.
test_avxvnni() {
    local found
    found=$("${@:2}" "$programs/check_vnni")
    [ "$found" = "$1" ] || fail "check_vnni reports \"$found\", but \"$1\" was expected"
    test_tier avxvnni "${@:2}" "$programs/test_formats"
    test_tier avxvnni "${@:2}" "$programs/test_blocks"
    test_tier avxvnni "${@:2}" "$programs/test_layers" --filter "${layer_tests:-*/*}"
}

test_avxvnni_under_qemu() {
    need qemu-user:qemu-x86_64
    LANEWISE_TEST_TRAP_VNNI=1 QEMU_CPU=Haswell,check=off LANEWISE_TEST_EMULATOR=$(command -v qemu-x86_64) \
        test_avxvnni trapped qemu-x86_64
    echo "avxvnni: the shipped objects ran on an emulated Haswell, with AVX-VNNI trapped"
}

if cpu_has avx_vnni; then
    test_avxvnni hardware
    echo "avxvnni: the shipped objects ran on this CPU"
    layer_tests=random/any_conv test_avxvnni_under_qemu # Enough to show that the trap works.
elif cpu_has avx2; then
    LANEWISE_TEST_TRAP_VNNI=1 test_avxvnni trapped
    echo "avxvnni: the shipped objects ran on this CPU, with AVX-VNNI trapped"
else
    test_avxvnni_under_qemu
fi

if cpu_has avx512f avx512dq avx512bw avx512vl avx512_vnni; then
    for name in attention blocks rows convert formats layers; do
        test_tier avx512 "$programs/test_$name"
    done
    echo "avx512: the shipped objects ran on this CPU"
else
    echo "avx512: the shipped objects did not run, since this CPU lacks AVX-512 VNNI; the stage emulated runs their source"
fi
