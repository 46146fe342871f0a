# shellcheck shell=bash
# The C tests under AddressSanitizer and UndefinedBehaviorSanitizer, emulated tiers included.
configure_sanitized
build build/sanitized
# Criterion notices a leak only if it aborts the test.
export ASAN_OPTIONS=abort_on_error=1 UBSAN_OPTIONS=print_stacktrace=1:abort_on_error=1
LANEWISE_TEST_CASES=${LANEWISE_TEST_CASES:-10%} run_tests sanitized
