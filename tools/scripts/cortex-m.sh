# shellcheck shell=bash
# Builds exported models for the boards of tools/firmware/boards.txt, straight from the sources and with no CMake.
# Source it after setup.sh, in the project's root.

# choose_core CORE sets the variables that the other functions use. CROSS_CC may name clang, and CROSS_FLAGS adds to
# the flags or overrides them.
choose_core() {
    board=$(grep "^$1 " tools/firmware/boards.txt) || fail "--cpu must be cortex-m4, cortex-m7, cortex-m33 or cortex-m55"
    # shellcheck disable=SC2034 # Only the firmware stage needs ram_start.
    read -r core machine flash_start ram_start shared_memory megahertz <<<"$board"
    local extra
    read -ra extra <<<"${CROSS_FLAGS:-}"
    core_flags=(-mcpu="$core" -mthumb -mfloat-abi=hard)
    cross_cc=("${CROSS_CC:-arm-none-eabi-gcc}")
    [[ ${cross_cc[0]} != *clang* ]] ||
        cross_cc+=(--target=arm-none-eabi --sysroot=/usr/lib/arm-none-eabi -fshort-enums -meabi gnu)
    cross_cc+=("${core_flags[@]}" -Os -ffunction-sections -fdata-sections -ffp-contract=off -fno-strict-aliasing
        -I. -Iabi/include "${extra[@]}")
    objects=build/cortex-m/$core-$(echo "${cross_cc[*]}" | cksum | cut -d' ' -f1)
}

# compile_for_core FILE... prints the objects' names. It compiles those that are older than any of the sources.
compile_for_core() {
    mkdir -p "$objects"
    locked "$objects" compile_stale "$@"
}

compile_stale() {
    local file object launcher=() newest
    ! is_present ccache || launcher=(ccache)
    newest=$(find abi dispatch kernels tools/firmware -type f -printf '%T@ %p\n' | sort -n | tail -1 | cut -d' ' -f2-)
    for file; do
        object=$objects/${file//\//-}.o
        echo "$object" >&3
        # The C library's own functions must not be made into calls of themselves.
        [ "$object" -nt "$newest" ] || echo "$([[ $file != tools/* ]] || echo -ffreestanding) -c $file -o $object"
    done | xargs -r -L1 -P "$(cores)" "${launcher[@]}" "${cross_cc[@]}" >&2
} 3>&1

routine_sources() {
    echo kernels/{scalar,dsp,helium}/{routine_*,int16_layer}.c kernels/scalar/{rounding,integer*}.c
}

library_sources() {
    find abi dispatch kernels/{scalar,dsp,helium} -name '*.c' | grep -vE '^dispatch/program/(arena|builder|schedule)/' | sort
}

# link_for_core ARGUMENT...
link_for_core() {
    arm-none-eabi-gcc "${core_flags[@]}" -nostdlib -Wl,--gc-sections,-z,noexecstack,--no-warn-rwx-segments \
        -Wl,--defsym=flash_start="$flash_start",--defsym=shared_memory="$shared_memory" "$@" -lgcc
}

# run_on_core IMAGE prints what the image prints.
run_on_core() {
    qemu-system-arm -machine "$machine" -display none -serial none -monitor none -nic none -icount shift=7,sleep=off \
        -chardev stdio,id=console -semihosting-config enable=on,target=native,chardev=console -kernel "$1" </dev/null \
        2> >(grep -v 'has no peer' >&2)
}

# measure_program PROGRAM FOLDER exports it there, runs it, and prints a name and a number on each line. The host's
# command and reference must be built in $host.
# shellcheck disable=SC2046,SC2154 # No source or object has a space in its name; the caller sets `host`.
measure_program() {
    local work=$2 library
    "$host/bin/lanewise" export "$1" "$work/model.c" --cpu "$core" || return
    "$host/bin/firmware_reference" "$1" >"$work/reference.bin" || return
    if grep -q 'MODEL_GENERAL_LAYERS 0' "$work/model.h"; then
        library=$(compile_for_core $(routine_sources) tools/firmware/string.c) || return
    else
        library=$(compile_for_core $(library_sources) tools/firmware/string.c) || return
    fi
    printf '#include "model.c"\nconst uint32_t %s;\n' \
        "model_layers = MODEL_LAYERS, model_arena_bytes = MODEL_ARENA_BYTES, tick_megahertz = $megahertz" >"$work/sized.c"
    "${cross_cc[@]}" -Wall -Wextra -c "$work/sized.c" -o "$work/model.o" || return
    # shellcheck disable=SC2086
    {
        link_for_core "$work/model.o" $library -Wl,--entry=model_run,--require-defined=model_reset -o "$work/footprint.elf" &&
            link_for_core "$work/model.o" $library $(compile_for_core tools/firmware/{startup,measure/main}.c) \
                -Ttools/firmware/measure/large.ld -o "$work/model.elf"
    } || return
    arm-none-eabi-size "$work/footprint.elf" | awk 'NR == 2 { print "flash_bytes", $1 + $2 }'
    awk '/_(ARENA|SCRATCH)_BYTES/ { print tolower(substr($2, 7)), $3 }' "$work/model.h"
    sed -n 's|^/\* Layer [0-9]*: \([a-z0-9_]*\),.*|kernel \1|p' "$work/model.c"
    (cd "$work" && run_on_core model.elf)
}
