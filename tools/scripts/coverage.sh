#!/usr/bin/env bash
# Measures which lines and branches of abi/ and dispatch/ the C tests reach on this CPU's tiers.
set -euo pipefail
cd "$(dirname "$0")/../.."
source tools/scripts/testing.sh
[ $# = 0 ] || fail "there are no options"

need gcovr:gcovr
rm -rf build/coverage/CMakeFiles/lanewise_core.dir # Old counts, and those of files that are gone.
build_tests coverage -DCMAKE_C_COMPILER=gcc -DLANEWISE_COVERAGE=ON
quietly run_tests coverage
mkdir -p build/coverage/report
gcovr --filter abi/ --filter dispatch/ --txt build/coverage/report/lines.txt --html-details build/coverage/report/index.html \
    --print-summary build/coverage/CMakeFiles/lanewise_core.dir
echo "build/coverage/report has lines.txt, which lists the lines that did not run, and index.html."
