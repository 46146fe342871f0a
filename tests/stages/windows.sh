# shellcheck shell=bash
# The static library, the DLL and the command, built by mingw-w64, and the C tests under Wine.
is_x86 || skip "this is no x86 machine"
need_windows_compiler
need wine:wine wine64:/usr/lib/wine/wine64
folder=$PWD/build/windows
configure build/windows --toolchain tools/toolchains/x86_64-w64-mingw32.cmake -DLANEWISE_PLAIN_TESTS=ON \
    -DLANEWISE_BENCH=OFF -DLANEWISE_WERROR="${LANEWISE_WERROR:-OFF}"
build build/windows

export WINEPREFIX=$folder/wine WINEDEBUG=-all WINEDLLOVERRIDES='mscoree=;mshtml=;winedbg.exe=' LC_ALL=C.UTF-8
export LANEWISE_TEST_CASES=${LANEWISE_TEST_CASES:-5%}
mkdir -p "$WINEPREFIX"
trap 'wineserver --kill || true' EXIT
wineserver --persistent >/dev/null 2>&1 # Otherwise it starts anew for every program.
wine wineboot >/dev/null 2>&1
run_tests windows # Among them is the self-test, with the hash that every CPU must give.

echo "The DLL exports the headers' functions, and needs only Windows' own libraries"
declared=$(cat abi/include/lanewise/*.h | tr '\n' ' ' | grep -oE 'LW_API [^;(#]*\(' | grep -oE 'lw_\w+\($' | tr -d '(' | sort -u)
headers=$(x86_64-w64-mingw32-objdump -p "$folder/liblanewise.dll" "$folder/bin/lanewise.exe")
diff <(echo "$declared") <(grep -oP '^\s+\[ *\d+\] \Klw_\w+' <<<"$headers" | sort) || fail "the headers (<) and the DLL (>) differ"
! grep 'DLL Name' <<<"$headers" | grep -viE 'kernel32|msvcrt' || fail "these libraries are not part of Windows"

work=$folder/work
rm -rf "$work" && mkdir "$work" && cp "$folder/liblanewise.dll" "$work"
x86_64-w64-mingw32-gcc -std=c99 -pedantic -Werror -I abi/include -x c - -x none "$folder/liblanewise.dll.a" -o "$work/user.exe" <<'END'
#include <lanewise/lanewise.h>
int main(void) {
    uint8_t a[] = {255, 255};
    int8_t b[] = {127, 127};
    int32_t sum = 0;
    const lw_tensor x = lw_matrix(LW_UINT8, a, 1, 2), w = lw_matrix(LW_INT8, b, 2, 1), y = lw_matrix(LW_INT32, &sum, 1, 1);
    const lw_gemm_command command = lw_make_gemm(&x, &w, NULL, &y);
    return lw_execute(NULL, &command, sizeof command, NULL) != LW_OK || sum != 64770;
}
END
wine "$work/user.exe"

echo "The command reads and writes the same bytes as on Linux"
configure_tests native
build build/native lanewise_cli
native=$PWD/build/native/bin/lanewise lanewise=(wine "$folder/bin/lanewise.exe")
cd "$work" || exit
# A .npy file of three bytes that a text stream would change: CR, LF and Ctrl-Z.
printf "\x93NUMPY\x01\x00\x76\x00%-117s\n\r\n\x1a" "{'descr': '|u1', 'fortran_order': False, 'shape': (3,), }" >größe.npy
"$native" convert größe.npy wanted.npy --dtype int16
echo old >模型.npy
"${lanewise[@]}" convert größe.npy 模型.npy --dtype int16
cmp 模型.npy wanted.npy
"${lanewise[@]}" convert - - --dtype int16 < <(cat größe.npy) | cmp - <(printf '\r\0\n\0\x1a\0')
ln größe.npy twin.npy
message=$("${lanewise[@]}" convert größe.npy twin.npy --dtype int16 2>&1) && fail "an input was overwritten"
[[ $message = *"it is also an input"* ]] || fail "the refusal is: $message"
mkdir linux windows
program=$OLDPWD/tests/abi/formats/streaming.lwp
"$native" export "$program" linux/model.c --cpu cortex-m55
"${lanewise[@]}" export "$program" 'windows\model.c' --cpu cortex-m55
diff -r linux windows
! compgen -G '*.lanewise-*' || fail "a temporary file was left"
