# shellcheck shell=bash
# The functions, structs, constants and command line against the baseline in tests/interface.
source tools/scripts/abi.sh
prepare_abi_tools
describe_interface abi/include build/abi
keeps_promises build/abi || fail "only a new major version may change these; see docs/versions.md"
keeps_binary_interface build/abi ||
    fail "if a struct only grew as docs/versions.md allows, run tools/record-interface.sh"
cmp -s {build/abi,"$abi_baseline"}/promises.txt || echo "There are new names: tools/record-interface.sh records them."

# Both checks must notice headers that were changed on purpose.
changed=build/abi/changed
rm -rf "$changed" && mkdir -p "$changed" && cp -r abi/include "$changed"
sed -i 's/uint32_t writable;/uint16_t writable, spare;/; s/float beta;/uint32_t beta;/
    s/LW_FIT_LETTERBOX = 1/LW_FIT_LETTERBOX = 3/; s/LW_MAX_SYMBOLS 64/LW_MAX_SYMBOLS 63/' "$changed"/include/lanewise/*.h
describe_interface "$changed/include" "$changed"
! keeps_binary_interface "$changed" >"$changed/report" || fail "abidiff missed a changed struct"
grep -q lw_region "$changed/report" || fail "abidiff did not name the changed struct"
! keeps_promises "$changed" >"$changed/report" || fail "the promises hold for changed headers"
for name in lw_region.writable lw_softmax_command.beta LW_FIT_LETTERBOX LW_MAX_SYMBOLS; do
    grep -q "$name" "$changed/report" || fail "a change of $name went unnoticed"
done
echo "$(wc -l <"$abi_baseline/promises.txt") promises hold, and abidiff finds no change"
