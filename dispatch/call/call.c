#include "dispatch/call/call.h"

#include "abi/base/checked.h"

static const lw_range_kernel *const range_kernels[] = {LW_RANGE_KERNELS(LW_ROW)};

lw_range lw_range_of(lw_tiers tiers, const uint8_t *values, size_t count) {
    const lw_range_kernel *kernel;
    LW_PICK(kernel, range_kernels, tiers);
    return kernel->range(values, count);
}

enum { MAX_CONTEXT_BYTES = 4096 };

lw_status lw_read_context(const lw_context *given, lw_context *context, const lw_report *report) {
    /* A struct_size of 0 is the default, and stands for the three fields that every release has. */
    const size_t bytes = !given               ? 0
                         : given->struct_size ? given->struct_size
                                              : offsetof(lw_context, scratch_budget);
    if (bytes % sizeof(uint32_t) || bytes > MAX_CONTEXT_BYTES)
        return LW_REFUSE(report, "context.struct_size is %zu, but should be sizeof(lw_context)", bytes);
    if (lw_first_set_byte(given, sizeof *context, bytes) < bytes)
        return LW_FAIL(report, LW_UNSUPPORTED,
                       "context sets a field past byte %zu, which this release does not know",
                       sizeof *context);
    memset(context, 0, sizeof *context);
    if (given)
        memcpy(context, given, lw_min_size(bytes, sizeof *context));
    return LW_OK;
}

size_t lw_first_set_byte(const void *bytes, size_t from, size_t to) {
    for (uint64_t word; from + sizeof word <= to; from += sizeof word) {
        memcpy(&word, (const uint8_t *)bytes + from, sizeof word);
        if (word)
            break;
    }
    while (from < to && ((const uint8_t *)bytes)[from] == 0)
        from++;
    return lw_min_size(from, to);
}

void lw_read_params(const lw_call *call, size_t offset, void *params, size_t bytes) {
    const size_t present =
        offset < call->command_bytes ? lw_min_size(bytes, call->command_bytes - offset) : 0;
    if (present)
        memcpy(params, call->command + offset, present);
    if (present < bytes)
        memset((uint8_t *)params + present, 0, bytes - present);
}

/* For a descriptor that passes the end of the block. Not inlined, so that its copy takes no stack in the
 * usual case. */
static __attribute__((noinline)) lw_status open_cut_tensor(const lw_call *call, size_t offset,
                                                           const char *name, unsigned options,
                                                           lw_view *view) {
    lw_tensor whole;
    lw_read_params(call, offset, &whole, sizeof whole);
    return lw_view_open(view, &whole, name, options, &call->report);
}

lw_status lw_open_tensor(const lw_call *call, size_t offset, const char *name, unsigned options,
                         lw_view *view) {
    const lw_status status = offset + sizeof(lw_tensor) > call->command_bytes
                                 ? open_cut_tensor(call, offset, name, options, view)
                                 : lw_view_open(view, call->command + offset, name, options, &call->report);
#if PTRDIFF_MAX < INT64_MAX
    /* From here on, strides fit a ptrdiff_t, and the sizes of an output a size_t, in a query too. */
    if (status == LW_OK && view->high - view->low > PTRDIFF_MAX && view->kind != LW_OPAQUE)
        return LW_FAIL(&call->report, LW_UNSUPPORTED,
                       "%s spans %lld bytes, more than this target can address", name,
                       (long long)(view->high - view->low));
#endif
    return status;
}

lw_status lw_bind_quant(const lw_call *call, lw_view *view, bool with_scales, lw_quant_bounds *bounds) {
    const lw_view_quant *quant = &view->quant;
    if (quant->count)
        LW_TRY(lw_view_bind_quant(view, &call->bus, with_scales, &call->report));
    lw_quant_bounds found = {quant->scale, quant->scale, {quant->zero_point, quant->zero_point}};
    if (quant->scales) {
        /* Positive floats order as their bits do, and the finite ones end where infinity starts. */
        const lw_range bits = lw_range_of(call->tiers, quant->scales, quant->count);
        if (bits.least <= 0 || bits.most >= 0x7f800000)
            for (uint32_t i = 0; i < quant->count; i++)
                LW_TRY(lw_check_scale(view, lw_view_scale(view, i), i, &call->report));
        found.least_scale = lw_load_f32(&bits.least);
        found.most_scale = lw_load_f32(&bits.most);
    }
    if (quant->zero_points) {
        found.zero_points = lw_range_of(call->tiers, quant->zero_points, quant->count);
        if (found.zero_points.least < view->type->min || found.zero_points.most > view->type->max)
            for (uint32_t i = 0; i < quant->count; i++)
                LW_TRY(lw_check_zero_point(view, lw_view_zero_point(view, i), i, &call->report));
    }
    if (bounds)
        *bounds = found;
    return LW_OK;
}

lw_status lw_bind_if_packed(const lw_call *call, lw_view *weights) {
    if (weights->kind != LW_OPAQUE || !weights->storage.addr)
        return LW_OK;
    if (LW_HAS_PREPARED && lw_is_buffer(weights->storage.addr))
        return LW_REFUSE(&call->report,
                         "weights.storage.addr is an LW_BUFFER, but packed weights need their own address");
    return lw_bind_data(call, weights);
}

lw_status lw_bind_tensor(const lw_call *call, lw_view *view, lw_quant_bounds *bounds) {
    LW_TRY(lw_bind_data(call, view));
    return lw_bind_quant(call, view, true, bounds);
}

int64_t lw_work_of(const lw_view *output, int64_t terms) {
    return lw_product(output->elements, terms) + (output->padded ? output->high - output->low : 0);
}

lw_status lw_admit_work(const lw_call *call, int64_t work) {
    const uint64_t limit = call->context.work_limit;
    if (work > LW_MAX_ELEMENTS)
        return LW_FAIL(&call->report, LW_UNSUPPORTED, "the sizes ask for more work than the limit of 2^48");
    if (limit && (uint64_t)work > limit)
        return LW_FAIL(&call->report, LW_UNSUPPORTED, "the work is %lld, but context.work_limit is %llu",
                       (long long)work, (unsigned long long)limit);
    call->needs->work = work;
    return LW_OK;
}
