/* PREPROC. */
#include "abi/tensor/overlap.h"
#include "dispatch/ops/ops.h"
#include "dispatch/preproc/plan.h"

static lw_status bind(lw_call *call, lw_preproc *preproc, lw_preproc_plan *plan) {
    lw_view *output = &preproc->output.view;
    const lw_view *views[4] = {output};
    LW_TRY(lw_bind_tensor(call, output, NULL));
    if (output->quant.count)
        LW_TRY(lw_check_apart(output, output, false, &call->report));
    for (unsigned i = 0; i < preproc->input_count; i++) {
        lw_view *input = &preproc->inputs[i].view;
        LW_TRY(lw_bind_tensor(call, input, NULL));
        LW_TRY(lw_check_apart(output, input, false, &call->report));
        views[i + 1] = input;
    }
    for (unsigned i = 0; i < plan->source_count; i++)
        plan->sources[i].data = preproc->inputs[plan->sources[i].input].view.data;
    return lw_take_scratch(call, plan->scratch_bytes, views, preproc->input_count + 1, &plan->scratch);
}

static __attribute__((noinline)) lw_status prepare(lw_call *call, lw_preproc *preproc,
                                                   lw_preproc_plan *plan) {
    lw_picture inputs[3];
    preproc->inputs = inputs;
    lw_status status = lw_open_preproc(call, preproc);
    if (status == LW_OK)
        status = lw_admit_work(call, lw_work_of(&preproc->output.view, lw_preproc_terms(preproc)));
    if (status == LW_OK)
        status = lw_plan_preproc(call, preproc, plan);
    if (status == LW_OK && call->purpose == LW_TO_EXECUTE)
        status = bind(call, preproc, plan);
    preproc->inputs = NULL;
    return status;
}

lw_status lw_op_preproc(lw_call *call) {
    lw_preproc preproc;
    lw_preproc_plan plan;
    LW_TRY(prepare(call, &preproc, &plan));
    const bool empty = preproc.output.view.elements == 0;
    if (call->purpose == LW_TO_QUERY) {
        call->info->scratch_bytes = lw_scratch_needed(plan.scratch_bytes);
        call->info->flags = plan.direct || empty ? 0 : LW_INFO_OUTPUT_CONVERTED;
        lw_format(call->info->kernel, sizeof call->info->kernel, "preproc_%s_%s",
                  plan.smooths  ? "smooth"
                  : plan.blends ? "blend"
                                : "pick",
                  lw_tier_name(plan.kernels->tier));
    } else if (!empty) {
        lw_prepare_values(&plan);
        lw_run_preproc(call, &plan);
    }
    return LW_OK;
}
