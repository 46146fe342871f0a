# shellcheck shell=bash
# Describes the public interface, and compares it with the baseline. Source it after testing.sh.

abi_baseline=tests/interface

# describe_interface INCLUDE_FOLDER FOLDER writes liblanewise.abi and promises.txt there.
describe_interface() {
    local include=$1 folder=$2 names sources
    mkdir -p "$folder"
    python3 tests/interface/promises.py "$include" build/native/bin/lanewise "$folder" >"$folder/promises.txt"

    # abidw reads debug information, which only the files that define a public function need.
    names=$(sed -n 's/^function \(\w*\):.*/\1/p' "$folder/promises.txt" | paste -sd '|')
    mapfile -t sources < <(grep -rlE --include='*.c' "^[a-z].*\<($names)\(" abi dispatch | LC_ALL=C sort)
    gcc -std=c11 -g -shared -fPIC -fvisibility=hidden -I "$include" -I . "${sources[@]}" -o "$folder/liblanewise.so" \
        -Wl,-soname,"$(objdump -p build/native/liblanewise.so | awk '$1 == "SONAME" { print $2 }')"
    printf '[suppress_type]\nname = lw_builder\ndrop = yes\n' >"$folder/opaque"
    abidw --suppressions "$folder/opaque" --exported-interfaces-only --drop-undefined-syms \
        --no-corpus-path --no-comp-dir-path --no-show-locs --no-architecture --no-elf-needed --type-id-style hash \
        --out-file "$folder/liblanewise.abi" "$folder/liblanewise.so"
}

prepare_abi_tools() {
    need abigail-tools:abidw clang-19:clang-19 python3:python3 binutils:objdump
    configure_tests native
    build build/native lanewise lanewise_cli
}

# Each takes a described FOLDER, and prints what has changed.
keeps_promises() {
    awk 'NR == FNR { holds[$0]; next } !($0 in holds) { print "No longer true: " $0; broken = 1 } END { exit broken }' \
        "$1/promises.txt" "$abi_baseline/promises.txt"
}

keeps_binary_interface() {
    abidiff --no-default-suppression --no-added-syms "$abi_baseline/liblanewise.abi" "$1/liblanewise.abi"
}
