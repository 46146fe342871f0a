# shellcheck shell=bash
# clang-format, clang-tidy, ruff, mypy and shellcheck.
need clang-format-19:clang-format-19 clang-tidy-19:clang-tidy-19 shellcheck:shellcheck
need g++:c++ libbenchmark-dev:/usr/include/benchmark/benchmark.h
venv=$(full_venv)
configure_tests lint -DLANEWISE_BENCH=ON
folders=(abi bench dispatch kernels tests tools)
failed=()

# lint PATTERN COMMAND... runs the command on the files of that name. One failure does not hide the next.
lint() {
    find "${folders[@]}" -name "$1" -print0 | xargs -0 "${@:2}" || failed+=("${2##*/}")
}

compiled_sources() {
    sed -n 's/^ *"file": "\(.*\)",\?$/\1/p' build/lint/compile_commands.json | sort -u
}

lint '*.[ch]' clang-format-19 --dry-run --Werror
lint '*.cc' clang-format-19 --dry-run --Werror
lint '*.sh' shellcheck --external-sources .ci/run
lint '*.py' "$venv/bin/ruff" check --no-cache --quiet
lint '*.py' "$venv/bin/ruff" format --no-cache --check --quiet
find tools bench -name '*.py' -print0 | xargs -0 "$venv/bin/mypy" --cache-dir build/lint/mypy || failed+=(mypy)
compiled_sources | xargs -d '\n' -n 4 -P "$(cores)" clang-tidy-19 --quiet -p build/lint 2>&1 |
    sed '/ generated\.$/d; /] Processing file /d' || failed+=(clang-tidy)
[ ${#failed[@]} = 0 ] || fail "${failed[*]} found faults"
