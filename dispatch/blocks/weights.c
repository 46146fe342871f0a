/* The checks of block-quantized weights. */
#include "dispatch/blocks/weights.h"

#include "abi/base/checked.h"
#include "abi/formats/packed.h"
#include "abi/tensor/checks.h"

enum { MOST_ROWS = 1 << 30, MOST_K = 1 << 23 };

static const lw_block_kernel *const kernels[] = {LW_BLOCK_KERNELS(LW_ROW)};

static bool is_gguf(const lw_block_weights *weights) {
    return weights->format->k != 0;
}

static lw_status take_format(const lw_call *call, size_t offset, lw_block_weights *weights) {
    const lw_report *report = &call->report;
    struct {
        uint32_t format, length;
    } given;
    lw_read_params(call, offset, &given, sizeof given);
    const lw_block_format *format = weights->format = lw_find_block_format(given.format);
    if (!format)
        return LW_REFUSE(report, "format is %u, which is no LW_BLOCKS_ value", (unsigned)given.format);
    const unsigned k = format->k ? format->k : given.length;
    if (format->k && given.length && given.length != k)
        return LW_REFUSE(report, "block_length is %u, but the blocks of %s have %u values",
                         (unsigned)given.length, format->name, k);
    if (k < LW_UNIT_K || k > LW_MAX_GROUP || (k & (k - 1)))
        return LW_REFUSE(report, "block_length is %u, but for %s must be 16, 32, 64, 128 or 256", k,
                         format->name);
    weights->block_bytes = format->k ? format->bytes : k * format->bits / 8;
    weights->layout = (lw_group_layout){.bits = format->bits,
                                        .has_table = format->has_table,
                                        .k = (uint16_t)k,
                                        .sub_block_k = (uint16_t)(format->k ? format->sub_block_k : k)};
    return LW_OK;
}

static void complete_layout(lw_block_weights *weights, unsigned float_bytes, lw_group_offset offset) {
    const lw_block_format *format = weights->format;
    lw_group_layout *layout = &weights->layout;
    layout->float_bytes = (uint8_t)(is_gguf(weights) ? 2 : float_bytes);
    layout->offset = (uint8_t)(!is_gguf(weights) ? offset : format->has_minimum ? LW_MINIMUM : LW_NO_OFFSET);
    layout->zero = layout->offset ? 0 : format->zero;
    lw_lay_out_group(layout);
}

static lw_status check_matrix(const lw_view *view, const lw_report *report) {
    LW_TRY(lw_check_rank(view, 2, report));
    return view->kind == LW_OPAQUE ? LW_OK : lw_check_strided(view, report);
}

static lw_status check_data(lw_block_weights *weights, const lw_report *report) {
    const lw_view *data = weights->data;
    if (data->dtype != LW_UINT8)
        return LW_REFUSE(report, "weights.dtype is %s, but the bytes of blocks must be uint8",
                         data->type->name);
    LW_TRY(check_matrix(data, report));
    weights->n = data->sizes[0];
    weights->groups = data->sizes[1] / (int64_t)weights->block_bytes;
    if (data->sizes[1] % (int64_t)weights->block_bytes)
        return LW_REFUSE(report, "weights.sizes[1] is %lld, but a row of %s is whole blocks of %zu bytes",
                         (long long)data->sizes[1], weights->format->name, weights->block_bytes);
    if (weights->n > MOST_ROWS || weights->groups > MOST_K / weights->layout.k)
        return LW_FAIL(report, LW_UNSUPPORTED,
                       "weights.sizes are [%lld, %lld], past the limit of 2^30 rows of 2^23 values",
                       (long long)weights->n, (long long)data->sizes[1]);
    if (data->kind == LW_STRIDED && data->elements && data->strides[1] != 1)
        return LW_FAIL(report, LW_UNSUPPORTED,
                       "weights.strides_bytes[1] is %lld, but a row's bytes must lie side by side",
                       (long long)data->strides[1]);
    return LW_OK;
}

static lw_status check_parameters(const lw_block_weights *weights, const lw_view *view, int64_t columns,
                                  const lw_report *report) {
    LW_TRY(check_matrix(view, report));
    if (view->sizes[0] != weights->n || view->sizes[1] != columns)
        return LW_REFUSE(report, "%s.sizes are [%lld, %lld], but %lld rows of %lld blocks need [%lld, %lld]",
                         view->name, (long long)view->sizes[0], (long long)view->sizes[1],
                         (long long)weights->n, (long long)weights->groups, (long long)weights->n,
                         (long long)columns);
    return LW_OK;
}

static lw_status open_plain(const lw_call *call, size_t offset, lw_block_weights *weights) {
    const lw_report *report = &call->report;
    lw_view *scales = &weights->scales, *zeros = &weights->zero_points;
    const unsigned options = LW_VIEW_OPTIONAL | LW_VIEW_IGNORE_QUANT;
    LW_TRY(lw_open_tensor(call, offset + sizeof(lw_tensor), "scales", options, scales));
    LW_TRY(lw_open_tensor(call, offset + 2 * sizeof(lw_tensor), "zero_points", options, zeros));
    if (is_gguf(weights)) {
        const lw_view *stray = scales->dtype ? scales : zeros;
        if (stray->dtype)
            return LW_REFUSE(report, "%s.dtype is %s, but with %s the tensor must be absent", stray->name,
                             stray->type->name, weights->format->name);
        complete_layout(weights, 2, LW_NO_OFFSET);
        return LW_OK;
    }
    if (scales->dtype != LW_FP32 && scales->dtype != LW_FP16)
        return LW_REFUSE(report, "scales.dtype is %s, but %s needs scales of fp32 or fp16",
                         scales->dtype ? scales->type->name : "0 (absent)", weights->format->name);
    LW_TRY(check_parameters(weights, scales, weights->groups, report));
    if (zeros->dtype == LW_UINT8)
        LW_TRY(
            check_parameters(weights, zeros, lw_ceil_div(weights->groups * weights->layout.bits, 8), report));
    else if (zeros->dtype == scales->dtype)
        LW_TRY(check_parameters(weights, zeros, weights->groups, report));
    else if (zeros->dtype != LW_ABSENT)
        return LW_REFUSE(report, "zero_points.dtype is %s, but must be uint8 or that of the scales, %s",
                         zeros->type->name, scales->type->name);
    complete_layout(weights, scales->type->bytes,
                    !zeros->dtype              ? LW_NO_OFFSET
                    : zeros->dtype == LW_UINT8 ? LW_ZERO_POINT
                                               : LW_FLOAT_ZERO_POINT);
    return LW_OK;
}

static lw_status open_packed(lw_block_weights *weights, const lw_report *report) {
    lw_view *data = weights->data;
    lw_packed_layout stored;
    LW_TRY(lw_open_packed(&stored, data->data, (uint64_t)data->high, report));
    const lw_packed_header *header = &stored.header;
    const lw_block_format *format = lw_find_block_format(header->block_format);
    if (format != weights->format)
        return LW_REFUSE(report, "format is %s, but the weights were packed as %s", weights->format->name,
                         format ? format->name : lw_find_dtype(header->dtype)->name);
    if (header->block_length != weights->layout.k)
        return LW_REFUSE(report, "block_length is %u, but the weights were packed with %u", weights->layout.k,
                         header->block_length);
    if (header->n != weights->n || header->k != weights->groups * weights->layout.k)
        return LW_REFUSE(report, "weights.sizes give %lld rows of %lld values, but %u of %u were packed",
                         (long long)weights->n, (long long)weights->groups * weights->layout.k,
                         (unsigned)header->n, (unsigned)header->k);
    complete_layout(weights, header->float_bytes, header->offset);
    if ((header->float_bytes != 2 && header->float_bytes != 4) || header->offset > LW_FLOAT_ZERO_POINT ||
        (!is_gguf(weights) && header->offset == LW_MINIMUM) || header->record_bytes != weights->layout.bytes)
        return LW_REFUSE(report, "weights.storage holds packed weights whose header is damaged");
    data->high = (int64_t)header->bytes;
    weights->panels = data->data + stored.panels_offset;
    return LW_OK;
}

lw_status lw_open_block_weights(const lw_call *call, size_t offset, size_t format_offset, lw_view *data,
                                lw_block_weights *weights) {
    const lw_report *report = &call->report;
    weights->data = data;
    weights->panels = NULL;
    LW_PICK(weights->kernel, kernels, call->tiers);
    LW_TRY(take_format(call, format_offset, weights));
    LW_TRY(lw_open_tensor(call, offset, "weights", LW_VIEW_MAY_BE_PACKED | LW_VIEW_IGNORE_QUANT, data));
    LW_TRY(check_data(weights, report));
    if (data->kind == LW_OPAQUE) {
        weights->scales = weights->zero_points = (lw_view){.dtype = LW_ABSENT};
        /* Until the header is read, take the layout that needs the most room. */
        complete_layout(weights, 4, LW_FLOAT_ZERO_POINT);
        LW_TRY(lw_bind_if_packed(call, data));
        return data->data ? open_packed(weights, report) : LW_OK;
    }
    return open_plain(call, offset, weights);
}

lw_status lw_bind_block_weights(const lw_call *call, lw_view *data, lw_block_weights *weights) {
    weights->data = data;
    if (weights->panels)
        return LW_OK;
    LW_TRY(lw_bind_data(call, data));
    LW_TRY(lw_bind_data(call, &weights->scales));
    return lw_bind_data(call, &weights->zero_points);
}

lw_status lw_check_block_k(const lw_block_weights *weights, const lw_view *rows, const lw_report *report) {
    const unsigned axis = rows->rank - 1, length = weights->layout.k;
    const int64_t k = rows->sizes[axis], most = weights->groups * length;
    if (k == most || (!is_gguf(weights) && k < most && k > most - length))
        return LW_OK;
    return LW_REFUSE(report, "%s.sizes[%u] is %lld, but a row of the weights has %lld blocks of %u values",
                     rows->name, axis, (long long)k, (long long)weights->groups, length);
}
