# shellcheck shell=bash
# Threaded and concurrent calls under ThreadSanitizer.
need_clang
configure_tests races -DCMAKE_C_COMPILER=clang-19 -DCMAKE_BUILD_TYPE=None -DLANEWISE_HIGHWAY=OFF \
    -DCMAKE_C_FLAGS="-O1 -gline-tables-only -fsanitize=thread"
build build/races concurrency
TSAN_OPTIONS=halt_on_error=1 run_tests races --tests-regex '^threads$'
