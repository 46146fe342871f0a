#!/usr/bin/env bash
# A compiler launcher: lower.sh CLANG LLC COMPILER ARGUMENT...
# Compiles a file with its real flags to LLVM IR, turns each AVX-512 or VNNI intrinsic that is left into a call
# to its stand-in, and generates code for Haswell.
set -euo pipefail
clang=$1 llc=$2
shift 3

# Optimising a kernel that is full of sanitizer checks takes ten times as long.
level=-O1
[[ $* != *-fsanitize=* ]] || level=-O0

arguments=()
while [ $# -gt 0 ]; do
    if [ "$1" = -o ]; then
        object=$2
        shift
    else
        arguments+=("$1")
    fi
    shift
done

"$clang" "${arguments[@]}" -Wno-unused-command-line-argument -S -emit-llvm -o "$object.ll"
# llvm.x86.avx512.vpdpbusd.512 becomes lw_stand_in_vpdpbusd_512.
sed -E -e 's/"(target-cpu|target-features|tune-cpu)"="[^"]*"//g' \
    -e '/^declare .*@llvm\.x86\.avx512/s/ immarg//g' \
    -e 's/@llvm\.x86\.avx512\.?/@lw_stand_in_/g' \
    -e ':dot' -e 's/(@lw_stand_in_[a-z0-9_]*)\./\1_/' -e 't dot' "$object.ll" |
    "$llc" $level -mcpu=haswell -relocation-model=pic -filetype=obj -o "$object"
