# shellcheck shell=bash
# The firmware under QEMU: the C tests mirrored, four models, flash, stack and instruction counts.
need_firmware_compiler
need qemu-system-arm:qemu-system-arm
models=${LANEWISE_TEST_DATA:-}/mlperf-tiny
[ -d "$models" ] || fail "LANEWISE_TEST_DATA must name a folder that holds MLPerf Tiny's models in mlperf-tiny/"
baseline=tests/tools/firmware/baseline.txt

build_firmware() {
    configure "build/$1" -DCMAKE_TOOLCHAIN_FILE="$PWD/tools/toolchains/cortex-m55.cmake" \
        -DLANEWISE_WERROR="${LANEWISE_WERROR:-OFF}" "${@:2}"
    build "build/$1"
}

flash_bytes() {
    arm-none-eabi-size "build/$1/footprint.elf" | awk 'NR == 2 { print $1 + $2 }'
}

build_firmware firmware
build_firmware firmware-all -DLANEWISE_OPERATIONS=all
build_firmware firmware-core -DLANEWISE_MESSAGES=OFF -DLANEWISE_OPERATIONS=convert,gemm,conv,pool,binary,softmax
configure_tests native
build build/native lanewise_python firmware_models test_firmware test_attention test_rows test_blocks test_commands test_convert test_formats test_layers test_preproc

# What the whole library leaves undefined, once the compiler's own helpers are linked.
arm-none-eabi-gcc -mcpu=cortex-m55 -mthumb -mfloat-abi=hard -nostdlib -r -o build/firmware/whole.o \
    -Wl,--whole-archive build/firmware-all/liblanewise.a -Wl,--no-whole-archive -lgcc
! arm-none-eabi-nm --undefined-only --format=just-symbols build/firmware/whole.o |
    grep -vxE 'mem(cpy|move|set|cmp)|str(len|cmp)' || fail "the freestanding library needs these symbols"

echo "Flash: $(flash_bytes firmware-core) bytes for the core, $(flash_bytes firmware) by default, $(flash_bytes firmware-all) for everything"
[ "$(flash_bytes firmware-core)" -le 65536 ] || fail "the core must fit in 64 KiB of flash"
arm-none-eabi-size build/firmware/firmware.elf | awk 'NR == 2 { print "RAM: " $2 + $3 " bytes" }'

# mirror BUILD FIRST_SEED PROGRAM... repeats the tests' commands on that image, and logs each in calls.log.
mirror() {
    local program log=$PWD/build/$1/calls.log
    : >"$log"
    for program in "${@:3}"; do
        LANEWISE_TEST_FIRMWARE=$PWD/build/$1/firmware.elf LANEWISE_TEST_FIRMWARE_LOG=$log \
            LANEWISE_TEST_SEED=${LANEWISE_TEST_SEED:-$2} LANEWISE_TEST_CASES=${LANEWISE_TEST_CASES:-6%} \
            quietly "$(find build/native/tests -type f -name "test_$program")"
    done
    awk -v name="$1" '$1 { runs++; if ($2 > most) most = $2 } !$1 { skipped++ }
        END { printf "%s: %d commands equal to the host'\''s, in %d bytes of stack; %d left out\n",
                     name, runs, most, skipped }' "$log"
}

LANEWISE_TEST_FIRMWARE=$PWD/build/firmware/firmware.elf quietly build/native/tests/firmware/test_firmware
mirror firmware-all 1 attention rows blocks commands convert layers preproc
LANEWISE_ISA=scalar mirror firmware-all 1 formats # With one tier on the host, no sample is left out.
mirror firmware-core 100000 rows convert layers
awk '$2 > 4096 { print; over = 1 } END { exit over }' build/firmware-core/calls.log ||
    fail "these commands (op_type, bytes, kernel) took more than 4 KiB of stack"
for kernel in convert_cast_helium convert_copy_helium gemm_2x2_helium depthwise_helium add_fixed_helium \
    pool_max_helium softmax_fixed_scalar; do
    grep -q " $kernel\$" build/firmware-core/calls.log || fail "no test reached $kernel"
done

venv=$(python_venv tests/tools/firmware/requirements.txt)
programs=()
while read -r name _; do
    programs+=("build/firmware/$name")
    LANEWISE_LIBRARY=$PWD/build/native/liblanewise.so PYTHONPATH=tools/python \
        "$venv/bin/python" -m lanewise.tflite "$models/${name%.lwp}.tflite" "${programs[-1]}"
done < <(grep -v '^#' "$baseline")
LANEWISE_TEST_FIRMWARE=$PWD/build/firmware/firmware.elf build/native/tests/firmware/firmware_models "${programs[@]}" |
    awk -f tests/tools/firmware/gate.awk "$baseline" -
