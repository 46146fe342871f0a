# shellcheck shell=bash
# Instruction counts of a few kernels against bench/baseline.json; 5% more fails.
is_x86 || skip "the baseline holds x86-64 instruction counts"
tools/bench.sh gate
