# shellcheck shell=bash
# The wheel, installed and used with its command, its provider and TVM-FFI; and pip from git on a bare machine.
build_tests native
venv=$(full_venv)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
unset PYTHONPATH LANEWISE_LIBRARY
! is_present ccache || export CMAKE_C_COMPILER_LAUNCHER=ccache

# pip_in FOLDER ARGUMENT... installs into a new environment.
pip_in() {
    python3 -m venv --without-pip "$1"
    quietly "$venv/bin/python" -m pip --python "$1/bin/python" install --no-compile "${@:2}"
}

# With this compiler and these flags, ccache has the native build's objects.
CC=${CC:-cc} quietly "$venv/bin/python" -m pip wheel --no-deps --wheel-dir "$work" . \
    -Cbuild-dir=build/wheel -Ccmake.define.LANEWISE_WERROR="${LANEWISE_WERROR:-OFF}"
repair=$(python_venv tests/tools/python/wheel/requirements.txt)
PATH=$repair/bin:$PATH quietly auditwheel repair --wheel-dir "$work/repaired" "$work"/*.whl
wheels=("$work"/repaired/*.whl)
# The new environment borrows the tests' packages, so only Lanewise and TVM-FFI are fetched.
site=$("$venv/bin/python" -c 'import site; print(site.getsitepackages()[0])')
mkdir -p "$work/full${site#"$venv"}"
echo "$site" >"$work/full${site#"$venv"}/tests.pth"
pip_in "$work/full" "${wheels[0]}[bfloat16,onnxruntime,tflite,tvm]" --constraint tests/tools/python/wheel/constraints.txt
PATH=$work/full/bin:$PATH python -m pytest -o pythonpath=tests/tools/python tests/tools/python/wheel tests/tools/python/test_pickles.py
run_examples wheel "$work/full" docs/reference/python.md

# CMake finds nothing, and a source that includes an optional header all the same fails.
for header in Python.h sleef.h png.h jpeglib.h pthreadpool.h dlpack/dlpack.h hwy/highway.h onnxruntime_c_api.h; do
    mkdir -p "$(dirname "$work/absent/$header")"
    echo '#error a bare machine lacks this header' >"$work/absent/$header"
done
url=$(snapshot_url "$work/git")
bare=(-DCMAKE_FIND_ROOT_PATH=/nowhere -DCMAKE_FIND_ROOT_PATH_MODE_{INCLUDE,LIBRARY,PACKAGE}"=ONLY")
quick=(-DCMAKE_C_FLAGS_DEBUG=-O0 -DLANEWISE_COMPILES_{avxvnni,avx512}"=OFF") # As for a compiler that lacks those two.
CFLAGS=-I$work/absent CMAKE_ARGS="${bare[*]} ${quick[*]}" CMAKE_C_COMPILER_LAUNCHER='' SKBUILD_CMAKE_BUILD_TYPE=Debug \
    pip_in "$work/bare" "git+$url"
PATH=$work/bare/bin:$PATH python tests/tools/python/wheel/bare.py
echo "$site" >"$work/bare${site#"$venv"}/tests.pth"
"$work/bare/bin/python" -m pytest -o pythonpath=tests/tools/python tests/tools/python/wheel/test_wheel.py -k test_the_provider_takes_a_node

# The extension's own declarations must agree with Python's.
include=$(python3 -c 'import sysconfig; print(sysconfig.get_path("include"))')
need python3-dev:"$include/Python.h"
cc -std=c11 -Wall -Werror -fsyntax-only -DPy_LIMITED_API=0x030A0000 -isystem "$include" -include Python.h \
    -I abi/include tools/python/extension/module.c
