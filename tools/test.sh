#!/usr/bin/env bash
# Runs test stages. Each is a file in tests/stages, and installs what it lacks.
set -euo pipefail
cd "$(dirname "$0")/.."
source tools/scripts/setup.sh

quick_stages=(native python)
all_stages=("${quick_stages[@]}")
for file in tests/stages/*.sh; do
    stage=$(basename "$file" .sh)
    [[ " ${quick_stages[*]} " == *" $stage "* ]] || all_stages+=("$stage")
done

usage() {
    echo "usage: tools/test.sh [--all | STAGE...]"
    echo "Without arguments: ${quick_stages[*]}. With --all, every stage, and warnings are errors."
    for stage in "${all_stages[@]}"; do
        printf '  %-12s %s\n' "$stage" "$(sed -n '2s/^# //p' "tests/stages/$stage.sh")"
    done
}

stages=()
for argument; do
    if [ "$argument" = --all ]; then
        stages+=("${all_stages[@]}")
        export LANEWISE_WERROR=ON
    elif [ "$argument" = --help ] || [ "$argument" = -h ]; then
        usage
        exit
    elif [[ $argument =~ ^[a-z0-9_-]+$ && -f tests/stages/$argument.sh ]]; then
        stages+=("$argument")
    else
        usage >&2
        fail "there is no stage or option \"$argument\""
    fi
done
[ $# -gt 0 ] || stages=("${quick_stages[@]}")

summary=() failures=0
for stage in "${stages[@]}"; do
    echo "== $stage"
    start=$SECONDS result=passed
    # shellcheck disable=SC2016 # The inner shell expands it.
    bash -euo pipefail -c 'source tools/scripts/testing.sh; source "$0"' "tests/stages/$stage.sh" ||
        result=FAILED failures=$((failures + 1))
    summary+=("$(printf '%-12s %s %4d s' "$stage" "$result" $((SECONDS - start)))")
done
echo "== summary, after $SECONDS s"
printf '%s\n' "${summary[@]}"
[ "$failures" = 0 ]
