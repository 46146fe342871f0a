#include "dispatch/routines/operand.h"

#include "dispatch/layer/layer.h"
#include "dispatch/rows/elementwise.h"

/* The tiers that have routines are `scalar`, `dsp` and `helium`, in these slots. */
enum { TIER_SLOTS = 3 };
#define SLOT(tier) ((tier) == LW_TIER_SCALAR ? 0 : (tier) - LW_TIER_DSP + 1)

#define TIER_BIT(TIER, KIND, function) | 1U << SLOT(LW_TIER_##TIER)
#define FACTS(KIND, name, args, tiers) {sizeof(lw_##args##_args), 0 LW_ON_##tiers(TIER_BIT, KIND, name)},
static const struct {
    uint8_t args_bytes, slots;
} facts[] = {LW_ROUTINE_KINDS(FACTS)};
_Static_assert(sizeof(lw_routine_args) <= UINT8_MAX, "args_bytes holds each size");

void lw_choose_routine(lw_lowering *lowering, lw_routine_kind kind, lw_tier most) {
    lw_tier tier = most;
    while (tier != LW_TIER_SCALAR &&
           !(lw_has_tier(lowering->tiers, tier) && facts[kind].slots >> SLOT(tier) & 1))
        tier = tier == LW_TIER_HELIUM ? LW_TIER_DSP : LW_TIER_SCALAR;
    lowering->kind = kind;
    lowering->tier = tier;
    lowering->args_bytes = facts[kind].args_bytes;
}

/* A build links no routine for the commands that it refuses. */
#define IS_KEPT(kind)                                                                                        \
    ((kind) < LW_ROUTINE_WIDE_DENSE || ((kind) < LW_ROUTINE_WIDE_MAX_POOL && LW_HAS_INT16_LAYERS) ||         \
     ((kind) >= LW_ROUTINE_WIDE_MAX_POOL && LW_HAS_INTEGER_FUNCTIONS))
#define FUNCTION(TIER, KIND, function)                                                                       \
    LW_IF_BUILT(TIER)([LW_ROUTINE_##KIND][SLOT(LW_TIER_##TIER)] =                                            \
                          IS_KEPT(LW_ROUTINE_##KIND) ? (function) : NULL, )
#define FUNCTIONS(KIND, name, args, tiers) LW_ON_##tiers(FUNCTION, KIND, name)

lw_routine *lw_find_routine(const lw_lowering *lowered) {
    static lw_routine *const functions[][TIER_SLOTS] = {LW_ROUTINE_KINDS(FUNCTIONS)};
    return functions[lowered->kind][SLOT(lowered->tier)];
}

#define NAME(KIND, name, args, tiers) #name,

const char *lw_routine_kind_name(lw_routine_kind kind) {
    static const char *const names[] = {LW_ROUTINE_KINDS(NAME)};
    return names[kind];
}

static bool lower_operation(lw_lowering *lowering, unsigned op_type) {
    switch (op_type) {
    case LW_OP_GEMM:
    case LW_OP_CONV:
        return lw_lower_layer(lowering, op_type == LW_OP_CONV);
    case LW_OP_TRANSPOSED_CONV:
        return LW_HAS_TRANSPOSED_CONV && lw_lower_transposed(lowering);
    case LW_OP_REDUCE:
        return LW_HAS_INTEGER_FUNCTIONS && lw_lower_reduce(lowering);
    case LW_OP_SVDF:
        return LW_HAS_INTEGER_FUNCTIONS && lw_lower_svdf(lowering);
    case LW_OP_LSTM:
        return LW_HAS_INTEGER_FUNCTIONS && lw_lower_lstm(lowering);
    case LW_OP_POOL:
        return lw_lower_pool(lowering);
    case LW_OP_BINARY:
        return lw_lower_binary(lowering) || (LW_HAS_INTEGER_FUNCTIONS && lw_lower_arithmetic(lowering));
    case LW_OP_SOFTMAX:
        return lw_lower_softmax(lowering);
    case LW_OP_ACTIVATION:
        return lw_lower_lookup(lowering) || (LW_HAS_INTEGER_FUNCTIONS && lw_lower_function(lowering));
    case LW_OP_CONVERT:
        return lw_lower_copy(lowering) || lw_lower_floats(lowering);
    default:
        return false;
    }
}

bool lw_lower(lw_lowering *lowering) {
    lw_header header;
    memcpy(&header, lowering->command, sizeof header);
    memset(&lowering->args, 0, sizeof lowering->args);
    lowering->constant_bytes = lowering->scratch_bytes = lowering->second_bytes = 0;
    return lower_operation(lowering, header.op_type) && IS_KEPT(lowering->kind) &&
           (!lowering->constants || lowering->constant_bytes <= lowering->capacity);
}
