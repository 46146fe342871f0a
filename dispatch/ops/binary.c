/* BINARY: quantized addition and multiplication. */
#include "dispatch/ops/ops.h"
#include "dispatch/rows/fuse.h"
#include "dispatch/rows/sweep.h"
#include "kernels/shared/fma.h"
#include "kernels/shared/rounding.h"

#include <lanewise/describe.h>

static const lw_binary_kernel *const kernels[] = {LW_BINARY_KERNELS(LW_ROW)};

/* The largest ratio that still leaves every step finite. */
#define MAX_RATIO 0x1p100F

static bool take_ratios(lw_binary_stage *stage) {
    const lw_byte_format *a = &stage->in[0], *b = &stage->in[1], *out = &stage->out;
    float *ratios = stage->ratios;
    const bool adds = stage->kind == LW_ADD_FLOAT;
    ratios[0] = (adds ? a->scale : a->scale * b->scale) / out->scale;
    ratios[1] = adds ? b->scale / out->scale : 1;
    if (!(ratios[0] <= MAX_RATIO && ratios[1] <= MAX_RATIO))
        return false;
    stage->constant = (float)out->zero_point;
    if (adds)
        stage->constant -= lw_fma(ratios[0], (float)a->zero_point, ratios[1] * (float)b->zero_point);
    return true;
}

static bool take_multipliers(lw_binary_stage *stage) {
    const double a = stage->in[0].scale, b = stage->in[1].scale, out = stage->out.scale;
    const double common = 2 * (a > b ? a : b);
    const double reals[3] = {a / common, b / common,
                             stage->kind == LW_ADD_FIXED ? common / (out * (1 << LW_ADD_HEADROOM))
                                                         : a * b / out};
    for (unsigned i = 0; i < 3; i++)
        if (lw_multiplier(reals[i], stage->multipliers[i], NULL) != LW_OK)
            return false;
    return true;
}

static bool suits_vectors(float ratio) {
    return ratio >= 0x1p-100F && ratio <= 0x1p14F;
}

lw_status lw_prepare_binary(const lw_call *call, uint32_t function, const lw_view *a, const lw_view *b,
                            const lw_view *output, const lw_requant_params *params, const char *prefix,
                            lw_binary *binary) {
    const lw_report *report = &call->report;
    lw_binary_stage *stage = &binary->stage;
    LW_TRY(lw_check_byte_tensor(a, report));
    LW_TRY(lw_check_byte_tensor(b, report));
    LW_TRY(lw_check_byte_tensor(output, report));
    *stage = (lw_binary_stage){.in = {lw_byte_format_of(a), lw_byte_format_of(b)},
                               .out = lw_byte_format_of(output)};
    LW_TRY(lw_check_requant(params, prefix, output, &stage->bounds, report));
    stage->kind = (lw_binary_kind)((params->requant ? LW_ADD_FIXED : LW_ADD_FLOAT) + function);
    LW_PICK(binary->kernel, kernels, call->tiers);
    if (!lw_format_is_known(a) || !lw_format_is_known(b) || !lw_format_is_known(output))
        return LW_OK;
    if (!(params->requant ? take_multipliers(stage) : take_ratios(stage)))
        return LW_REFUSE(report, "%s.quant.scale is %g, too small beside %g of %s and %g of %s", output->name,
                         (double)stage->out.scale, (double)stage->in[0].scale, a->name,
                         (double)stage->in[1].scale, b->name);
    if (!params->requant && !(suits_vectors(stage->ratios[0]) && suits_vectors(stage->ratios[1])))
        binary->kernel = &lw_binary_scalar;
    return LW_OK;
}

static lw_status check_broadcast(const lw_view *input, const lw_view *output, const lw_report *report) {
    if (input->rank > output->rank)
        return LW_REFUSE(report, "%s.rank is %u, but output has rank %u", input->name, (unsigned)input->rank,
                         (unsigned)output->rank);
    for (unsigned axis = 0, other = output->rank - input->rank; axis < input->rank; axis++, other++) {
        if (input->sizes[axis] != 1 && input->sizes[axis] != output->sizes[other])
            return LW_REFUSE(report, "%s.sizes[%u] is %lld, but must be 1 or output.sizes[%u], %lld",
                             input->name, axis, (long long)input->sizes[axis], other,
                             (long long)output->sizes[other]);
        const unsigned tag = input->tags[axis], wanted = output->tags[other];
        if (tag && wanted && tag != wanted)
            return LW_REFUSE(report, "%s.axis_semantics[%u] is %c, but that of output is %c", input->name,
                             axis, LW_TAG_LETTERS[tag], LW_TAG_LETTERS[wanted]);
    }
    return LW_OK;
}

static void run_block(const lw_block *block, const void *binary, const lw_block_place *place) {
    (void)place;
    lw_run_binary(binary, block);
}

lw_status lw_op_binary(lw_call *call) {
    static const char *const names[] = {"add", "multiply", "add_fixed", "multiply_fixed"};
    const lw_report *report = &call->report;
    struct {
        lw_requant_params params;
        uint32_t function, reserved;
    } given;
    lw_view a, b, output;
    lw_read_params(call, offsetof(lw_binary_command, params), &given, sizeof given);
    if (given.function > LW_BINARY_MULTIPLY)
        return LW_REFUSE(report, "function is %u, but must be 0 (add) or 1 (multiply)",
                         (unsigned)given.function);
    if (given.reserved)
        return LW_REFUSE(report, "reserved is not zero");
    LW_TRY(lw_open_tensor(call, offsetof(lw_binary_command, a), "a", LW_VIEW_INPUT, &a));
    LW_TRY(lw_open_tensor(call, offsetof(lw_binary_command, b), "b", LW_VIEW_INPUT, &b));
    LW_TRY(lw_open_tensor(call, offsetof(lw_binary_command, output), "output", LW_VIEW_OUTPUT, &output));
    LW_TRY(check_broadcast(&a, &output, report));
    LW_TRY(check_broadcast(&b, &output, report));

    lw_binary binary;
    lw_sweep sweep = {.call = call,
                      .views = {&output, &a, &b},
                      .view_count = 3,
                      .repeats = true,
                      .picoseconds = given.params.requant ? 500 : 100,
                      .run = run_block,
                      .detail = &binary};
    LW_TRY(lw_bind_operands(call, sweep.views, 3, true));
    LW_TRY(lw_prepare_binary(call, given.function, &a, &b, &output, &given.params, "params.", &binary));
    lw_name_kernel(call, names[binary.stage.kind], binary.kernel->tier);
    LW_TRY(lw_plan_sweep(&sweep));
    lw_run_sweep(&sweep);
    return LW_OK;
}
