# shellcheck shell=bash
# The public headers as C99 and C++, the symbols, no C++ runtime, and the library's size.
need g++:c++ binutils:nm
build_tests native
folder=build/native
strict=(-pedantic -Wall -Wextra -Werror -I abi/include)

for header in abi/include/lanewise/*.h; do
    cc -std=c99 "${strict[@]}" -fsyntax-only -x c "$header"
    c++ -std=c++11 "${strict[@]}" -fsyntax-only -x c++ "$header"
done
c++ -std=c++11 "${strict[@]}" -x c++ - -x none "$folder/liblanewise.a" -lsleef -o "$folder/from_cpp" <<'END'
#include <lanewise/lanewise.h>
int main() {
    const lw_context context = LW_CONTEXT_INIT;
    lw_machine machine;
    return lw_query_machine(&context, &machine, nullptr);
}
END
"$folder/from_cpp"

defined() {
    nm --defined-only --extern-only "$@" | awk 'NF == 3 { print $3 }' | sort -u
}

declared=$(cat abi/include/lanewise/*.h | tr '\n' ' ' | grep -oE 'LW_API [^;(#]*\(' | grep -oE 'lw_\w+\($' |
    tr -d '(' | sort -u)
exported=$(defined --dynamic "$folder/liblanewise.so")
diff <(echo "$declared") <(echo "$exported") || fail "the headers (<) and the exported symbols (>) differ"
! defined "$folder/liblanewise.a" | grep -v '^lw_' || fail "these symbols of the static library lack the lw_ prefix"

for file in "$folder/liblanewise.so" "$folder/bin/lanewise"; do
    needed=$(objdump -p "$file" | grep NEEDED)
    ! grep -E 'c\+\+|libgcc_s|libunwind' <<<"$needed" || fail "$file needs a C++ runtime"
done
undefined=$(nm --undefined-only "$folder/liblanewise.a")
! grep -E ' (_Z|__cxa_|__gxx_|_Unwind_)' <<<"$undefined" || fail "the static library needs these from a C++ runtime"

strip -o "$folder/stripped.so" "$folder/liblanewise.so"
bytes=$(wc -c <"$folder/stripped.so")
echo "$(wc -l <<<"$exported") symbols are exported, and the stripped library has $bytes bytes"
[ "$bytes" -lt 1048576 ] || fail "the library must stay under 1 MiB"
