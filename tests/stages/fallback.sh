# shellcheck shell=bash
# The native build under QEMU, on x86 CPUs that lack AVX2 or have nothing newer.
is_x86 || skip "this is no x86 machine"
need qemu-user:qemu-x86_64
build_tests native
LANEWISE_TEST_EMULATOR=$(command -v qemu-x86_64)
export LANEWISE_TEST_EMULATOR LANEWISE_TEST_CASES=${LANEWISE_TEST_CASES:-1%}

# run_on CPU TIERS PROGRAM...
run_on() {
    echo "$1: $2"
    for program in "${@:3}"; do
        QEMU_CPU=$1,check=off LANEWISE_TEST_TIERS=$2 LANEWISE_TEST_LOWEST=${2##* } \
            quietly "$LANEWISE_TEST_EMULATOR" "$program"
    done
}

# Everything runs on the plainest CPU. Starting a test takes QEMU 0.1 s, so the next two run only the programs whose
# operations have kernels in the tier that they add. The others only have to choose the right tier.
programs=build/native/tests
run_on qemu64 scalar "$programs"/test_*
export CRITERION_TEST_PATTERN='!(*/*beyond_the_caches)' # The stage native runs these on the same tiers.
run_on Nehalem "scalar highway" "$programs"/test_{cpu,attention,blocks,convert,formats,layers,rows}
run_on Haswell "scalar highway avx2" "$programs"/test_{cpu,attention,blocks,convert,formats,layers,rows}
run_on Penryn scalar "$programs/test_cpu"
for cpu in SandyBridge Haswell,-xsave; do
    run_on "$cpu" "scalar highway" "$programs/test_cpu"
done
