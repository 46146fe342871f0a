# shellcheck shell=bash
# Every example in the README and docs/, their stated outputs, their links, files and names, and the index.
[ -d "${LANEWISE_TEST_DATA:-}/mlperf-tiny" ] ||
    fail "LANEWISE_TEST_DATA must name a folder that holds MLPerf Tiny's models in mlperf-tiny/"
need dpkg-dev:dpkg-shlibdeps file:file
venv=$(full_venv)
build_tests native
export PYTHONPATH=$PWD/tools/python LANEWISE_LIBRARY=$PWD/build/native/liblanewise.so
# shellcheck disable=SC2086 # A list.
run_examples docs "$venv" ${PAGES:-}
with_installed "$venv" "$venv/bin/python" -m pytest -o pythonpath=tests/tools/docs tests/tools/docs
