/* Command blocks, confined by regions: a recipe, which may be damaged, cut short or read from raw bytes. What
 * runs must give the same bytes on another tier, with other threads and scratch, and with packed weights. */
#include "tests/fuzz/recipe.h"

enum { SCALAR_WORK = 1 << 16 };

static void spoil(recipe *made, source *input) {
    const uint32_t kind = take_below(input, 16);
    if (kind < 3 && made->tensor_count) {
        damage(input, made->tensors[take_below(input, (uint32_t)made->tensor_count)], sizeof(lw_tensor));
    } else if (kind < 6) {
        damage(input, &made->header, made->bytes);
    } else if (kind == 6) {
        made->bytes = (made->bytes + sizeof made->list - take_below(input, 1024)) % (sizeof made->list + 1);
    } else if (kind == 7) {
        const size_t start = take_below(input, (uint32_t)made->bytes);
        take_bytes(input, (uint8_t *)&made->header + start, take_below(input, 48) % (made->bytes - start));
    } else if (kind == 8 && made->tensor_count) {
        lw_tensor *tensor = made->tensors[take_below(input, (uint32_t)made->tensor_count)];
        uint64_t *const addresses[] = {&tensor->storage.addr, &tensor->quant.scale_addr,
                                       &tensor->quant.zero_point_addr};
        const uint64_t address = made->regions[take_below(input, (uint32_t)made->region_count)].address;
        *addresses[take_below(input, 3)] = address + take_below(input, 8);
    } else if (kind == 9 && made->tensor_count) {
        static const char *const tags[] = {"NHWC", "NCHW", "NWC", "NDHWC", "CHWN", "HW"};
        lw_tensor *tensor = made->tensors[take_below(input, (uint32_t)made->tensor_count)];
        lw_set_axes(tensor, tags[take_below(input, LENGTH(tags))]);
    } else if (kind == 10) {
        made->regions[take_below(input, 8)].writable = 0;
    }
}

void fuzz_one(source *input) {
    recipe *made = take_recipe(input);
    lw_context first = take_context(made), second = take_context(made);
    spoil(made, input);
    lw_info info, other;
    const size_t bytes = region_bytes(made);
    const uint8_t *wanted = try_command(made, first, &info);
    const bool packs = has_weights(made) && take_below(input, 2) && pack_weights(made, second);
    if (!wanted)
        return;
    second.policy = LW_POLICY_SILENT;
    second.scratch_budget = 0;
    second.isa = !packs && info.work <= SCALAR_WORK ? "scalar" : second.isa;
    const uint8_t *found = try_command(made, second, &other);
    REQUIRE(found || strstr(error.message, "context.scratch"));
    REQUIRE(!found || (same_results(made, found, wanted, bytes) && other.work == info.work));
}

void make_seeds(void) {
    add_random_seeds(400, 200);
}
