# shellcheck shell=bash
# Describes the interface of the library and the command. Source it after testing.sh.

prepare_abi_tools() {
    need clang-19:clang-19 python3:python3
    configure_tests native
    build build/native lanewise_cli
    mkdir -p build/abi
}

# with_baseline check|record INCLUDE_FOLDER
with_baseline() {
    python3 tests/abi/interface/promises.py "$2" build/native/bin/lanewise build/abi >build/abi/facts.txt &&
        python3 tests/abi/interface/baseline.py "$1" tests/abi/interface/promises.txt <build/abi/facts.txt
}
