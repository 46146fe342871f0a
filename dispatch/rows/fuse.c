#include "dispatch/rows/fuse.h"

#include "abi/tensor/checks.h"
#include "abi/tensor/overlap.h"
#include "dispatch/convert/box.h"
#include "kernels/shared/fma.h"

#include <lanewise/describe.h>

static const lw_binary_kernel *const binary_kernels[] = {LW_BINARY_KERNELS(LW_ROW)};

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

bool lw_find_binary_multipliers(lw_binary_stage *stage) {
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
    LW_PICK(binary->kernel, binary_kernels, call->tiers);
    if (!lw_format_is_known(a) || !lw_format_is_known(b) || !lw_format_is_known(output))
        return LW_OK;
    if (!(params->requant ? lw_find_binary_multipliers(stage) : take_ratios(stage)))
        return LW_REFUSE(report, "%s.quant.scale is %g, too small beside %g of %s and %g of %s", output->name,
                         (double)stage->out.scale, (double)stage->in[0].scale, a->name,
                         (double)stage->in[1].scale, b->name);
    if (!params->requant && !(suits_vectors(stage->ratios[0]) && suits_vectors(stage->ratios[1])))
        binary->kernel = &lw_binary_scalar;
    return LW_OK;
}

static const lw_lookup_kernel *const lookup_kernels[] = {LW_LOOKUP_KERNELS(LW_ROW)};

const lw_lookup_kernel *lw_find_lookup(lw_tiers tiers) {
    const lw_lookup_kernel *kernel;
    LW_PICK(kernel, lookup_kernels, tiers);
    return kernel;
}

lw_status lw_plan_lookup(const lw_call *call, const lw_view *table, const lw_view *output,
                         lw_lookup *lookup) {
    const lw_report *report = &call->report;
    if (output->type->bytes != 1)
        return LW_REFUSE(report, "%s.dtype is %s, but with a table must be int8 or uint8", output->name,
                         output->type->name);
    LW_TRY(lw_check_same_dtype(table, output, report));
    if (table->rank != 1 || table->elements != LW_TABLE_BYTES)
        return LW_REFUSE(report, "%s.sizes give %lld elements on %u axes, but must be [256]", table->name,
                         (long long)table->elements, (unsigned)table->rank);
    lookup->kernel = lw_find_lookup(call->tiers);
    return LW_OK;
}

lw_status lw_bind_lookup(const lw_call *call, lw_view *table, const lw_view *output, lw_lookup *lookup) {
    LW_TRY(lw_bind_data(call, table));
    LW_TRY(lw_check_apart(output, table, false, &call->report));
    lookup->table = table->data;
    if (table->kind != LW_STRIDED || table->strides[0] != 1) {
        lw_read_vector(call->tiers, table, 0, LW_TABLE_BYTES, lookup->copy);
        lookup->table = lookup->copy;
    }
    return LW_OK;
}
