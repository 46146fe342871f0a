#!/usr/bin/env bash
# Makes today's public interface the baseline in tests/interface, unless it breaks a promise made there.
set -euo pipefail
cd "$(dirname "$0")/.."
source tools/scripts/testing.sh
source tools/scripts/abi.sh
[ $# = 0 ] || fail "there are no options"

prepare_abi_tools
describe_interface abi/include build/abi
[ ! -e "$abi_baseline/promises.txt" ] || keeps_promises build/abi ||
    fail "only a new major version may change these; see docs/versions.md"
cp build/abi/{liblanewise.abi,promises.txt} "$abi_baseline"
echo "$abi_baseline holds $(wc -l <"$abi_baseline/promises.txt") promises."
