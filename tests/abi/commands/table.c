/* The table of operations agrees with itself and with lw_query, and its shape rules give the right sizes. */
#include "abi/commands/table.h"
#include "tests/support/expect.h"

#include <stdio.h>
#include <string.h>

static const char *fault_in_fields(const lw_operation *operation) {
    uint32_t end = sizeof(lw_header);
    bool has_weights = false;
    for (uint32_t i = 0; i < operation->field_count; i++) {
        const lw_field *field = &operation->fields[i];
        const uint32_t bytes = field->type == LW_FIELD_TENSOR  ? sizeof(lw_tensor)
                               : field->type == LW_FIELD_UINT8 ? 1
                                                               : 4;
        const uint32_t last = field->offset + (field->count - 1U) * field->stride;
        if (field->offset < end || last + bytes > operation->bytes)
            return "a field is out of order, or outside the block";
        end = (field->stride == bytes ? last : field->offset) + bytes;
        if ((field->type == LW_FIELD_TENSOR) != !!(field->flags & (LW_FIELD_READ | LW_FIELD_WRITTEN)))
            return "exactly the tensors must be read or written";
        has_weights |= field->flags & LW_FIELD_WEIGHTS;
        if ((field->flags & LW_FIELD_PACKED_ALONG) && !has_weights)
            return "the weights must come before what is packed along with them";
        for (uint32_t before = 0; before < i; before++)
            if (strcmp(operation->fields[before].name, field->name) == 0)
                return "two fields have one name";
    }
    return NULL;
}

static const char *fault_in_header(const lw_operation *operation) {
    static lw_any_block block;
    block.header = (lw_header){.abi_version = LW_ABI_VERSION,
                               .op_type = (uint16_t)operation->op_type,
                               .num_inputs = operation->num_inputs,
                               .num_outputs = operation->num_outputs};
    lw_slot slots[LW_MAX_SLOTS];
    uint32_t counted = 0, flags = 0;
    for (uint32_t i = lw_list_slots(operation, &block.header, slots); i-- > 0;) {
        const bool is_counted = slots[i].offset < operation->least_bytes;
        if (!is_counted && !(slots[i].flags & LW_FIELD_OPTIONAL))
            return "a tensor past the outputs must be optional";
        counted += is_counted;
        flags |= slots[i].flags;
    }
    if (counted != operation->num_inputs + operation->num_outputs)
        return "the header's counts are not those of the tensors";
    lw_error error;
    if (lw_pack_weights(NULL, &block, operation->bytes, NULL, 0, &error) == LW_OK ||
        !strstr(error.message, "without weights") != !!(flags & LW_FIELD_WEIGHTS))
        return "exactly the operations with weights must pack";
    return NULL;
}

Test(table, rows_are_consistent) {
    size_t count = 0;
    for (const lw_operation *operation; (operation = lw_operation_at(count)); count++) {
        cr_assert(lw_find_operation(operation->op_type) == operation, "%s", operation->name);
        cr_assert(operation->bytes <= sizeof(lw_any_block) && operation->bytes % 8 == 0, "%s",
                  operation->name);
        const char *fault = fault_in_fields(operation);
        fault = fault ? fault : fault_in_header(operation);
        cr_expect(!fault, "%s: %s", operation->name, fault);
    }
    cr_expect(count >= 17 && !lw_find_operation(0) && !lw_find_operation(65536 + LW_OP_GEMM));
}

/* The inferred sizes as text, or the message. */
static const char *inferred(const void *command, size_t bytes, uint32_t output, uint32_t rank) {
    static lw_error error;
    int64_t sizes[LW_MAX_RANK];
    if (lw_infer_sizes(command, bytes, output, sizes, &error) == LW_OK)
        for (int axis = 0, at = 0; axis < (int)rank; axis++)
            at += snprintf(error.message + at, 24, "%s%lld", axis ? " " : "", (long long)sizes[axis]);
    return error.message;
}

#define SHAPED(...)                                                                                          \
    lw_dense(LW_INT8, NULL, sizeof((int64_t[]){__VA_ARGS__}) / sizeof(int64_t), (int64_t[]){__VA_ARGS__})
#define EXPECT_SIZES(command, output, rank, text)                                                            \
    cr_expect_str_eq(inferred(&(command), sizeof(command), output, rank), text)

Test(table, infers_sizes) {
    const lw_tensor image = SHAPED(2, 9, 11, 6), filters = SHAPED(5, 3, 2, 6), column = SHAPED(7, 1, 1, 1);
    lw_tensor output = {.logical.rank = 4};
    lw_transposed_conv_command layer = lw_make_transposed_conv(&image, &filters, NULL, &output);
    layer.conv.stride[0] = layer.conv.dilation[1] = 2;
    layer.conv.pad_after[1] = layer.output_padding[0] = 1;
    EXPECT_SIZES(layer, 0, 4, "2 20 12 5");
    layer.conv.header.op_type = LW_OP_CONV;
    EXPECT_SIZES(layer.conv, 0, 4, "2 4 10 5");
    lw_set_axes(&layer.conv.output, "NCHW");
    EXPECT_SIZES(layer.conv, 0, 4, "2 5 4 10");
    layer.conv.output.logical.rank = 3;
    EXPECT_SIZES(layer.conv, 0, 3, "-1 -1 -1");

    const lw_tensor rows = SHAPED(3, 6), matrix = SHAPED(6, 4), row = SHAPED(3);
    const lw_gemm_command gemm = lw_make_gemm(&rows, &matrix, NULL, &rows);
    EXPECT_SIZES(gemm, 0, 2, "3 4");
    const lw_binary_command binary = lw_make_binary(LW_BINARY_ADD, &column, &row, &output);
    EXPECT_SIZES(binary, 0, 4, "7 1 1 3");
    lw_pool_command pool = lw_make_pool(LW_POOL_MAX, &image, &output);
    pool.window[1] = 4;
    EXPECT_SIZES(pool, 0, 4, "2 1 8 6");
    const lw_preproc_command preproc = lw_make_preproc(&image, &output);
    EXPECT_SIZES(preproc, 0, 4, "2 -1 -1 -1");

    static lw_detessdequant_command pairs = {.header = {LW_ABI_VERSION, LW_OP_DETESSDEQUANT, 0, 2, 2, {0}}};
    pairs.inputs.tensors[0] = pairs.outputs.tensors[0] = image;
    pairs.inputs.tensors[1] = matrix;
    pairs.outputs.tensors[1] = rows;
    EXPECT_SIZES(pairs, 1, 2, "6 4");
    EXPECT_SIZES(pairs, 2, 2, "detessdequant: output is 2, but the command writes 2 tensors");
}

Test(table, inference_refuses_bad_blocks) {
    const lw_tensor rows = SHAPED(3, 6);
    lw_softmax_command command = lw_make_softmax(&rows, &rows);
    cr_expect_str_eq(inferred(NULL, 0, 0, 2), "infer_sizes: the command is NULL");
    cr_expect(strstr(inferred(&command, 23, 0, 2), "command_bytes is 23"));
    cr_expect(strstr(inferred(&command, 791, 0, 2), "the outputs end at 792"));
    command.output.logical.rank = 9;
    EXPECT_SIZES(command, 0, 2, "softmax: output.rank is 9, but the most is 8");
    command.input.logical.sizes[1] = -2;
    EXPECT_SIZES(command, 0, 2, "softmax: input.sizes[1] is -2, but must be from 0 to 2^48");
    command.input.logical.sizes[1] = 1LL << 47;
    EXPECT_SIZES(command, 0, 2, "softmax: input has more than the limit of 2^48 elements");
    command.header.op_type = 999;
    cr_expect(strstr(inferred(&command, sizeof command, 0, 2), "op_type is 999"));
}
