#include "dispatch/layer/floats/epilogue.h"

#include "abi/commands/clamp.h"
#include "dispatch/call/scratch.h"
#include "dispatch/convert/stage.h"
#include "dispatch/rows/fuse.h"
#include "dispatch/rows/operands.h"

static const lw_float_layer_kernel *const kernels[] = {LW_FLOAT_LAYER_KERNELS(LW_ROW)};

const lw_float_layer_kernel *lw_find_layer_kernel(lw_tiers tiers) {
    const lw_float_layer_kernel *kernel;
    LW_PICK(kernel, kernels, tiers);
    return kernel;
}

void lw_cast_float_rows(lw_tiers tiers, uint32_t from, uint32_t to, const lw_rows *rows) {
    static const float one = 1;
    const lw_cast cast = {.scales = (const uint8_t *)&one,
                          .round_mode = LW_ROUND_TO_EVEN,
                          .source_dtype = (uint8_t)from,
                          .target_dtype = (uint8_t)to};
    if (from == to)
        lw_copy_runs(tiers, rows->target, rows->target_stride, rows->source, rows->source_stride, rows->rows,
                     rows->count * (from == LW_FP32 ? 4 : 2));
    else
        lw_find_kernel(tiers, to == LW_FP32 ? LW_TO_FLOAT(from) : LW_FROM_FLOAT(to)).run(rows, &cast);
}

lw_status lw_open_epilogue(lw_epilogue *epilogue, const lw_layer *layer, size_t residual_offset,
                           uint32_t function) {
    const lw_call *call = layer->call;
    const lw_report *report = &call->report;
    lw_clamp_bounds bounds;
    LW_TRY(lw_check_layer_float(&layer->output.view, report));
    if (layer->bias.dtype != LW_ABSENT)
        LW_TRY(lw_check_layer_float(&layer->bias, report));
    LW_TRY(lw_check_layer_width(layer));
    LW_TRY(lw_check_clamp(layer->params.activation, layer->params.min, layer->params.max, "",
                          layer->output.view.type, &bounds, report));
    if (function > LW_FUNCTION_GELU_TANH)
        return LW_REFUSE(report, "function is %u, but a layer takes only 0 (none) to %d", (unsigned)function,
                         LW_FUNCTION_GELU_TANH);
    *epilogue = (lw_epilogue){.kernel = lw_find_layer_kernel(call->tiers),
                              .residual = layer->output,
                              .residual_offset = residual_offset,
                              .min = bounds.min,
                              .max = bounds.max,
                              .sum_min = -__builtin_inff(),
                              .sum_max = __builtin_inff(),
                              .function = function,
                              .functions = lw_pick_float_kernel(call->tiers)};
    lw_view *residual = &epilogue->residual.view;
    LW_TRY(lw_open_tensor(call, residual_offset, "residual", LW_VIEW_OPTIONAL, residual));
    if (residual->dtype == LW_ABSENT) {
        epilogue->residual.direct = epilogue->residual.flat =
            true; /* An absent residual must rule out no fast path. */
        return LW_OK;
    }
    LW_TRY(lw_check_layer_float(residual, report));
    return lw_check_residual(layer, &epilogue->residual);
}

static bool is_plain(const lw_operand *operand) {
    return !operand->view.elements || (operand->direct && operand->view.dtype == LW_FP32);
}

static bool has_plain_bias(const lw_layer *layer) {
    return !layer->bias.elements || (layer->bias.dtype == LW_FP32 && lw_entries_are_dense(&layer->bias));
}

/* The scratch holds three arrays of `elements` floats. */
enum { STORED, WIDENED, BIAS, ARRAYS };

size_t lw_epilogue_bytes(const lw_layer *layer, const lw_epilogue *epilogue, size_t elements) {
    const bool plain = layer->output.direct && is_plain(&epilogue->residual) && has_plain_bias(layer);
    return plain ? 0 : ARRAYS * elements * 4;
}

static const uint8_t *read_bias(const lw_layer *layer, const lw_area *area, uint8_t *stored,
                                uint8_t *widened) {
    const lw_view *bias = &layer->bias;
    if (has_plain_bias(layer))
        return bias->elements ? bias->data + 4 * area->channel : NULL;
    lw_read_vector(layer->call->tiers, bias, area->channel, area->channels, stored);
    lw_cast_float_rows(layer->call->tiers, bias->dtype, LW_FP32,
                       &(lw_rows){stored, widened, .rows = 1, .count = area->channels});
    return widened;
}

static void read_residual(const lw_layer *layer, const lw_operand *residual, const lw_area *area,
                          uint8_t *stored, uint8_t *widened, lw_float_epilogue_job *job) {
    if (residual->direct) {
        job->residual = lw_area_start(residual, area);
        job->residual_stride = residual->stride[LW_X];
    } else {
        job->residual = stored;
        job->residual_stride = (ptrdiff_t)(area->channels * residual->view.type->bytes);
        lw_convert_area(layer, residual, area, stored, 0, (size_t)job->residual_stride);
    }
    if (residual->view.dtype == LW_FP32)
        return;
    const lw_rows rows = {job->residual, widened,       job->residual_stride, (ptrdiff_t)(4 * area->channels),
                          area->pixels,  area->channels};
    lw_cast_float_rows(layer->call->tiers, residual->view.dtype, LW_FP32, &rows);
    job->residual = widened;
    job->residual_stride = rows.target_stride;
}

/* Takes finished floats to an output that is narrower, or that kernels cannot address. */
static void store(const lw_layer *layer, const lw_area *area, const uint8_t *floats, ptrdiff_t stride,
                  uint8_t *stored) {
    const lw_operand *output = &layer->output;
    if (output->view.dtype != LW_FP32) {
        const lw_rows rows = {floats,
                              output->direct ? lw_area_start(output, area) : stored,
                              stride,
                              output->direct ? lw_step_stride(output, LW_X, area->x_step, area->pixels)
                                             : (ptrdiff_t)(2 * area->channels),
                              area->pixels,
                              area->channels};
        lw_cast_float_rows(layer->call->tiers, LW_FP32, output->view.dtype, &rows);
        floats = stored;
        stride = rows.target_stride;
    }
    if (!output->direct)
        lw_store_area(layer, area, floats, 0, stride);
}

void lw_run_epilogue(const lw_layer *layer, const lw_epilogue *epilogue, const lw_area *area, uint8_t *sums,
                     ptrdiff_t stride, uint8_t *scratch, size_t elements) {
    const bool adds = epilogue->residual.view.elements, plain_output = is_plain(&layer->output);
    const bool changes = adds || layer->bias.elements || layer->params.activation;
    const size_t step = elements / area->channels, array = 4 * elements;
    uint8_t *stored = scratch + STORED * array;
    lw_float_epilogue_job job = {.bias = read_bias(layer, area, stored, scratch + BIAS * array),
                                 .sums_stride = stride,
                                 .columns = area->channels,
                                 .min = epilogue->min,
                                 .max = epilogue->max,
                                 .sum_min = epilogue->sum_min,
                                 .sum_max = epilogue->sum_max};
    lw_area piece = *area;
    for (size_t done = 0; done < area->pixels; done += step) {
        piece.x = area->x + (int64_t)done * area->x_step;
        job.rows = piece.pixels = lw_min_size(step, area->pixels - done);
        job.sums = job.out = sums + (ptrdiff_t)done * stride;
        job.out_stride = stride;
        if (plain_output) {
            job.out = lw_area_start(&layer->output, &piece);
            job.out_stride = lw_step_stride(&layer->output, LW_X, piece.x_step, piece.pixels);
        }
        if (adds)
            read_residual(layer, &epilogue->residual, &piece, stored, scratch + WIDENED * array, &job);
        if (changes || job.out != job.sums)
            epilogue->kernel->finish(&job);
        if (epilogue->function) {
            const lw_block block = lw_block_in_place(job.out, job.out_stride, NULL, 0, job.rows, job.columns);
            epilogue->functions->activate(&block, epilogue->function);
        }
        if (!plain_output)
            store(layer, &piece, job.out, job.out_stride, stored);
    }
}
