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

build_firmware firmware-all m55 -DLANEWISE_OPERATIONS=all
build_firmware firmware-core m55 -DLANEWISE_MESSAGES=OFF -DLANEWISE_OPERATIONS=convert,gemm,conv,pool,binary,softmax
build_firmware firmware-clang m55 -DCMAKE_C_COMPILER=clang-19 -DCMAKE_C_FLAGS_MINSIZEREL='-Os -mcpu=cortex-m55+nomve.fp'

# The image for the M4 is built with no CMake, from the objects that exported models link too.
[ "${LANEWISE_WERROR:-OFF}" = OFF ] || export CROSS_FLAGS='-Wall -Wextra -Wshadow -Werror'
choose_core cortex-m4
mkdir -p build/firmware-m4
# shellcheck disable=SC2046 # No source or object has a space in its name.
link_for_core $(compile_for_core $(library_sources) tools/firmware/{startup,string}.c) -Os -ffreestanding -Iabi/include \
    -DWINDOW_BYTES=0x80000U tools/firmware/{board,main}.c -Wl,--defsym=ram_start="$ram_start" \
    -Ttools/firmware/board.ld -o build/firmware-m4/firmware.elf

configure_tests native
build build/native lanewise_cli lanewise_python lanewise_static firmware_{reference,models,programs} \
    test_{routines,firmware,attention,rows,blocks,commands,convert,formats,layers,moves,preproc}

# What the whole library leaves undefined, once the compiler's own helpers are linked.
arm-none-eabi-gcc -mcpu=cortex-m55 -mthumb -mfloat-abi=hard -nostdlib -r -o build/firmware-all/whole.o \
    -Wl,--whole-archive build/firmware-all/liblanewise.a -Wl,--no-whole-archive -lgcc
! arm-none-eabi-nm --undefined-only --format=just-symbols build/firmware-all/whole.o |
    grep -vxE 'mem(cpy|move|set|cmp)|str(len|cmp)' || fail "the freestanding library needs these symbols"

echo "Flash: $(flash_bytes firmware-core) bytes for the core, $(flash_bytes firmware-clang) by default with Clang, $(flash_bytes firmware-all) for everything"
[ "$(flash_bytes firmware-core)" -le 65536 ] || fail "the core must fit in 64 KiB of flash"
arm-none-eabi-size build/firmware-all/firmware.elf | awk 'NR == 2 { print "RAM: " $2 + $3 " bytes" }'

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

LANEWISE_TEST_FIRMWARE=$PWD/build/firmware-all/firmware.elf quietly build/native/tests/firmware/test_firmware
mirror firmware-all 1 attention rows blocks commands convert layers moves preproc
LANEWISE_ISA=scalar mirror firmware-all 1 formats # With one tier on the host, no sample is left out.
LANEWISE_TEST_TRIMMED=1 mirror firmware-core 100000 rows convert layers
awk '$2 > 4096 { print; over = 1 } END { exit over }' build/firmware-core/calls.log ||
    fail "these commands (op_type, bytes, kernel) took more than 4 KiB of stack"
expect_reached firmware-core convert_cast_helium convert_copy_helium gemm_2x2_helium depthwise_helium add_fixed_helium \
    pool_max_helium softmax_fixed_scalar

# The routines on both tiers, and the general code's kernels for the DSP extension.
LANEWISE_TEST_CASES=40% mirror firmware-all 1 routines
LANEWISE_TEST_BOARD=$board mirror firmware-m4 1 layers
expect_reached firmware-m4 gemm_1x2_dsp gemm_int16_dsp
LANEWISE_TEST_BOARD=$board LANEWISE_TEST_CASES=40% mirror firmware-m4 1 routines
for kind in {,wide_}{dense,conv,depthwise,transposed,max_pool,average_pool,add,multiply} wide_softmax rescale combine \
    sigmoid reduce lstm; do
    expect_reached firmware-all "${kind}_routine_helium"
    expect_reached firmware-m4 "${kind}_routine_dsp"
done
LANEWISE_TEST_TRIMMED=1 mirror firmware-clang 1000 routines rows convert layers
expect_reached firmware-clang {dense,conv,depthwise,max_pool,average_pool,add,multiply}_routine_helium gemm_2x2_helium

# A parent project that names the core only by add_compile_options gets its tier.
mkdir -p build/firmware-parent
printf '%s\n' 'cmake_minimum_required(VERSION 3.18)' 'project(parent C)' \
    'add_compile_options(-mcpu=cortex-m55+nomve.fp -mthumb -mfloat-abi=hard)' \
    "add_subdirectory(\"$PWD\" lanewise)" >build/firmware-parent/CMakeLists.txt
need make:make
quietly cmake -G 'Unix Makefiles' -S build/firmware-parent -B build/firmware-parent/build -DCMAKE_SYSTEM_NAME=Generic \
    -DCMAKE_C_COMPILER=arm-none-eabi-gcc -DCMAKE_TRY_COMPILE_TARGET_TYPE=STATIC_LIBRARY -DLANEWISE_FREESTANDING=ON
quietly make -C build/firmware-parent/build/lanewise/kernels helium/gemm.obj
[[ $(find build/firmware-parent/build -name 'gemm.c.o*' ! -name '*.d' -exec arm-none-eabi-nm {} +) == *lw_gemm_2x2_helium* ]] ||
    fail "a parent project's options did not bring the helium tier"

venv=$(full_venv)
export LANEWISE_LIBRARY=$PWD/build/native/liblanewise.so LANEWISE_PYTHON=$venv/bin/python
export PYTHONPATH=$PWD/tools/python:$PWD/tests/tools/python/models
host=build/native
work=build/firmware-all/programs
rm -rf $work
mkdir $work
"$venv/bin/python" tests/tools/python/models/published.py $work
LANEWISE_TEST_FIRMWARE=$PWD/build/firmware-all/firmware.elf $host/tests/firmware/firmware_programs $work/*.lwp
"$venv/bin/python" tests/tools/firmware/kinds.py $work

# A line of figures for each exported model, and another for the same program through the mailbox.
for pair in cortex-m4:firmware-m4 cortex-m55:firmware-all; do
    choose_core "${pair%:*}"
    awk -v core="$core" '$2 == core { print $1 }' "$baseline" | while read -r name; do
        measure_program "$work/$name.lwp" $work | grep -vE '^(layer|kernel) ' | xargs echo exported "$name" "$core"
        LANEWISE_TEST_BOARD=$board LANEWISE_TEST_FIRMWARE=$PWD/build/${pair#*:}/firmware.elf \
            $host/tests/firmware/firmware_models "$work/$name.lwp" </dev/null 2> >(grep -v 'has no peer' >&2) |
            xargs echo mailbox "$name" "$core"
    done
done | awk -f tests/tools/firmware/gate.awk "$baseline" -

# expect_equal CORE NAME...
expect_equal() {
    choose_core "$1"
    for name in "${@:2}"; do
        [[ $(measure_program "$work/$name.lwp" $work) == *'equals_host 1' ]] ||
            fail "$name differs from the host's on $1, with ${cross_cc[*]}"
    done
}

# Many of these have layers that no routine takes.
expect_equal cortex-m4 random{0..19}
kinds=(kinds_{int8,int16,recurrent} keyword_scrambled_8bit)
CROSS_FLAGS=-O0 expect_equal cortex-m55 "${kinds[@]}"
CROSS_CC=clang-19 expect_equal cortex-m33 "${kinds[@]}"
CROSS_CC=clang-19 expect_equal cortex-m55 "${kinds[@]}"
"$venv/bin/python" -m pytest tests/tools/firmware
run_examples firmware "$venv" docs/firmware.md
"$venv/bin/python" tools/scripts/model_cortex_m.py build/firmware-m4/firmware.elf build/firmware-all/firmware.elf
