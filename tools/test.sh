#!/usr/bin/env bash
# Runs test stages. Each is a file in tests/stages, and installs what it lacks.
set -euo pipefail
cd "$(dirname "$0")/.."
source tools/scripts/testing.sh

quick_stages=(native python)
all_stages=("${quick_stages[@]}")
for file in tests/stages/*.sh; do
    stage=$(basename "$file" .sh)
    [[ " ${quick_stages[*]} " == *" $stage "* ]] || all_stages+=("$stage")
done

usage() {
    echo "usage: tools/test.sh [--all | STAGE...]"
    echo "Without arguments: ${quick_stages[*]}. With --all, every stage, three at a time, and warnings are errors."
    for stage in "${all_stages[@]}"; do
        printf '  %-12s %s\n' "$stage" "$(sed -n '2s/^# //p' "tests/stages/$stage.sh")"
    done
}

stages=() everything=false
for argument; do
    if [ "$argument" = --all ]; then
        everything=true
    elif [ "$argument" = --help ] || [ "$argument" = -h ]; then
        usage
        exit
    elif [[ $argument =~ ^[a-z0-9_-]+$ && -f tests/stages/$argument.sh ]]; then
        [[ " ${stages[*]:-} " == *" $argument "* ]] || stages+=("$argument")
    else
        usage >&2
        fail "there is no stage or option \"$argument\""
    fi
done

jobs=${LANEWISE_TEST_JOBS:-1}
if $everything; then
    stages=("${all_stages[@]}") jobs=${LANEWISE_TEST_JOBS:-3}
    # Several stages compile the library with the same flags.
    export LANEWISE_WERROR=ON CCACHE_DEPEND=1
    need_test_packages ccache:ccache ninja-build:ninja util-linux:flock
elif [ $# = 0 ]; then
    stages=("${quick_stages[@]}")
    # All at once, so that a user who may not install them gets one list.
    need_test_packages "${python_packages[@]}"
fi
[[ $jobs =~ ^[1-9][0-9]*$ ]] || fail "LANEWISE_TEST_JOBS is \"$jobs\", but must be a positive number"

results=$(mktemp -d)
trap 'rm -rf "$results"' EXIT
printf '%s\n' "${stages[@]}" | xargs -n 1 -P "$jobs" tools/scripts/stage.sh "$results" "$jobs" || true

# A stage has passed only if it said so.
echo "== summary, after $SECONDS s"
status=0
for stage in "${stages[@]}"; do
    result=FAILED times=
    [ ! -e "$results/$stage.time" ] || times=$(awk 'END { printf "%4d s, %4d s of CPU", $1, $2 + $3 }' "$results/$stage.time")
    if [ -e "$results/$stage.passed" ]; then result=passed; else status=1; fi
    printf '%-12s %s %s\n' "$stage" "$result" "$times"
done
exit "$status"
