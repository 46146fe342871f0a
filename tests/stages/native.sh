# shellcheck shell=bash
# The C tests, on every tier that this CPU has.
build_tests native
run_tests native
