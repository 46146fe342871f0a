# shellcheck shell=bash
# A short benchmark pass, which leaves its JSON and report in build/benchmarks/short; and its tools' tests.
tools/bench.sh short | sed -n '/^### Geometric means/,$p'
tools/bench.sh growth ds-cnn
venv=$(full_venv)
"$venv/bin/python" -m pytest -o pythonpath=bench tests/tools/bench
