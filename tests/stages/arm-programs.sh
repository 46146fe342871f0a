# shellcheck shell=bash
# Imported models on AArch64 under QEMU, against TFLite Micro.
source tools/scripts/aarch64.sh
build_aarch64_tests lanewise_cli
venv=$(full_venv)
LANEWISE_TEST_COMMAND="qemu-aarch64 $(printf %q "$PWD/build/aarch64/bin/lanewise")"
export LANEWISE_TEST_COMMAND
for cpu in cortex-a53 neoverse-n1 max,sve=off sve32; do
    as_aarch64 "$cpu" run_pytest "$venv" tests/tools/python/models/test_programs.py -k 'mlperf_tiny or every_operator'
done
for cpu in cortex-a53 max,sve=off; do
    as_aarch64 "$cpu" run_pytest "$venv" tests/tools/python/models/test_programs.py -k published_and_random
done
