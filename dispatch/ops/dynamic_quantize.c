/* DYNAMIC_QUANTIZE: finds the range of a tensor or of each row, and quantizes to it. */
#include "abi/tensor/checks.h"
#include "abi/tensor/overlap.h"
#include "dispatch/convert/pair.h"
#include "dispatch/convert/stage.h"
#include "dispatch/ops/ops.h"
#include "dispatch/rows/sweep.h"
#include "kernels/shared/rounding.h"

#include <stdatomic.h>

static const lw_extremes_kernel *const kernels[] = {LW_EXTREMES_KERNELS(LW_ROW)};

/* Rows are quantized in groups of about this many elements, so that one row's divisions overlap the next
 * one's search while all stay in the first-level cache. */
enum { GROUP_ELEMENTS = 2048 };

typedef struct quantizer {
    lw_sweep sweep;
    const lw_extremes_kernel *extremes;
    lw_convert_fn quantize;
    uint8_t dtype;
    uint8_t *scales, *zero_points;
    /* Per tensor: the bits of the magnitudes of the least and the greatest value, which order as integers. */
    atomic_uint *reach;
} quantizer;

/* The scale stays finite and positive whatever the values, so that the next command takes it. */
static void write_pair(const quantizer *job, size_t index, lw_extremes range) {
    const int32_t low = job->dtype == LW_INT8 ? INT8_MIN : 0;
    const float reach = range.most > -range.least ? range.most : -range.least;
    float scale = job->zero_points ? (range.most - range.least) / 255 : reach / 127;
    scale = scale == 0 ? 1 : scale > 0x1p122F ? 0x1p122F : scale;
    memcpy(job->scales + 4 * index, &scale, 4);
    if (job->zero_points) {
        const int32_t zero_point = lw_clamp(lw_round_even(-range.least / scale), 0, 255) + low;
        memcpy(job->zero_points + 4 * index, &zero_point, 4);
    }
}

/* Rows [first, first + count) of a block, by the pairs from `index` on, or all by that one. */
static void quantize_rows(const quantizer *job, const lw_block *block, size_t first, size_t count,
                          size_t index) {
    const lw_rows rows = {lw_block_in(block, 0, first),
                          lw_block_out(block, first),
                          block->in[0].stride,
                          block->out_stride,
                          count,
                          block->columns};
    const lw_cast cast = {.scales = job->scales + 4 * index,
                          .zero_points = job->zero_points ? job->zero_points + 4 * index : NULL,
                          .param_stride = job->reach ? 0 : 4,
                          .divide = true,
                          .round_mode = LW_ROUND_TO_EVEN,
                          .source_dtype = LW_FP32,
                          .target_dtype = job->dtype};
    job->quantize(&rows, &cast);
}

static void run_per_row(const lw_block *block, const void *plan, const lw_block_place *place) {
    const quantizer *job = plan;
    const size_t group = GROUP_ELEMENTS / block->columns + 1;
    for (size_t first = 0; first < block->rows; first += group) {
        const size_t count = lw_min_size(group, block->rows - first);
        for (size_t row = first; row < first + count; row++)
            write_pair(job, place->first_row + row,
                       job->extremes->run(lw_block_in(block, 0, row), block->columns));
        quantize_rows(job, block, first, count, place->first_row + first);
    }
}

static void raise_to(atomic_uint *reach, float value) {
    const unsigned bits = (unsigned)lw_load_i32(&value) & INT32_MAX;
    unsigned seen = atomic_load_explicit(reach, memory_order_relaxed);
    while (seen < bits && !atomic_compare_exchange_weak(reach, &seen, bits)) {
    }
}

static void run_search(const lw_block *block, const void *plan, const lw_block_place *place) {
    const quantizer *job = plan;
    (void)place;
    for (size_t row = 0; row < block->rows; row++) {
        const lw_extremes found = job->extremes->run(lw_block_in(block, 0, row), block->columns);
        raise_to(&job->reach[0], found.least);
        raise_to(&job->reach[1], found.most);
    }
}

static void run_per_tensor(const lw_block *block, const void *job, const lw_block_place *place) {
    (void)place;
    quantize_rows(job, block, 0, block->rows, 0);
}

static lw_status check_tensors(const lw_call *call, const lw_view *input, const lw_view *output) {
    const lw_report *report = &call->report;
    const lw_view_quant *quant = &output->quant;
    LW_TRY(lw_check_dtype(input, LW_FP32, LW_FP32, report));
    LW_TRY(lw_check_8_bit(output, report));
    if (quant->scheme != LW_QUANT_PER_ROW && (quant->scheme != LW_QUANT_PER_TENSOR || quant->count != 1))
        return LW_REFUSE(
            report,
            "output.quant.scheme is %u with param_count %u, but must be 128 (per row), or 1 (per "
            "tensor) with param_count 1",
            (unsigned)quant->scheme, (unsigned)quant->count);
    if (quant->inverse)
        return LW_REFUSE(report, "output.flags has INVERSE_SCALE, but this command writes plain scales");
    return lw_check_pair(call, input, output, LW_ROUND_DEFAULT, "");
}

/* The arrays are outputs here, and what they hold is not read. */
static lw_status bind(lw_call *call, void *memory) {
    const lw_report *report = &call->report;
    quantizer *job = memory;
    lw_view *output = &job->sweep.views[0], *input = output + 1;
    lw_view_quant *quant = &output->quant;
    const uint64_t bytes = 4 * (uint64_t)quant->count;
    LW_TRY(lw_bind_data(call, input));
    LW_TRY(lw_bind_data(call, output));
    if (bytes == 0)
        return LW_OK;
    LW_TRY(lw_translate(&call->bus, quant->scale_addr, bytes, true, "output", "quant.scale_addr",
                        &job->scales, report));
    if (quant->zero_point_addr || output->dtype == LW_UINT8) {
        LW_TRY(lw_translate(&call->bus, quant->zero_point_addr, bytes, true, "output",
                            "quant.zero_point_addr", &job->zero_points, report));
        if (lw_ranges_meet(job->scales, bytes, job->zero_points, bytes))
            return LW_REFUSE(report, "output.quant.scale_addr overlaps output.quant.zero_point_addr");
    }
    quant->scales = job->scales;
    quant->zero_points = job->zero_points;
    LW_TRY(lw_check_apart(output, input, false, report));
    LW_TRY(lw_check_apart(output, output, false, report));
    LW_TRY(lw_check_apart(input, output, false, report));
    return lw_take_sweep_scratch(call, &job->sweep);
}

static void quantize_tensor(const lw_call *call, quantizer *job) {
    atomic_uint reach[2] = {0, 0};
    lw_sweep_kind *kind = &job->sweep.kind;
    job->reach = reach;
    kind->run = run_search;
    kind->reads_only = true;
    lw_run_sweep(call, job);
    const unsigned below = atomic_load(&reach[0]), above = atomic_load(&reach[1]);
    write_pair(job, 0, (lw_extremes){-lw_load_f32(&below), lw_load_f32(&above)});
    kind->run = run_per_tensor;
    kind->reads_only = false;
    lw_run_sweep(call, job);
    job->reach = NULL;
}

static lw_status plan(const lw_call *call, void *memory) {
    quantizer *job = memory;
    lw_view *output = &job->sweep.views[0], *input = output + 1;
    LW_TRY(lw_open_tensor(call, LW_MEMBER(dynamic_quantize, input), LW_VIEW_INPUT, input));
    LW_TRY(lw_open_tensor(call, LW_MEMBER(dynamic_quantize, output), LW_VIEW_OUTPUT, output));
    LW_TRY(check_tensors(call, input, output));
    job->quantize = lw_find_kernel(call->tiers, LW_FROM_FLOAT(output->dtype)).run;
    job->dtype = (uint8_t)output->dtype;
    job->scales = job->zero_points = NULL;
    job->reach = NULL;
    LW_PICK(job->extremes, kernels, call->tiers);
    lw_name_kernel(call, "dynamic_quantize", job->extremes->tier);
    job->sweep.kind = (lw_sweep_kind){run_per_row, 2, .picoseconds = 100,
                                      .whole_rows = output->quant.count != 1, .row_axis = input->rank - 1};
    return lw_plan_sweep(call, &job->sweep);
}

static void run(const lw_call *call, void *memory) {
    quantizer *job = memory;
    const lw_view *output = &job->sweep.views[0];
    if (output->elements == 0)
        for (size_t row = 0; row < output->quant.count; row++)
            write_pair(job, row, (lw_extremes){0, 0});
    else if (job->sweep.kind.whole_rows)
        lw_run_sweep(call, job);
    else
        quantize_tensor(call, job);
}

const lw_op lw_op_dynamic_quantize = {sizeof(quantizer), plan, bind, .run = run};
