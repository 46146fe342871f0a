#!/usr/bin/env bash
# run.sh BUILD TARGET:RUNS fuzzes from the seeds for that many inputs. With LANEWISE_FUZZ_SECONDS it takes
# that long instead, with a new seed, and goes on from the corpus that it left before.
set -euo pipefail
target=${2%:*} folder=$1/tests/fuzz
corpus=$folder/corpus-$target log=$folder/$target.log
options=(-max_total_time="${LANEWISE_FUZZ_SECONDS:-}" -entropic_scale_per_exec_time=1)
if [ -z "${LANEWISE_FUZZ_SECONDS:-}" ]; then
    corpus=$folder/seeds-$target options=(-runs="${2#*:}" -seed="${LANEWISE_TEST_SEED:-1}" -reload=0)
    rm -rf "$corpus"
fi
mkdir -p "$corpus"
if ! UBSAN_OPTIONS=print_stacktrace=1 "$folder/fuzz_$target" "${options[@]}" -timeout=120 -max_len=1000 \
    -artifact_prefix="$folder/$target-" "$corpus" >"$log" 2>&1; then
    tail -n 70 "$log" >&2
    exit 1
fi
awk -v target="$target" '$2 == "DONE" { print target ": " substr($1, 2) " inputs, " $4 " edges" }' "$log"
