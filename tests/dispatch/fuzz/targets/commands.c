/* Command blocks, confined by regions: a recipe, which may be damaged, cut short or read from raw bytes. What
 * runs must give the same bytes on another tier, with other threads and scratch, and with packed weights. */
#include "tests/dispatch/fuzz/recipe.h"

enum { SCALAR_WORK = 1 << 16 };

/* One entry of a parameter becomes a small number, such as the next choice, or an extreme one. */
static void spoil_parameter(recipe *made, source *input) {
    const lw_operation *operation = lw_find_operation(made->header.op_type);
    const lw_field *field = &operation->fields[take_below(input, operation->field_count)];
    uint8_t *entry =
        (uint8_t *)&made->header + field->offset + (size_t)take_below(input, field->count) * field->stride;
    const uint32_t value = take_below(input, 2) ? take_below(input, 20) : (uint32_t)take_extreme(input);
    if (field->type != LW_FIELD_TENSOR)
        memcpy(entry, &value, field->type == LW_FIELD_UINT8 ? 1 : sizeof value);
}

/* Inference survives any block. For one that ran, it gives each output's sizes, except that a broadcast 1 may
 * stand for any. */
static void check_inference(const recipe *made, bool ran) {
    const uint8_t *block = copy_of(&made->header, made->bytes);
    const lw_operation *operation = lw_find_operation(made->header.op_type);
    int64_t sizes[LW_MAX_RANK] = {0};
    (void)SUCCEEDS(lw_infer_sizes(block, made->bytes, 0, sizes, &error), sizes, sizeof sizes);
    for (uint32_t i = 0, output = 0; ran && i < operation->field_count; i++) {
        const lw_field *field = &operation->fields[i];
        if (!(field->flags & LW_FIELD_WRITTEN) || field->offset + sizeof(lw_tensor) > made->bytes ||
            ((field->flags & LW_FIELD_LISTED) && !made->header.num_outputs))
            continue;
        const lw_tensor *tensor = (const lw_tensor *)((const uint8_t *)&made->header + field->offset);
        const lw_status status = lw_infer_sizes(block, made->bytes, output++, sizes, &error);
        for (uint32_t axis = 0; tensor->dtype != LW_ABSENT && axis < tensor->logical.rank; axis++)
            REQUIRE(status == LW_OK &&
                    (sizes[axis] == tensor->logical.sizes[axis] || sizes[axis] == LW_ANY_SIZE ||
                     (sizes[axis] == 1 && operation->op_type == LW_OP_BINARY)));
    }
}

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
    } else if (kind == 11) {
        spoil_parameter(made, input);
    }
}

void fuzz_one(source *input) {
    recipe *made = take_recipe(input);
    lw_context first = take_context(made), second = take_context(made);
    spoil(made, input);
    lw_info info, other;
    const size_t bytes = region_bytes(made);
    const uint8_t *wanted = try_command(made, first, &info);
    check_inference(made, wanted != NULL);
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
