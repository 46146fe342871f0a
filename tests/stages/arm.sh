# shellcheck shell=bash
# The C tests cross-built for AArch64, under QEMU on each CPU and SVE vector length.
source tools/scripts/aarch64.sh
build_aarch64_tests all check_exhaustively
export LANEWISE_TEST_CASES=${LANEWISE_TEST_CASES:-2%} LANEWISE_TEST_SEED=${LANEWISE_TEST_SEED:-1}

# test_on CPU LOWEST_TIER TESTS, which is a pattern of ctest's names. Each run draws other cases.
test_on() {
    echo "$1, from $2 up, $3: LANEWISE_TEST_SEED=$LANEWISE_TEST_SEED"
    export LANEWISE_TEST_TIERS=${aarch64_tiers[$1]} LANEWISE_TEST_LOWEST=$2
    quietly on_aarch64 "$1" build/aarch64/tests/test_cpu cpu/the_expected_tiers_are_there
    as_aarch64 "$1" quietly run_tests aarch64 --tests-regex "^($3)$"
    unset LANEWISE_TEST_TIERS LANEWISE_TEST_LOWEST
    LANEWISE_TEST_SEED=$((LANEWISE_TEST_SEED + 1000))
}

# Everything runs on the plainest CPU. The others run only the programs whose operations have kernels in the
# tier that they add.
test_on cortex-a53 scalar '.*'
test_on neoverse-n1 dotprod 'blocks|layers'
test_on max,sve=off i8mm 'blocks|layers|convert'
test_on a64fx sve 'attention|blocks|layers|convert' # With dotprod, another tier's kernel takes blocks.
export CRITERION_TEST_PATTERN='!(*/*beyond_the_caches)' # One vector length is enough for the largest tensors.
for cpu in sve16 sve32 sve48 sve256; do
    test_on "$cpu" sve 'attention|layers|convert'
done
test_on sve32 dotprod formats

echo "One float in 1021 to BF16 and FP16, on the neon, i8mm and sve tiers"
for cpu in a64fx max,sve=off; do
    quietly on_aarch64 "$cpu" build/aarch64/tests/exhaustive/check_exhaustively 1021
done

echo "With another vector length in every task, with and without i8mm:"
export LANEWISE_TEST_VARY_SVE=1
test_on sve256 sve 'layers|threads'
aarch64_tiers[sve48]="scalar neon dotprod sve"
LANEWISE_TEST_HIDE_I8MM=1 test_on sve48 sve layers

echo "The benchmarks run"
quietly on_aarch64 max,sve=off build/aarch64/bench/lanewise-bench peak overhead --repeat 1
