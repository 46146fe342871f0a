/* BLOCK_GEMM: an arithmetic for the float driver. */
#include "abi/tensor/overlap.h"
#include "dispatch/blocks/weights.h"
#include "dispatch/layer/floats/steps.h"
#include "dispatch/ops/ops.h"

#include <lanewise/blocks.h>

enum {
    ROW_BLOCK_BYTES = 640 << 10,
    MOST_ROWS = 256,
    FETCH_ROWS = 3,
    GROUPS_BYTES = (sizeof(lw_group[LW_BLOCK_COLUMNS]) + 63) / 64 * 64,
    BUFFER_BYTES = 48 << 10,    /* For plain weights, which are packed a few records at a time. */
    MOST_RECORD_BYTES = 17 << 8 /* With 256 values of 8 bits. */
};

typedef struct block_layer {
    lw_float_layer floats;
    lw_block_weights weights;
} block_layer;

static void quantize(const lw_layer *layer, const lw_float_rows *rows) {
    const lw_block_weights *weights = &((const block_layer *)layer)->weights;
    weights->kernel->quantize(&weights->layout,
                              &(lw_block_rows){rows->data, rows->stride, rows->count, (size_t)layer->k},
                              rows->prepared);
}

static void multiply_plain(const lw_block_weights *weights, const lw_product_job *product,
                           lw_block_job *job) {
    const lw_block_kernel *kernel = weights->kernel;
    lw_group *unpacked = (lw_group *)(product->work + kernel->work_bytes);
    uint8_t *buffer = (uint8_t *)unpacked + GROUPS_BYTES;
    const size_t panels = kernel->tile_columns / LW_BLOCK_COLUMNS;
    const size_t most_groups =
        (product->work_bytes - kernel->work_bytes - GROUPS_BYTES) / (panels * weights->layout.bytes);
    job->panels = buffer;
    job->panel_stride = most_groups * weights->layout.bytes;
    for (size_t column = 0; column < product->columns; column += kernel->tile_columns) {
        job->columns = lw_min_size(kernel->tile_columns, product->columns - column);
        job->sums = product->sums + sizeof(float) * column;
        for (job->first_group = 0; job->first_group < job->row_groups; job->first_group += job->groups) {
            job->groups = lw_min_size(most_groups, job->row_groups - job->first_group);
            for (size_t panel = 0; panel * LW_BLOCK_COLUMNS < job->columns; panel++)
                lw_pack_records(weights, product->first_column + column + panel * LW_BLOCK_COLUMNS,
                                job->first_group, job->groups, unpacked, buffer + panel * job->panel_stride);
            kernel->multiply(job);
        }
    }
}

static void multiply(const lw_product_job *product) {
    const lw_block_weights *weights = &((const block_layer *)product->layer)->weights;
    lw_block_job job = {.layout = &weights->layout,
                        .rows = product->rows->prepared,
                        .row_count = product->rows->count,
                        .row_groups = (size_t)weights->groups,
                        .groups = (size_t)weights->groups,
                        .panel_stride = (size_t)weights->groups * weights->layout.bytes,
                        .columns = product->columns,
                        .sums = product->sums,
                        .stride = product->sums_stride,
                        .work = product->work};
    if (!weights->panels) {
        multiply_plain(weights, product, &job);
        return;
    }
    job.panels = weights->panels + product->first_column / LW_BLOCK_COLUMNS * job.panel_stride;
    weights->kernel->multiply(&job);
}

static lw_arithmetic arithmetic_of(const lw_block_weights *weights) {
    const lw_block_kernel *kernel = weights->kernel;
    const size_t least_buffer = (size_t)kernel->tile_columns / LW_BLOCK_COLUMNS * MOST_RECORD_BYTES;
    return (lw_arithmetic){.name = kernel->name,
                           .tile_rows = LW_BLOCK_ROWS,
                           .tile_columns = kernel->tile_columns,
                           .macs_per_ns = kernel->macs_per_ns,
                           .fetch_rows = FETCH_ROWS,
                           .most_rows = MOST_ROWS,
                           .block_bytes = ROW_BLOCK_BYTES,
                           .row_bytes = (size_t)weights->groups * kernel->row_bytes(&weights->layout),
                           .work_bytes = kernel->work_bytes + GROUPS_BYTES + BUFFER_BYTES,
                           .least_work_bytes = kernel->work_bytes + GROUPS_BYTES + least_buffer,
                           .weights_flags = weights->data->elements && weights->data->kind != LW_OPAQUE
                                                ? LW_INFO_WEIGHTS_PLAIN
                                                : 0,
                           .prepare = quantize,
                           .multiply = multiply};
}

static lw_status open_weights(const lw_call *call, block_layer *job) {
    return lw_open_block_weights(call, offsetof(lw_block_gemm_command, weights),
                                 offsetof(lw_block_gemm_command, format), &job->floats.layer.weights.view,
                                 &job->weights);
}

static lw_status plan(const lw_call *call, void *memory) {
    block_layer *job = memory;
    lw_layer *layer = &job->floats.layer;
    struct {
        uint32_t activation;
        float min, max;
        uint32_t function;
    } given;
    lw_start_layer(layer, call);
    lw_read_params(call, offsetof(lw_block_gemm_command, activation), &given, sizeof given);
    layer->params = (lw_layer_params){LW_REQUANT_FLOAT, given.activation, given.min, given.max};
    LW_TRY(open_weights(call, job));
    LW_TRY(lw_open_tensor(call, LW_MEMBER(block_gemm, input), LW_VIEW_INPUT, &layer->input.view));
    LW_TRY(lw_open_tensor(call, LW_MEMBER(block_gemm, bias), LW_VIEW_OPTIONAL, &layer->bias));
    LW_TRY(lw_open_tensor(call, LW_MEMBER(block_gemm, output), LW_VIEW_OUTPUT, &layer->output.view));
    LW_TRY(lw_state_product(layer, job->weights.n));
    LW_TRY(lw_check_block_k(&job->weights, &layer->input.view, &call->report));
    LW_TRY(lw_open_epilogue(&job->floats.epilogue, layer, offsetof(lw_block_gemm_command, residual),
                            given.function));
    job->floats.arithmetic = arithmetic_of(&job->weights);
    return lw_plan_arithmetic(&job->floats);
}

static lw_status bind(lw_call *call, void *memory) {
    block_layer *job = memory;
    lw_layer *layer = &job->floats.layer;
    const lw_view *const parameters[] = {&job->weights.scales, &job->weights.zero_points};
    LW_TRY(lw_bind_block_weights(call, &layer->weights.view, &job->weights));
    LW_TRY(lw_bind_float_layer(call, job));
    for (size_t i = 0; i < LW_COUNT_OF(parameters); i++) {
        LW_TRY(lw_check_apart(&layer->output.view, parameters[i], false, &call->report));
        LW_TRY(lw_check_scratch_apart(call, parameters[i]));
    }
    return LW_OK;
}

static void describe(const lw_call *call, void *memory, lw_info *info) {
    (void)call;
    const lw_block_weights *weights = &((const block_layer *)memory)->weights;
    info->packed_bytes = lw_packed_blocks_size(weights);
    lw_format(info->kernel, sizeof info->kernel, "%s", weights->kernel->name);
}

static lw_status pack(const lw_call *call, void *memory) {
    LW_TRY(open_weights(call, memory));
    return lw_pack_blocks(call, &((block_layer *)memory)->weights);
}

const lw_op lw_op_block_gemm = {sizeof(block_layer), plan, bind, lw_run_float_layer, describe, .pack = pack};
