#!/usr/bin/env bash
# Exports a model, builds it for a Cortex-M, runs it under QEMU, and tells what it costs.
set -euo pipefail
root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
# shellcheck source=tools/scripts/setup.sh
source "$root/tools/scripts/setup.sh"
# shellcheck source=tools/scripts/cortex-m.sh
source "$root/tools/scripts/cortex-m.sh"

usage() {
    cat <<'END'
usage: tools/measure-firmware.sh MODEL --cpu CORE [--json]

MODEL is a .tflite file or a program. CORE is cortex-m4, cortex-m7, cortex-m33 or cortex-m55.
It counts the instructions of one inference under QEMU, which are not cycles, and the bytes of flash and RAM.
It fails if the results differ from the host's. CROSS_CC=clang uses that compiler, and CROSS_FLAGS adds flags.
END
}

model='' cpu='' json=0
while [ $# != 0 ]; do
    case $1 in
    -h | --help) usage && exit ;;
    --json) json=1 ;;
    --cpu=*) cpu=${1#*=} ;;
    --cpu) cpu=${2:-} && shift $(($# > 1)) ;;
    -*) usage >&2 && exit 2 ;;
    *) if [ -z "$model" ]; then model=$1; else usage >&2 && exit 2; fi ;;
    esac
    shift
done
[[ $model && $cpu ]] || { usage >&2 && exit 2; }
[[ -f $model && -r $model ]] || fail "cannot read $model"
model=$(realpath -- "$model")
cd "$root"
choose_core "$cpu"

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
host=build/native
{
    need_compiler gcc-arm-none-eabi:arm-none-eabi-gcc libnewlib-dev:/usr/include/newlib/string.h \
        qemu-system-arm:qemu-system-arm
    [ -e $host/CMakeCache.txt ] || configure $host -DLANEWISE_BENCH=OFF
    build $host lanewise_cli lanewise_python firmware_reference
    if [ "$(head -c4 "$model" | tr -d '\0')" != LWPG ]; then
        venv=$(python_venv tests/tools/firmware/requirements.txt)
        LANEWISE_LIBRARY=$root/$host/liblanewise.so PYTHONPATH=tools/python \
            "$venv/bin/python" -m lanewise.tflite "$model" "$work/model.lwp"
        model=$work/model.lwp
    fi
} >&2
measure_program "$model" "$work" >"$work/figures" || fail "could not measure it: $(tail -1 "$work/figures")"
awk -v json=$json -v cpu="$cpu" -f tools/firmware/measure/report.awk "$work/figures"
