/* Expands operations.def into the public table, and applies its shape rules. */
#include "abi/commands/table.h"

#include "abi/base/checked.h"
#include "abi/commands/shapes.h"
#include "abi/tensor/view.h"

#include <lanewise/lanewise.h>

#define COUNT_OF(array) (sizeof(array) / sizeof *(array))

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are types and members
#define MEMBER(op, member) (((const lw_##op##_command *)NULL)->member)
#define TYPE_OF(value)                                                                                       \
    _Generic(value,                                                                                          \
        lw_tensor: LW_FIELD_TENSOR,                                                                          \
        uint32_t: LW_FIELD_UINT32,                                                                           \
        int32_t: LW_FIELD_INT32,                                                                             \
        float: LW_FIELD_FLOAT,                                                                               \
        uint8_t: LW_FIELD_UINT8)
#define ENTRIES(op, name, first, count, stride, flags, choices)                                              \
    {name, choices, offsetof(lw_##op##_command, first), count, stride, TYPE_OF(MEMBER(op, first)), flags}

/* A field's type is its member's. */
#define NAMED(op, name, member, flags, choices)                                                              \
    ENTRIES(op, name, member, 1, sizeof MEMBER(op, member), flags, choices)
#define FIELD(op, member, flags) NAMED(op, #member, member, flags, NULL)
#define ARRAY(op, member, flags)                                                                             \
    ENTRIES(op, #member, member[0], COUNT_OF(MEMBER(op, member)), sizeof MEMBER(op, member[0]), flags, NULL)

/* Tensors */
#define INPUT(op, member) FIELD(op, member, LW_FIELD_READ)
#define OPTIONAL(op, member) FIELD(op, member, LW_FIELD_READ | LW_FIELD_OPTIONAL)
#define WEIGHTS(op, member) FIELD(op, member, LW_FIELD_READ | LW_FIELD_WEIGHTS)
#define PACKED_ALONG(op, member) FIELD(op, member, LW_FIELD_READ | LW_FIELD_OPTIONAL | LW_FIELD_PACKED_ALONG)
#define OUTPUT(op, member) FIELD(op, member, LW_FIELD_WRITTEN)
#define OPTIONAL_OUTPUT(op, member) FIELD(op, member, LW_FIELD_WRITTEN | LW_FIELD_OPTIONAL)
#define UPDATED(op, member) FIELD(op, member, LW_FIELD_READ | LW_FIELD_WRITTEN)
#define OPTIONAL_UPDATED(op, member) FIELD(op, member, LW_FIELD_READ | LW_FIELD_WRITTEN | LW_FIELD_OPTIONAL)
#define LIST(op, member, flags)                                                                              \
    ENTRIES(op, #member, member.tensors[0], LW_MAX_LIST, sizeof(lw_tensor), (flags) | LW_FIELD_LISTED, NULL)

/* Parameters */
#define NUMBER(op, member) FIELD(op, member, 0)
#define POSITIVE(op, member) FIELD(op, member, LW_FIELD_ZERO_MEANS_ONE)
#define CHOICE(op, member, choices) NAMED(op, #member, member, 0, choices)
#define PER_PAIR(op, member, choices)                                                                        \
    ENTRIES(op, #member, params[0].member, LW_MAX_LIST, sizeof MEMBER(op, params[0]), LW_FIELD_LISTED,       \
            choices)

/* Runs of fields that several blocks have. `path` leads to the members, and `prefix` starts their names. */
#define ROUND_MODES "default,toward zero,to even,up,down,half away from zero=128"
#define CLAMP(op, prefix, path)                                                                              \
    NAMED(op, prefix "activation", path activation, 0, "none,clamp"),                                        \
        NAMED(op, prefix "min", path min, 0, NULL), NAMED(op, prefix "max", path max, 0, NULL)
#define REQUANT(op, prefix, path)                                                                            \
    NAMED(op, prefix "requant", path requant, 0, "float,double rounding,single rounding"),                   \
        CLAMP(op, prefix, path)
#define LAYER(op)                                                                                            \
    INPUT(op, input), WEIGHTS(op, weights), OPTIONAL(op, bias), OPTIONAL(op, multipliers),                   \
        OUTPUT(op, output), REQUANT(op, "", )
#define SLIDING(op)                                                                                          \
    ARRAY(op, stride, LW_FIELD_SPATIAL | LW_FIELD_ZERO_MEANS_ONE),                                           \
        ARRAY(op, dilation, LW_FIELD_SPATIAL | LW_FIELD_ZERO_MEANS_ONE),                                     \
        ARRAY(op, pad_before, LW_FIELD_SPATIAL), ARRAY(op, pad_after, LW_FIELD_SPATIAL)
#define FUSED(op, member, flags) NAMED(op, #member, fusion.member, flags, NULL)
#define FUSION(op)                                                                                           \
    FUSED(op, residual, LW_FIELD_READ | LW_FIELD_OPTIONAL),                                                  \
        FUSED(op, table, LW_FIELD_READ | LW_FIELD_OPTIONAL), FUSED(op, result_scale, 0),                     \
        FUSED(op, result_zero_point, 0), FUSED(op, sum_scale, 0), FUSED(op, sum_zero_point, 0),              \
        REQUANT(op, "sum_", fusion.sum_params.), FUSED(op, residual_first, 0), FUSED(op, function, 0)
// NOLINTEND(bugprone-macro-parentheses)

typedef struct row {
    lw_operation operation;
    lw_shape_rule *shape_rule;
} row;

#define OPERATION(number, name, run, block, inputs, outputs, shape_rule, ...)                                \
    {{name, (const lw_field[]){__VA_ARGS__}, sizeof((lw_field[]){__VA_ARGS__}) / sizeof(lw_field), number,   \
      inputs, outputs, LW_LEAST_BYTES(inputs, outputs), sizeof(block)},                                      \
     shape_rule},
static const row rows[] = {
#include "abi/commands/operations.def"
};

const lw_operation *lw_operation_at(size_t index) {
    return index < COUNT_OF(rows) ? &rows[index].operation : NULL;
}

const lw_operation *lw_find_operation(uint32_t op_type) {
    for (size_t i = 0; i < COUNT_OF(rows); i++)
        if (rows[i].operation.op_type == op_type)
            return &rows[i].operation;
    return NULL;
}

uint32_t lw_list_slots(const lw_operation *operation, const lw_header *header, lw_slot slots[LW_MAX_SLOTS]) {
    uint32_t count = 0;
    for (const lw_field *field = operation->fields; field < operation->fields + operation->field_count;
         field++) {
        const uint32_t listed = field->flags & LW_FIELD_READ ? header->num_inputs : header->num_outputs;
        for (uint32_t i = 0; field->type == LW_FIELD_TENSOR && i < field->count; i++)
            slots[count++] = (lw_slot){field, field->offset + i * field->stride, field->flags,
                                       (field->flags & LW_FIELD_LISTED) && i >= listed};
    }
    return count;
}

lw_role lw_role_of(const lw_slot *slot) {
    const lw_field *field = slot->field;
    lw_role role;
    lw_format(role.text, sizeof role.text, field->count > 1 ? "%s[%u]" : "%s", field->name,
              (unsigned)((slot->offset - field->offset) / field->stride));
    return role;
}

void lw_apply_shape_rule(const lw_operation *operation, const lw_any_block *block, uint32_t output_offset,
                         int64_t sizes[LW_MAX_RANK]) {
    for (unsigned axis = 0; axis < LW_MAX_RANK; axis++)
        sizes[axis] = LW_ANY_SIZE;
    ((const row *)operation)->shape_rule(block, (const lw_tensor *)(block->bytes + output_offset), sizes);
}

/* Makes a copied descriptor what a shape rule expects of it. The rest is for lw_query to check. */
static lw_status admit(lw_tensor *tensor, const lw_slot *slot, const lw_report *report) {
    const lw_strided_view *shape = &tensor->logical;
    const bool is_read = slot->flags & LW_FIELD_READ;
    if (slot->is_idle || (is_read && tensor->dtype == LW_ABSENT)) {
        memset(tensor, 0, sizeof *tensor);
        return LW_OK;
    }
    if (shape->rank > LW_MAX_RANK)
        return LW_REFUSE(report, "%s.rank is %u, but the most is 8", lw_role_of(slot).text,
                         (unsigned)shape->rank);
    int64_t elements = 1;
    for (unsigned axis = 0; is_read && axis < shape->rank; axis++) {
        if (shape->sizes[axis] < 0 || shape->sizes[axis] > LW_MAX_ELEMENTS)
            return LW_REFUSE(report, "%s.sizes[%u] is %lld, but must be from 0 to 2^48",
                             lw_role_of(slot).text, axis, (long long)shape->sizes[axis]);
        elements = lw_product(elements, shape->sizes[axis]);
    }
    if (elements > LW_MAX_ELEMENTS)
        return LW_FAIL(report, LW_UNSUPPORTED, "%s has more than the limit of 2^48 elements",
                       lw_role_of(slot).text);
    return LW_OK;
}

lw_status lw_infer_sizes(const void *command, size_t command_bytes, uint32_t output,
                         int64_t sizes[LW_MAX_RANK], lw_error *error) {
    lw_report report = {error, "infer_sizes"};
    lw_any_block block;
    if (!command || !sizes)
        return LW_REFUSE(&report, "%s is NULL", command ? "sizes" : "the command");
    if (command_bytes < sizeof block.header)
        return LW_REFUSE(&report, "command_bytes is %zu, but the header alone takes 24", command_bytes);
    memcpy(&block.header, command, sizeof block.header);
    const lw_operation *operation = lw_find_operation(block.header.op_type);
    if (!operation || block.header.abi_version != LW_ABI_VERSION)
        return LW_FAIL(&report, LW_UNSUPPORTED,
                       "header.op_type is %u and abi_version %u, which this release does not know",
                       block.header.op_type, block.header.abi_version);
    report.subject = operation->name;
    if (command_bytes < operation->least_bytes)
        return LW_REFUSE(&report, "command_bytes is %zu, but the outputs end at %u", command_bytes,
                         (unsigned)operation->least_bytes);
    const size_t given = command_bytes < operation->bytes ? command_bytes : operation->bytes;
    memcpy(block.bytes, command, given);
    memset(block.bytes + given, 0, operation->bytes - given);

    lw_slot slots[LW_MAX_SLOTS];
    uint32_t outputs = 0, output_offset = 0;
    for (uint32_t i = 0, count = lw_list_slots(operation, &block.header, slots); i < count; i++) {
        LW_TRY(admit((lw_tensor *)(block.bytes + slots[i].offset), &slots[i], &report));
        if ((slots[i].flags & LW_FIELD_WRITTEN) && !slots[i].is_idle && outputs++ == output)
            output_offset = slots[i].offset;
    }
    if (output >= outputs)
        return LW_REFUSE(&report, "output is %u, but the command writes %u tensors", (unsigned)output,
                         (unsigned)outputs);
    lw_apply_shape_rule(operation, &block, output_offset, sizes);
    return LW_OK;
}
