# shellcheck shell=bash
# A few seeded seconds of each libFuzzer target, on the library of the sanitized stage.
configure_sanitized
build build/sanitized fuzzers
printf '%s\n' commands:4000 programs:1500 packed:1500 adapters:15000 csv:5000 npy:15000 sparse:15000 mailbox:8000 \
    onnx:15000 |
    xargs -n 1 -P "$(cores)" tests/dispatch/fuzz/run.sh build/sanitized
