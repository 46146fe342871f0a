# shellcheck shell=bash
# Installs what a script needs, and only if it is missing. Source it.

lanewise_cache=${LANEWISE_CACHE:-${XDG_CACHE_HOME:-${HOME:-/tmp}/.cache}/lanewise}
lanewise_scripts=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
python_packages=(python3:python3 python3-venv:has_venv)

fail() {
    printf '%s: %s\n' "${0##*/}" "$*" >&2
    exit 1
}

# A probe is a program, a C header such as criterion/criterion.h, a path, or a function that tests for it.
is_present() {
    case $1 in
    /*) compgen -G "$1" >/dev/null ;;
    *.h) printf '#include <%s>\n' "$1" | "${CC:-cc}" -E -x c - >/dev/null 2>&1 ;;
    has_*) "$1" >/dev/null 2>&1 ;;
    *) command -v "$1" >/dev/null ;;
    esac
}

has_venv() {
    python3 -c 'import ensurepip, venv'
}

# locked PATH COMMAND... waits until no other command holds that file or folder, since stages run side by side.
locked() (
    exec 9<"$1"
    flock 9 2>/dev/null || true
    "${@:2}" 9<&-
)

apt_install() {
    local as_root=() by_hand="apt-get update && apt-get install --no-install-recommends $*"
    command -v apt-get >/dev/null || fail "install these packages (the names are Debian's), then run again: $*"
    if [ "$(id -u)" != 0 ]; then
        { is_present sudo && sudo -p "Password of %p, to install $*: " true; } ||
            fail "packages are missing. Run this as root, and then try again:"$'\n'"  $by_hand"
        as_root=(sudo)
    fi
    printf 'Installing %s\n' "$*" >&2
    local apt=("${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=300)
    local install=("${apt[@]}" install -y --no-install-recommends "$@")
    "${install[@]}" >/dev/null 2>&1 && return
    # The lists are old or missing. One broken source in them should not stop what needs only the others.
    "${apt[@]}" update >&2 || true
    quietly "${install[@]}" || fail "this failed: $by_hand"
}

install_missing() {
    local pair missing=()
    for pair; do
        is_present "${pair#*:}" || missing+=("${pair%%:*}")
    done
    [ ${#missing[@]} = 0 ] || apt_install "${missing[@]}"
}

# need PACKAGE:PROBE... installs the Debian packages whose probes fail. The lock also keeps a probe from passing
# on a package that another stage has only half installed.
need() {
    locked "$lanewise_scripts" install_missing "$@" || exit
}

has_builder() {
    is_present ninja || is_present make
}

# need_compiler [PACKAGE:PROBE...]
# shellcheck disable=SC2120 # The arguments are optional.
need_compiler() {
    need gcc:"${CC:-cc}" libc6-dev:stdio.h cmake:cmake make:has_builder "$@"
}

# python_venv FILE... prints the folder of a virtual environment that holds those pinned requirements.
# It is kept in the cache, and made again when the files or Python change.
python_venv() {
    need "${python_packages[@]}"
    local key folder file options=()
    key=$({ python3 -c 'import sys; print(sys.base_prefix, sys.version)' && cat -- "$@"; } | cksum) || return
    folder=$lanewise_cache/venv-${key%% *}
    for file; do
        options+=(-r "$file")
    done
    mkdir -p "$lanewise_cache" || return
    (
        ! command -v flock >/dev/null || flock 9
        [ ! -e "$folder/complete" ] || exit 0
        echo "Installing the Python packages of $*"
        python3 -m venv --clear "$folder" &&
            "$folder/bin/python" -m pip install --quiet --no-compile --disable-pip-version-check "${options[@]}" &&
            touch "$folder/complete"
    ) 9>"$folder.lock" >&2 || return
    printf '%s\n' "$folder"
}

# conda_prefix FOLDER FILE ARGUMENT... makes an environment of conda-forge's packages, unless FOLDER/FILE is there.
# It fails if that is still missing, as it is without micromamba, mamba or conda.
conda_prefix() {
    local installer
    mkdir -p "${1%/*}" || return
    for installer in micromamba mamba conda; do
        ! is_present "$installer" || locked "${1%/*}" create_prefix "$installer" "$@" || true
    done
    [ -e "$1/$2" ]
}

create_prefix() {
    [ -e "$2/$3" ] ||
        MAMBA_COMPILE_PYC=false quietly "$1" create --yes --prefix "$2" --override-channels --channel conda-forge "${@:4}"
}

# configure FOLDER [CMAKE_OPTION...] sets up a build of the project in the current folder. It prints CMake's
# output only on failure.
configure() {
    local folder=$1 options=()
    shift
    if [ ! -e "$folder/CMakeCache.txt" ]; then
        ! is_present ninja || options+=(-G Ninja)
        ! is_present ccache || options+=(-DCMAKE_C_COMPILER_LAUNCHER=ccache)
    fi
    mkdir -p "$folder"
    locked "$folder" quietly cmake -S . -B "$folder" "${options[@]}" "$@"
}

# build FOLDER [TARGET...]
build() {
    locked "$1" quietly cmake --build "$1" --parallel "$(cores)" ${2:+--target} "${@:2}"
}

cores() {
    nproc 2>/dev/null || getconf _NPROCESSORS_ONLN
}

quietly() {
    local output
    output=$("$@" 2>&1) || {
        printf '%s\n' "$output" >&2
        return 1
    }
}
