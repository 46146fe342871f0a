# shellcheck shell=bash
# lanewise selftest here and on every emulated CPU, and weights packed on one architecture run on the other.
source tools/scripts/aarch64.sh
need clang-19:clang-19
configure_tests native
build build/native lanewise_cli
build_aarch64_tests lanewise_cli
build_aarch64_with_clang
native=build/native/bin/lanewise arm=build/aarch64/bin/lanewise files=build/same-bits
rm -rf "$files" && mkdir "$files"

# passes TITLE COMMAND... shows each tier's hash on one line.
passes() {
    "${@:2}" >"$files/report" || {
        cat "$files/report"
        fail "$1 failed"
    }
    echo "$1: $(awk '/ commands / { printf "%s%s", sep, $1; sep = " "; hash = $4 } END { print ":", hash }' "$files/report")"
}

passes "this CPU" "$native" selftest
if is_x86; then
    for cpu in qemu64 Nehalem SandyBridge Haswell Haswell,-xsave; do
        passes "$cpu" qemu-x86_64 -cpu "$cpu,check=off" "$native" selftest
    done
    # Only the avx2 tier writes an appendix.
    passes "packing on Haswell" qemu-x86_64 -cpu Haswell,check=off "$native" selftest --save-weights "$files/here"
else
    passes "packing here" "$native" selftest --save-weights "$files/here"
fi

for cpu in $(printf '%s\n' "${!aarch64_tiers[@]}" | sort -V); do
    passes "$cpu" on_aarch64 "$cpu" "$arm" selftest --save-weights "$files/$cpu"
    passes "  its weights on this CPU" "$native" selftest --load-weights "$files/$cpu"
done
for cpu in a64fx sve32 sve48; do
    passes "$cpu, built by clang" on_aarch64 "$cpu" build/aarch64-clang/bin/lanewise selftest
done
for cpu in a64fx sve32; do
    passes "$cpu, with weights packed here" on_aarch64 "$cpu" "$arm" selftest --load-weights "$files/here"
    ! is_x86 || grep -q ' [1-9][0-9]* of them in appendices' "$files/report" || fail "the weights had no appendix"
done
for bytes in 32 48 64 256; do
    cmp "$files/sve16" "$files/sve$bytes" || fail "packed weights depend on the vector length"
done
