# shellcheck shell=bash
# The C tests under AddressSanitizer and UndefinedBehaviorSanitizer, emulated tiers included.
need_clang
build_tests sanitized -DCMAKE_C_COMPILER=clang-19 -DLANEWISE_EMULATE_X86=ON -DCMAKE_BUILD_TYPE=None \
    -DCMAKE_C_FLAGS="-O1 -gline-tables-only -fsanitize=address,undefined -fno-sanitize-recover=all"
# Criterion notices a leak only if it aborts the test.
export ASAN_OPTIONS=abort_on_error=1 UBSAN_OPTIONS=print_stacktrace=1:abort_on_error=1
LANEWISE_TEST_CASES=${LANEWISE_TEST_CASES:-20%} run_tests sanitized
