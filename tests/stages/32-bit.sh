# shellcheck shell=bash
# The size arithmetic with 32-bit pointers: fuzzers and limits on i386, with the host's drivers and firmware's.
source tools/scripts/testing.sh
is_x86 || skip "this is no x86 machine"
need_clang
need libc6-dev-i386:/usr/lib32/crt1.o 'lib32stdc++-12-dev:/usr/lib/gcc/x86_64-linux-gnu/*/32/libstdc++.a'

# fuzz_32 NAME FLAGS TARGET:RUNS... Linux's headers serve both word sizes, and -O0 builds sooner.
fuzz_32() {
    local targets=("${@:3}")
    targets=("${targets[@]%:*}")
    configure_tests "$1" -DCMAKE_C_COMPILER=clang-19 -DCMAKE_BUILD_TYPE=None -DLANEWISE_PLAIN_TESTS=ON \
        -DLANEWISE_SLEEF=OFF -DLANEWISE_TOOLS=OFF \
        -DCMAKE_C_FLAGS="-m32 -msse2 -mfpmath=sse -idirafter /usr/include/x86_64-linux-gnu $sanitizer_flags -O0 $2"
    build "build/$1" "${targets[@]/#/fuzz_}"
    printf '%s\n' "${@:3}" | xargs -n 1 -P "$(cores)" tests/dispatch/fuzz/run.sh "build/$1"
}

fuzz_32 32-bit "" commands:1000 programs:400 packed:300 adapters:3000 sparse:3000 mailbox:1000 npy:3000
build build/32-bit test_limits
run_tests 32-bit --tests-regex '^limits$'
fuzz_32 32-bit-small -DLW_SMALL_STACK commands:1000
