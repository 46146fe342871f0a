# shellcheck shell=bash
# The C tests built by clang, with the avxvnni and avx512 tiers lowered to AVX2.
is_x86 || skip "this is no x86 machine"
need_clang
build_tests emulated -DCMAKE_C_COMPILER=clang-19 -DLANEWISE_EMULATE_X86=ON -DLANEWISE_HIGHWAY=OFF
LANEWISE_TEST_CASES=${LANEWISE_TEST_CASES:-40%} LANEWISE_TEST_TIERS="scalar avx2 avxvnni avx512" run_tests emulated
