# shellcheck shell=bash
# The firmware under QEMU: the C tests mirrored, exported models, flash, stack and instruction counts.
source tools/scripts/cortex-m.sh
need_firmware_compiler
need qemu-system-arm:qemu-system-arm clang-19:clang-19 llvm-19:llvm-mca-19
[ -d "${LANEWISE_TEST_DATA:-}/mlperf-tiny" ] ||
    fail "LANEWISE_TEST_DATA must name a folder that holds MLPerf Tiny's models in mlperf-tiny/"
baseline=tests/tools/firmware/baseline.txt

# build_firmware NAME CORE [CMAKE_OPTION...]
build_firmware() {
    configure "build/$1" -DCMAKE_TOOLCHAIN_FILE="$PWD/tools/toolchains/cortex-$2.cmake" \
        -DLANEWISE_WERROR="${LANEWISE_WERROR:-OFF}" "${@:3}"
    build "build/$1"
}

flash_bytes() {
    arm-none-eabi-size "build/$1/footprint.elf" | awk 'NR == 2 { print $1 + $2 }'
}

board_of() {
    grep "^$1 " tools/firmware/boards.txt
}

core_operations=convert,gemm,conv,pool,binary,softmax
build_firmware firmware m55
build_firmware firmware-all m55 -DLANEWISE_OPERATIONS=all
build_firmware firmware-core m55 -DLANEWISE_MESSAGES=OFF -DLANEWISE_OPERATIONS=$core_operations
with_routines=(-DLANEWISE_MESSAGES=OFF "-DLANEWISE_OPERATIONS=$core_operations,int16_layers,routines")
build_firmware firmware-m4 m4 "${with_routines[@]}"
build_firmware firmware-m33-clang m33 "${with_routines[@]}" -DCMAKE_C_COMPILER=clang-19
build_firmware firmware-m55-clang m55 "${with_routines[@]}" -DCMAKE_C_COMPILER=clang-19 \
    -DCMAKE_C_FLAGS_MINSIZEREL='-Os -mcpu=cortex-m55+nomve.fp'
configure_tests native
build build/native lanewise_cli lanewise_python firmware_reference firmware_models firmware_programs test_routines test_firmware test_attention test_rows test_blocks test_commands test_convert test_formats test_layers test_moves test_preproc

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

# expect_reached BUILD KERNEL...
expect_reached() {
    local kernel
    for kernel in "${@:2}"; do
        grep -q " $kernel\$" "build/$1/calls.log" || fail "no test reached $kernel in $1"
    done
}

LANEWISE_TEST_FIRMWARE=$PWD/build/firmware/firmware.elf quietly build/native/tests/firmware/test_firmware
mirror firmware-all 1 attention rows blocks commands convert layers moves preproc
LANEWISE_ISA=scalar mirror firmware-all 1 formats # With one tier on the host, no sample is left out.
mirror firmware-core 100000 rows convert layers
awk '$2 > 4096 { print; over = 1 } END { exit over }' build/firmware-core/calls.log ||
    fail "these commands (op_type, bytes, kernel) took more than 4 KiB of stack"
expect_reached firmware-core convert_cast_helium convert_copy_helium gemm_2x2_helium depthwise_helium add_fixed_helium \
    pool_max_helium softmax_fixed_scalar

# The routines on both tiers, by GCC and by Clang, and the general code's kernels for the DSP extension.
LANEWISE_TEST_CASES=40% mirror firmware 1 routines
LANEWISE_TEST_BOARD=$(board_of cortex-m4) mirror firmware-m4 1 layers
expect_reached firmware-m4 gemm_1x2_dsp gemm_int16_dsp
LANEWISE_TEST_BOARD=$(board_of cortex-m4) LANEWISE_TEST_CASES=40% mirror firmware-m4 1 routines
LANEWISE_TEST_BOARD=$(board_of cortex-m33) mirror firmware-m33-clang 1000 routines
mirror firmware-m55-clang 1000 routines rows convert layers
for kind in dense conv depthwise max_pool average_pool add multiply; do
    expect_reached firmware ${kind}_routine_helium
    expect_reached firmware-m55-clang ${kind}_routine_helium
    expect_reached firmware-m4 ${kind}_routine_dsp
    expect_reached firmware-m33-clang ${kind}_routine_dsp
done

# A parent project that names the core only by add_compile_options gets its tier.
mkdir -p build/firmware-parent
printf '%s\n' 'cmake_minimum_required(VERSION 3.18)' 'project(parent C)' \
    'add_compile_options(-mcpu=cortex-m55+nomve.fp -mthumb -mfloat-abi=hard)' \
    "add_subdirectory(\"$PWD\" lanewise)" >build/firmware-parent/CMakeLists.txt
quietly cmake -S build/firmware-parent -B build/firmware-parent/build -DCMAKE_SYSTEM_NAME=Generic \
    -DCMAKE_C_COMPILER=arm-none-eabi-gcc -DCMAKE_TRY_COMPILE_TARGET_TYPE=STATIC_LIBRARY -DLANEWISE_FREESTANDING=ON
build build/firmware-parent/build lanewise_cortex_m
[[ $(find build/firmware-parent/build -name 'gemm.c.o*' ! -name '*.d' -exec arm-none-eabi-nm {} +) == *lw_gemm_2x2_helium* ]] ||
    fail "a parent project's options did not bring the helium tier"

rm -rf build/firmware-all/programs
mkdir build/firmware-all/programs
LANEWISE_LIBRARY=$PWD/build/native/liblanewise.so PYTHONPATH=tools/python \
    "$(full_venv)/bin/python" tests/tools/python/models/published.py build/firmware-all/programs
LANEWISE_TEST_FIRMWARE=$PWD/build/firmware-all/firmware.elf build/native/tests/firmware/firmware_programs build/firmware-all/programs/*.lwp

venv=$(python_venv tests/tools/firmware/requirements.txt)
export LANEWISE_LIBRARY=$PWD/build/native/liblanewise.so PYTHONPATH=$PWD/tools/python LANEWISE_PYTHON=$venv/bin/python
host=build/native
work=build/firmware/models
mkdir -p $work
names=$(awk '!/^#/ && !seen[$1]++ { print $1 }' "$baseline")
for name in $names; do
    "$venv/bin/python" -m lanewise.tflite "$LANEWISE_TEST_DATA"/*/"$name.tflite" "$work/$name.lwp"
done

# A line of figures for each exported model, and another for the same program through the mailbox.
for pair in cortex-m4:firmware-m4 cortex-m55:firmware; do
    choose_core "${pair%:*}"
    for name in $names; do
        measure_program "$work/$name.lwp" $work | grep -vE '^(layer|kernel) ' | xargs echo exported "$name" "$core"
        LANEWISE_TEST_BOARD=$board LANEWISE_TEST_FIRMWARE=$PWD/build/${pair#*:}/firmware.elf \
            $host/tests/firmware/firmware_models "$work/$name.lwp" 2> >(grep -v 'has no peer' >&2) |
            xargs echo mailbox "$name" "$core"
    done
done | awk -f tests/tools/firmware/gate.awk "$baseline" -

# expect_equal CORE PROGRAM
expect_equal() {
    choose_core "$1"
    [[ $(measure_program "$2" $work) == *'equals_host 1' ]] || fail "$2 differs from the host's on $1, with ${cross_cc[*]}"
}

CROSS_FLAGS=-O0 expect_equal cortex-m7 $work/kws_ref_model.lwp
CROSS_CC=clang-19 CROSS_FLAGS=-O0 expect_equal cortex-m55 $work/kws_ref_model.lwp
tools/measure-firmware.sh "$LANEWISE_TEST_DATA/wake-words/vad.tflite" --cpu cortex-m33 --json |
    "$venv/bin/python" -c 'import json, sys; assert json.load(sys.stdin)["equals_host"] is True'
# No routine takes this one, so it needs all of the library's sources.
"$venv/bin/python" -m lanewise.tflite "$LANEWISE_TEST_DATA/tflite-micro/int16/transpose_conv0.tflite" $work/general.lwp
expect_equal cortex-m4 $work/general.lwp
run_examples firmware "$venv" docs/firmware.md
"$venv/bin/python" tools/scripts/model_cortex_m.py build/firmware-m4/firmware.elf build/firmware/firmware.elf
