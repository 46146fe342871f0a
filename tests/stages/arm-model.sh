# shellcheck shell=bash
# The AArch64 GEMM loops, from gcc and from clang, against their targets on llvm-mca's models.
source tools/scripts/aarch64.sh
need clang-19:clang-19 llvm-19:llvm-mca-19 python3:python3
build_aarch64_tests lanewise_static
build_aarch64_with_clang
for folder in aarch64 aarch64-clang; do
    echo "Modelled, in build/$folder:"
    tools/scripts/model_arm.py "build/$folder"
done
