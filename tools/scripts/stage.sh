#!/usr/bin/env bash
# stage.sh RESULTS JOBS STAGE runs one stage for tools/test.sh, and leaves STAGE.time and STAGE.passed in the
# folder RESULTS. If stages run side by side, it shows the output in one piece at the end.
set -u
source tools/scripts/setup.sh
record=$1/$3 stage=$3 TIMEFORMAT='%0R %0U %0S'

run() {
    echo "== $stage"
    # shellcheck disable=SC2016 # The inner shell expands it.
    if { time bash -euo pipefail -c 'source tools/scripts/testing.sh; source "$0"' "tests/stages/$stage.sh" \
        2>&3 3>&-; } 3>&2 2>"$record.time"; then
        touch "$record.passed"
    else
        echo "== $stage FAILED"
    fi
}

if [ "$2" = 1 ]; then
    run
else
    locked "$1" echo "-- $stage has started"
    run >"$record.log" 2>&1
    locked "$1" cat "$record.log"
fi
