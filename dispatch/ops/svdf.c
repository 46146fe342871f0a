/* SVDF: the filter over time. It needs no scratch, and is too little work for threads. */
#include "kernels/svdf.h"
#include "abi/base/checked.h"
#include "dispatch/convert/box.h"
#include "dispatch/ops/ops.h"
#include "dispatch/ops/recurrent/tensors.h"
#include "dispatch/rows/elementwise.h"

enum { FEATURES, WEIGHTS, BIAS, OUTPUT, STATE, TENSORS };
enum { CHUNK = 64 }; /* Units that are requantized together. */

typedef struct svdf {
    lw_view views[TENSORS];
    lw_integer_stage stage;
} svdf;

static lw_status plan(const lw_call *call, void *memory) {
    static const lw_tensor_role roles[TENSORS] = {{"features", 2, LW_VIEW_IGNORE_QUANT},
                                                  {"weights", 2, 0},
                                                  {"bias", 1, LW_VIEW_IGNORE_QUANT | LW_VIEW_OPTIONAL},
                                                  {"output", 2, LW_VIEW_OUTPUT},
                                                  {"state", 3, LW_VIEW_OUTPUT}};
    const lw_report *report = &call->report;
    lw_view *views = ((svdf *)memory)->views;
    LW_TRY(lw_open_roles(call, roles, TENSORS, views));
    const uint32_t dtype = views[STATE].dtype, dtypes[] = {dtype, dtype, LW_INT32, LW_INT8};
    const int64_t *sizes = views[STATE].sizes, units = views[OUTPUT].sizes[1];
    const int64_t wanted[][2] = {{sizes[0], sizes[1]}, {sizes[1], sizes[2]}, {units}, {sizes[0], units}};
    LW_TRY(lw_check_dtype(&views[STATE], LW_INT8, LW_INT16, report));
    for (size_t i = 0; i < STATE; i++) {
        LW_TRY(lw_check_dtype(&views[i], dtypes[i], dtypes[i], report));
        LW_TRY(lw_require_sizes(&views[i], wanted[i], report));
    }
    if (!sizes[1] || !sizes[2])
        return LW_REFUSE(report, "state.sizes[%d] is 0, but must be at least 1", sizes[1] ? 2 : 1);
    if (!units || sizes[1] % units)
        return LW_REFUSE(report, "output.sizes[1] is %lld, but must divide the %lld filters",
                         (long long)units, (long long)sizes[1]);
    lw_name_kernel(call, "svdf", LW_TIER_SCALAR);
    return lw_admit_work(call, lw_max(views[STATE].elements, lw_work_of(&views[OUTPUT], 1)));
}

static lw_status bind(lw_call *call, void *memory) {
    svdf *job = memory;
    lw_view *views = job->views;
    for (size_t i = 0; i < TENSORS; i++)
        LW_TRY(i == WEIGHTS ? lw_bind_symmetric(call, &views[i]) : lw_bind_tensor(call, &views[i], NULL));
    job->stage = (lw_integer_stage){.kind = LW_INTEGER_RESCALE,
                                    .in = {{LW_INT32, 0}},
                                    .out = {LW_INT8, views[OUTPUT].quant.zero_point},
                                    .bounds = {INT8_MIN, INT8_MAX}};
    const double real = lw_real_scale(&views[STATE], 0) * lw_real_scale(&views[WEIGHTS], 0) /
                        lw_real_scale(&views[OUTPUT], 0);
    LW_TRY(lw_multiplier_for(&views[OUTPUT], real, job->stage.multipliers[2], &call->report));
    return lw_settle_views(call, views, TENSORS, OUTPUT);
}

static void run(const lw_call *call, void *memory) {
    const svdf *job = memory;
    const lw_view *features = &job->views[FEATURES], *weights = &job->views[WEIGHTS],
                  *bias = &job->views[BIAS], *output = &job->views[OUTPUT], *state = &job->views[STATE];
    if (!output->elements)
        return;
    if (output->padded)
        lw_zero_padding(output);
    const lw_integer_kernel *integers = lw_find_integer_kernel(call->tiers);
    const int64_t units = output->sizes[1], rank = state->sizes[1] / units;
    lw_svdf_job step = {.feature_stride = (ptrdiff_t)features->strides[1],
                        .weight_strides = {(ptrdiff_t)weights->strides[0], (ptrdiff_t)weights->strides[1]},
                        .state_strides = {(ptrdiff_t)state->strides[1], (ptrdiff_t)state->strides[2]},
                        .rank = (size_t)rank,
                        .memory = (size_t)state->sizes[2],
                        .dtype = state->dtype,
                        .zero_point = state->quant.zero_point};
    for (int64_t batch = 0; batch < output->sizes[0]; batch++) {
        for (int64_t unit = 0; unit < units; unit += CHUNK) {
            int32_t sums[CHUNK] = {0};
            uint8_t results[CHUNK];
            step.units = (size_t)lw_min(CHUNK, units - unit);
            step.features =
                features->data + batch * features->strides[0] + unit * rank * features->strides[1];
            step.weights = weights->data + unit * rank * weights->strides[0];
            step.state = state->data + batch * state->strides[0] + unit * rank * state->strides[1];
            for (size_t i = 0; bias->elements && i < step.units; i++)
                sums[i] = lw_load_i32(bias->data + (unit + (int64_t)i) * bias->strides[0]);
            lw_step_svdf(&step, sums);
            integers->run(
                &(lw_block){{{.data = (const uint8_t *)sums}}, results, .rows = 1, .columns = step.units},
                &job->stage);
            for (size_t i = 0; i < step.units; i++)
                output->data[batch * output->strides[0] + (unit + (int64_t)i) * output->strides[1]] =
                    results[i];
        }
    }
}

const lw_op lw_op_svdf = {.plan_bytes = sizeof(svdf), .plan = plan, .bind = bind, .run = run};
