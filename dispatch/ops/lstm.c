/* LSTM: the checks and the plan. */
#include "dispatch/ops/recurrent/lstm.h"
#include "abi/base/checked.h"
#include "dispatch/call/scratch.h"
#include "dispatch/call/tasks.h"
#include "dispatch/ops/ops.h"

#include <lanewise/recurrent.h>

enum { MOST_DEPTH = 1 << 14, MOST_STEPS = LW_FIRMWARE ? 2 : 12, WIDE_ROWS = 3, NS_PER_STEP = 200 };

static const lw_int16_layer_kernel *const kernels[] = {LW_INT16_LAYER_KERNELS(LW_ROW)};

static lw_status check_tensors(const lw_view *views, const lw_report *report) {
    const lw_view *input = &views[LW_LSTM_INPUT], *hidden = &views[LW_LSTM_HIDDEN];
    const int64_t batch = input->sizes[0], depth = input->sizes[2], h = hidden->sizes[1];
    const uint32_t dtypes[][2] = {
        {LW_INT8, LW_INT16},          {LW_INT8, LW_INT8},           {LW_INT8, LW_INT8},  {LW_INT32, LW_INT64},
        {input->dtype, input->dtype}, {input->dtype, input->dtype}, {LW_INT16, LW_INT16}};
    if (depth < 1 || depth > MOST_DEPTH || h < 1 || h > MOST_DEPTH)
        return LW_FAIL(report, LW_UNSUPPORTED,
                       "input.sizes[2] is %lld and hidden.sizes[1] is %lld, but each must be from 1 to %d",
                       (long long)depth, (long long)h, MOST_DEPTH);
    const int64_t sizes[][3] = {{batch, input->sizes[1], depth}, {4 * h, depth}, {4 * h, h}, {4 * h},
                                {batch, input->sizes[1], h},     {batch, h},     {batch, h}};
    for (size_t i = 0; i < LW_LSTM_TENSORS; i++) {
        LW_TRY(lw_check_dtype(&views[i], dtypes[i][0], dtypes[i][1], report));
        LW_TRY(lw_require_sizes(&views[i], sizes[i], report));
    }
    return LW_OK;
}

/* A task's scratch starts with the hidden state. */
static void lay_out_task(lw_lstm *job) {
    const size_t h = job->depths[1], inputs = job->steps * lw_centred_stride(job->depths[0]);
    size_t used = lw_align(2 * h, LW_SCRATCH_ALIGN);
    job->at.sums = lw_reserve(&used, 4 * job->row_step * (job->steps > WIDE_ROWS ? job->steps : WIDE_ROWS));
    job->at.gates = lw_reserve(&used, 2 * job->row_step * job->steps);
    job->at.stored = lw_reserve(&used, 2 * job->depths[0]);
    job->at.centred = lw_reserve(&used, inputs > 2 * h ? inputs : lw_centred_stride(h));
    job->at.cell = lw_reserve(&used, 2 * h);
    job->at.spare = lw_reserve(&used, 2 * job->row_step);
    job->task_bytes = used;
}

static lw_status plan_scratch(const lw_call *call, lw_lstm *job, int64_t work) {
    const int64_t *sizes = job->views[LW_LSTM_INPUT].sizes;
    const int64_t ns = work / job->kernel->macs_per_ns + lw_product(sizes[0] * sizes[1], NS_PER_STEP);
    job->constants_bytes = lw_lstm_constants_bytes(job);
    job->steps = (size_t)lw_min(sizes[1], MOST_STEPS);
    job->tasks = (size_t)lw_min((int64_t)lw_task_count(call, ns), sizes[0]);
    for (;;) {
        lay_out_task(job);
        const int64_t bytes = (int64_t)job->constants_bytes + (int64_t)job->tasks * (int64_t)job->task_bytes;
        call->needs->scratch_bytes = (size_t)bytes;
        if (bytes <= PTRDIFF_MAX && lw_within_budget(call, 1, (size_t)bytes))
            break;
        if (job->steps == 1 && job->tasks == 1)
            return LW_FAIL(&call->report, LW_NO_MEMORY,
                           "context.scratch_budget is %zu, but the weights and one step take %zu bytes",
                           call->context.scratch_budget, lw_scratch_needed((size_t)bytes));
        *(job->steps > 1 ? &job->steps : &job->tasks) /= 2;
    }
    call->needs->kept_bytes = job->constants_bytes;
    return LW_OK;
}

static lw_status plan(const lw_call *call, void *memory) {
    static const lw_tensor_role roles[LW_LSTM_TENSORS] = {
        {"input", 3, 0},
        {"input_weights", 2, LW_VIEW_MAY_BE_PACKED},
        {"recurrent_weights", 2, LW_VIEW_MAY_BE_PACKED},
        {"bias", 1, LW_VIEW_IGNORE_QUANT | LW_VIEW_OPTIONAL},
        {"output", 3, LW_VIEW_IGNORE_QUANT | LW_VIEW_OUTPUT},
        {"hidden", 2, LW_VIEW_OUTPUT},
        {"cell", 2, LW_VIEW_OUTPUT}};
    const lw_report *report = &call->report;
    lw_lstm *job = memory;
    uint32_t reserved;
    lw_read_params(call, offsetof(lw_lstm_command, cell_clip), &job->cell_clip, sizeof job->cell_clip);
    lw_read_params(call, offsetof(lw_lstm_command, reserved), &reserved, sizeof reserved);
    if (reserved)
        return LW_REFUSE(report, "reserved is not zero");
    if (!(job->cell_clip >= 0))
        return LW_REFUSE(report, "cell_clip is %g, but must be 0 or more", (double)job->cell_clip);
    LW_TRY(lw_open_roles(call, roles, LW_LSTM_TENSORS, job->views));
    LW_TRY(check_tensors(job->views, report));
    LW_PICK(job->kernel, kernels, call->tiers);
    lw_name_kernel(call, "lstm", job->kernel->tier);
    job->is_kept = false;
    job->depths[0] = (size_t)job->views[LW_LSTM_INPUT].sizes[2];
    job->depths[1] = (size_t)job->views[LW_LSTM_HIDDEN].sizes[1];
    job->row_step = lw_align(4 * job->depths[1], LW_COLUMN_PAD);
    const lw_view *output = &job->views[LW_LSTM_OUTPUT];
    const int64_t work = lw_work_of(output, (int64_t)(4 * (job->depths[0] + job->depths[1])));
    LW_TRY(lw_admit_work(call, work));
    return output->elements ? plan_scratch(call, job, work) : LW_OK;
}

static lw_status bind_constants(const lw_call *call, lw_lstm *job) {
    LW_TRY(lw_bind_symmetric(call, &job->views[LW_LSTM_WEIGHTS]));
    LW_TRY(lw_bind_symmetric(call, &job->views[LW_LSTM_WEIGHTS + 1]));
    LW_TRY(lw_bind_tensor(call, &job->views[LW_LSTM_BIAS], NULL));
    return lw_make_lstm_sides(call, job, NULL);
}

/* The cell's tanh takes its scale for the power of 2 that is nearest by ratio. */
static lw_status take_cell(lw_lstm *job, const lw_report *report) {
    const lw_view *cell = &job->views[LW_LSTM_CELL], *hidden = &job->views[LW_LSTM_HIDDEN];
    const float scale = (float)lw_real_scale(cell, 0);
    const int32_t root_2_fraction = 0x3504f3;
    if (!(scale >= 0x1p-24F && scale <= 1))
        return LW_REFUSE(report, "cell.quant has the scale %g, but it must be from 2^-24 to 1",
                         (double)scale);
    job->cell_exponent = ((lw_load_i32(&scale) + 0x7fffff - root_2_fraction) >> 23) - 127;
    const double bound = (double)job->cell_clip / scale;
    job->cell_bound = bound < INT16_MAX ? (int32_t)bound : INT16_MAX;
    LW_TRY(lw_multiplier_for(cell, 0x1p-30 / scale, job->to_cell, report));
    return lw_multiplier_for(hidden, 0x1p-30 / lw_real_scale(hidden, 0), job->to_hidden, report);
}

static lw_status bind(lw_call *call, void *memory) {
    static const uint8_t varying[] = {LW_LSTM_INPUT, LW_LSTM_OUTPUT, LW_LSTM_HIDDEN, LW_LSTM_CELL};
    lw_lstm *job = memory;
    for (size_t i = 0; i < LW_COUNT_OF(varying); i++) {
        lw_view *view = &job->views[varying[i]];
        LW_TRY(view->dtype == LW_INT16 ? lw_bind_symmetric(call, view) : lw_bind_tensor(call, view, NULL));
    }
    if (!job->is_kept)
        LW_TRY(bind_constants(call, job));
    LW_TRY(take_cell(job, &call->report));
    return lw_settle_views(call, job->views, LW_LSTM_TENSORS, LW_LSTM_OUTPUT);
}

static lw_status keep(const lw_call *call, void *plan, uint8_t *memory) {
    lw_lstm *job = plan;
    const lw_view *views = job->views;
    if (!memory || views[LW_LSTM_INPUT].quant.count || views[LW_LSTM_HIDDEN].quant.count ||
        lw_has_buffer(&views[LW_LSTM_WEIGHTS]) || lw_has_buffer(&views[LW_LSTM_WEIGHTS + 1]) ||
        lw_has_buffer(&views[LW_LSTM_BIAS]))
        return LW_OK;
    LW_TRY(bind_constants(call, job));
    job->is_kept = true;
    return lw_make_lstm_sides(call, job, memory);
}

const lw_op lw_op_lstm = {sizeof(lw_lstm), plan, bind, lw_run_lstm, .keep = LW_HAS_PREPARED ? keep : NULL};
