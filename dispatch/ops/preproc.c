/* PREPROC. */
#include "abi/tensor/overlap.h"
#include "dispatch/ops/ops.h"
#include "dispatch/preproc/plan.h"

typedef struct job {
    lw_preproc preproc;
    lw_preproc_plan plan;
} job;

static lw_status plan(const lw_call *call, void *memory) {
    lw_preproc *preproc = &((job *)memory)->preproc;
    lw_preproc_plan *rows = &((job *)memory)->plan;
    LW_TRY(lw_open_preproc(call, preproc));
    LW_TRY(lw_admit_work(call, lw_work_of(&preproc->output.view, lw_preproc_terms(preproc))));
    LW_TRY(lw_plan_preproc(call, preproc, rows));
    call->needs->scratch_bytes = rows->scratch_bytes;
    call->needs->flags = rows->direct || !preproc->output.view.elements ? 0 : LW_INFO_OUTPUT_CONVERTED;
    lw_name_kernel(call,
                   rows->smooths  ? "preproc_smooth"
                   : rows->blends ? "preproc_blend"
                                  : "preproc_pick",
                   rows->kernels->tier);
    return LW_OK;
}

static lw_status bind(lw_call *call, void *memory) {
    lw_preproc *preproc = &((job *)memory)->preproc;
    lw_preproc_plan *rows = &((job *)memory)->plan;
    lw_view *output = &preproc->output.view;
    const lw_view *views[4] = {output};
    rows->preproc = preproc;
    rows->writer.view = output;
    LW_TRY(lw_bind_tensor(call, output, NULL));
    if (output->quant.count)
        LW_TRY(lw_check_apart(output, output, false, &call->report));
    for (unsigned i = 0; i < preproc->input_count; i++) {
        lw_view *input = &preproc->inputs[i].view;
        LW_TRY(lw_bind_tensor(call, input, NULL));
        LW_TRY(lw_check_apart(output, input, false, &call->report));
        views[i + 1] = input;
    }
    for (unsigned i = 0; i < rows->source_count; i++)
        rows->sources[i].data = preproc->inputs[rows->sources[i].input].view.data;
    return lw_take_scratch(call, views, preproc->input_count + 1);
}

static void run(const lw_call *call, void *memory) {
    job *own = memory;
    if (own->preproc.output.view.elements == 0)
        return;
    own->plan.scratch = call->scratch;
    lw_prepare_values(&own->plan);
    lw_run_preproc(call, &own->plan);
}

const lw_op lw_op_preproc = {sizeof(job), plan, bind, .run = run};
