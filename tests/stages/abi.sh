# shellcheck shell=bash
# The functions, structs, constants and flags that the released manual shows, against tests/abi/interface.
source tools/scripts/abi.sh
prepare_abi_tools
with_baseline check abi/include || fail "keep these, or give the upgrade step in CHANGELOG.md; see docs/contributing/testing.md"

# The check must notice headers that were changed on purpose.
changed=build/abi/changed
rm -rf "$changed" && mkdir -p "$changed" && cp -r abi/include "$changed"
sed -i 's/uint32_t writable;/uint16_t writable, spare;/; s/uint32_t fit;/int32_t fit;/
    s/LW_FIT_LETTERBOX = 1/LW_FIT_LETTERBOX = 3/; s/lw_preproc_inverse_map/lw_renamed/' "$changed"/include/lanewise/*.h
! with_baseline check "$changed/include" 2>"$changed/report" || fail "the promises hold for changed headers"
for name in lw_region.writable lw_preproc_command.fit LW_FIT_LETTERBOX lw_preproc_inverse_map; do
    grep -q "No longer true.* $name" "$changed/report" || fail "a change of $name went unnoticed"
done
echo "$(grep -vc '^release ' tests/abi/interface/promises.txt) promises hold, or have an upgrade step"
