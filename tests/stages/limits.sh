# shellcheck shell=bash
# Dense tensors of more than 4 GiB, and the lanewise command under caps and with failing allocations.
venv=$(full_venv)
configure_tests native
build build/native whole_tensors scarce
printf '%s\n' convert list preproc gemm conv depthwise binary pool activation softmax dynamic_quantize |
    xargs -n 1 -P "$(cores)" build/native/tests/limits/whole_tensors
run_pytest "$venv" tests/dispatch/limits
