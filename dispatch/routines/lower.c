#include "dispatch/routines/operand.h"

#define ROW(TIER, KIND, function) {LW_TIER_##TIER, LW_ROUTINE_##KIND},
#define FUNCTION(TIER, KIND, function)                                                                       \
    LW_SECOND_EXPANDED(, LW_IF_BUILT(TIER)(function, ) NULL, ), /* Or NULL. */

static const struct {
    uint8_t tier, kind;
} rows[] = {LW_ROUTINES(ROW)};

static size_t find_row(lw_routine_kind kind, lw_tiers tiers) {
    size_t row = 0;
    while (rows[row].kind != kind || !lw_has_tier(tiers, rows[row].tier))
        row++;
    return row;
}

void lw_choose_routine(lw_lowering *lowering, lw_routine_kind kind, lw_tier most) {
    static const uint8_t bytes[] = {sizeof(lw_dense_args), sizeof(lw_window_args), sizeof(lw_binary_args),
                                    sizeof(lw_map_args), sizeof(lw_copy_args)};
    lowering->kind = kind;
    lowering->tier = rows[find_row(kind, (lowering->tiers & ((2U << most) - 1)) | LW_FEATURES(SCALAR))].tier;
    lowering->args_bytes = bytes[lw_args_of(kind)];
}

lw_routine *lw_find_routine(const lw_lowering *lowered) {
    static lw_routine *const functions[] = {LW_ROUTINES(FUNCTION)};
    return functions[find_row(lowered->kind, 1U << lowered->tier)];
}

const char *lw_routine_kind_name(lw_routine_kind kind) {
    static const char *const names[] = {"dense",    "conv",    "depthwise", "max_pool", "average_pool", "add",
                                        "multiply", "softmax", "lookup",    "copy",     "copy_blocks"};
    return names[kind];
}

static bool lower_operation(lw_lowering *lowering, unsigned op_type) {
    switch (op_type) {
    case LW_OP_GEMM:
    case LW_OP_CONV:
        return lw_lower_layer(lowering, op_type == LW_OP_CONV);
    case LW_OP_POOL:
        return lw_lower_pool(lowering);
    case LW_OP_BINARY:
        return lw_lower_binary(lowering);
    case LW_OP_SOFTMAX:
        return lw_lower_softmax(lowering);
    case LW_OP_ACTIVATION:
        return lw_lower_lookup(lowering);
    case LW_OP_CONVERT:
        return lw_lower_copy(lowering);
    default:
        return false;
    }
}

bool lw_lower(lw_lowering *lowering) {
    lw_header header;
    memcpy(&header, lowering->command, sizeof header);
    memset(&lowering->args, 0, sizeof lowering->args);
    lowering->constant_bytes = lowering->scratch_bytes = lowering->second_bytes = 0;
    return lower_operation(lowering, header.op_type) &&
           (!lowering->constants || lowering->constant_bytes <= lowering->capacity);
}
