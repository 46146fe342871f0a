# shellcheck shell=bash
# A short benchmark pass, which leaves its JSON and report in build/benchmarks/short; and its tools' tests.
tools/bench.sh short | sed -n '/^### Geometric means/,$p'
venv=$(full_venv)
"$venv/bin/python" -m pytest -o pythonpath=bench tests/bench
