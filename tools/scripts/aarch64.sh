# shellcheck shell=bash
# Cross builds for AArch64, and running them under QEMU. Source it after testing.sh.

aarch64_packages=(libpthreadpool-dev libbenchmark-dev libhwy-dev libsleef-dev)
aarch64_key=$(cksum <<<"${aarch64_packages[*]}")
# shellcheck disable=SC2154 # setup.sh sets it.
aarch64_root=$lanewise_cache/aarch64-${aarch64_key%% *}

# Unpacks arm64 packages into the cache. The host's own packages stay as they are.
need_aarch64_root() {
    [ ! -e "$aarch64_root/complete" ] || return 0
    command -v apt-get >/dev/null || fail "the arm64 libraries come from apt-get, which this machine lacks"
    mkdir -p "$aarch64_root"
    (
        flock 9
        [ ! -e "$aarch64_root/complete" ] || exit 0
        echo "Unpacking ${aarch64_packages[*]} for arm64"
        local state=$aarch64_root/apt package
        mkdir -p "$state/lists/partial" "$state/archives/partial" && : >"$state/status"
        local apt=(apt-get -qq -o APT::Architecture=arm64 -o APT::Architectures=arm64 -o "Dir::Cache=$state"
            -o "Dir::State::Lists=$state/lists" -o "Dir::State::status=$state/status" -o Debug::NoLocking=1
            -o Acquire::Languages=none -o "APT::Sandbox::User=$(id -un)")
        "${apt[@]}" update || true
        "${apt[@]}" install -y --download-only --no-install-recommends "${aarch64_packages[@]}" >/dev/null
        for package in "$state"/archives/*.deb; do
            dpkg -x "$package" "$aarch64_root"
        done
        rm -rf "$state"
        touch "$aarch64_root/complete"
    ) 9>"$aarch64_root.lock"
}

need_aarch64_compiler() {
    need_compiler gcc-aarch64-linux-gnu:aarch64-linux-gnu-gcc g++-aarch64-linux-gnu:aarch64-linux-gnu-g++ \
        libc6-dev-arm64-cross:/usr/aarch64-linux-gnu/include/stdio.h qemu-user:qemu-aarch64
}

# configure_aarch64 NAME [CMAKE_OPTION...] sets up build/NAME.
configure_aarch64() {
    need_aarch64_compiler
    configure "build/$1" -DCMAKE_TOOLCHAIN_FILE="$PWD/tools/toolchains/aarch64-linux-gnu.cmake" \
        -DLANEWISE_WERROR="${LANEWISE_WERROR:-OFF}" "${@:2}"
}

# build_aarch64_tests TARGET... builds in build/aarch64, which has the tests and the benchmarks.
build_aarch64_tests() {
    need_aarch64_root
    # Criterion starts a program anew for each test, which takes QEMU a quarter of a second.
    configure_aarch64 aarch64 -DCMAKE_FIND_ROOT_PATH="$aarch64_root" -DCMAKE_CROSSCOMPILING_EMULATOR=qemu-aarch64 \
        -DLANEWISE_PLAIN_TESTS=ON
    build build/aarch64 "$@"
}

# The library and the command in build/aarch64-clang, with none of the unpacked packages.
build_aarch64_with_clang() {
    configure_aarch64 aarch64-clang -DCMAKE_C_COMPILER=clang-19 -DLANEWISE_TESTS=OFF -DLANEWISE_BENCH=OFF
    build build/aarch64-clang lanewise_cli
}

# Each CPU with the tiers that it has. sveN stands for QEMU's newest one, with vectors of N bytes.
declare -A aarch64_tiers=([cortex-a53]="scalar neon" [neoverse-n1]="scalar neon dotprod"
    [max,sve=off]="scalar neon dotprod i8mm" [a64fx]="scalar neon sve")
# shellcheck disable=SC2034 # The stages use it.
for bytes in 16 32 48 64 256; do
    aarch64_tiers[sve$bytes]="scalar neon dotprod i8mm sve"
done

# as_aarch64 CPU COMMAND... runs a command in which QEMU is that CPU.
as_aarch64() {
    local cpu=$1
    [[ $cpu != sve* ]] || cpu=max,sve-default-vector-length=${cpu#sve}
    # Signing return addresses with the architecture's own cipher is slow to emulate.
    [[ $cpu != max* ]] || cpu+=,pauth-impdef=on
    QEMU_CPU=$cpu QEMU_LD_PREFIX=$aarch64_root "${@:2}"
}

# on_aarch64 CPU PROGRAM [ARGUMENT...]
on_aarch64() {
    as_aarch64 "$1" qemu-aarch64 "${@:2}"
}
