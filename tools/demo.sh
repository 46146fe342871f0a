#!/usr/bin/env bash
# Installs a compiler and CMake if they are missing, builds, and runs `lanewise demo` with any arguments.
set -euo pipefail
cd "$(dirname "$0")/.."
source tools/scripts/setup.sh

need_compiler
echo "Building in build/demo" >&2
configure build/demo -DLANEWISE_TESTS=OFF -DLANEWISE_BENCH=OFF -DLANEWISE_WERROR="${LANEWISE_WERROR:-OFF}"
build build/demo
quietly cmake --install build/demo --prefix build/demo/installed
exec build/demo/installed/bin/lanewise demo "$@"
