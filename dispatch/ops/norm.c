/* NORM: RMS and layer norm, with a fused residual. */
#include "abi/tensor/overlap.h"
#include "dispatch/convert/box.h"
#include "dispatch/convert/pair.h"
#include "dispatch/ops/ops.h"
#include "dispatch/rows/auxiliary.h"
#include "kernels/transformer.h"

#include <lanewise/transformer.h>

#include <float.h>

static const lw_norm_kernel *const kernels[] = {LW_NORM_KERNELS(LW_ROW)};

enum { OUTPUT, INPUT, RESIDUAL };
enum { BIAS, GAIN, BETA, SUM, AUXILIARIES };

typedef struct norm {
    lw_sweep sweep;
    lw_auxiliary auxiliaries[AUXILIARIES];
    lw_norm_stage stage; /* Without its pointers. */
    const lw_norm_kernel *kernel;
    lw_tiers tiers;
} norm;

static lw_status open_vector(const lw_call *call, size_t offset, const char *name, const lw_view *input,
                             lw_view *vector) {
    const int64_t size = input->sizes[input->rank - 1];
    LW_TRY(lw_open_floats(call, offset, name, LW_VIEW_OPTIONAL, vector));
    if (vector->dtype != LW_ABSENT && (vector->rank != 1 || vector->elements != size))
        return LW_REFUSE(&call->report,
                         "%s.sizes give %lld elements on %u axes, but must be [%lld], as a row of input",
                         name, (long long)vector->elements, (unsigned)vector->rank, (long long)size);
    return LW_OK;
}

static lw_status open_like(const lw_call *call, size_t offset, const char *name, unsigned options,
                           const lw_view *input, lw_view *view) {
    LW_TRY(lw_open_floats(call, offset, name, options, view));
    return view->dtype == LW_ABSENT ? LW_OK : lw_check_pair(call, input, view, LW_ROUND_DEFAULT, "");
}

static lw_status open_command(const lw_call *call, norm *job) {
    const lw_report *report = &call->report;
    struct {
        uint32_t kind;
        float epsilon;
    } given;
    lw_read_params(call, offsetof(lw_norm_command, kind), &given, sizeof given);
    if (given.kind > LW_NORM_LAYER)
        return LW_REFUSE(report, "kind is %u, but must be 0 (RMS) or 1 (layer)", (unsigned)given.kind);
    if (!(given.epsilon >= 0 && given.epsilon <= FLT_MAX))
        return LW_REFUSE(report, "epsilon is %g, but must be finite and not negative", (double)given.epsilon);
    const lw_view *input = &job->sweep.views[INPUT];
    LW_TRY(lw_open_floats(call, LW_MEMBER(norm, input), LW_VIEW_INPUT, &job->sweep.views[INPUT]));
    if (input->rank == 0)
        return LW_REFUSE(report, "input.rank is 0, but a norm needs an axis");
    LW_TRY(open_like(call, LW_MEMBER(norm, residual), LW_VIEW_OPTIONAL, input, &job->sweep.views[RESIDUAL]));
    LW_TRY(open_vector(call, LW_MEMBER(norm, bias), input, &job->auxiliaries[BIAS].view));
    LW_TRY(open_vector(call, LW_MEMBER(norm, gain), input, &job->auxiliaries[GAIN].view));
    LW_TRY(open_vector(call, LW_MEMBER(norm, beta), input, &job->auxiliaries[BETA].view));
    LW_TRY(open_like(call, LW_MEMBER(norm, output), LW_VIEW_OUTPUT, input, &job->sweep.views[OUTPUT]));
    LW_TRY(open_like(call, LW_MEMBER(norm, sum), LW_VIEW_OUTPUT | LW_VIEW_OPTIONAL, input,
                     &job->auxiliaries[SUM].view));
    job->stage = (lw_norm_stage){.epsilon = given.epsilon, .centres = given.kind == LW_NORM_LAYER};
    job->tiers = call->tiers;
    LW_PICK(job->kernel, kernels, call->tiers);
    return LW_OK;
}

static const uint8_t *read_vector(const norm *job, unsigned which, uint8_t *spare) {
    lw_copy_auxiliary_row(job->tiers, &job->auxiliaries[which], 0, spare);
    return lw_auxiliary_row(&job->auxiliaries[which], 0, spare);
}

static void run_block(const lw_block *block, const void *plan, const lw_block_place *place) {
    const norm *job = plan;
    const lw_auxiliary *sum = &job->auxiliaries[SUM];
    lw_norm_stage stage = job->stage;
    stage.bias = read_vector(job, BIAS, place->spare);
    stage.gain = read_vector(job, GAIN, place->spare);
    stage.beta = read_vector(job, BETA, place->spare);
    if (sum->view.dtype == LW_ABSENT) {
        job->kernel->run(block, &stage, NULL);
        return;
    }
    for (size_t row = 0; row < block->rows; row++) {
        const lw_block one = lw_rows_of_block(block, row, 1);
        job->kernel->run(&one, &stage, lw_auxiliary_row(sum, place->first_row + row, place->spare));
        lw_copy_auxiliary_row(job->tiers, sum, place->first_row + row, place->spare);
    }
}

static lw_status plan(const lw_call *call, void *memory) {
    norm *job = memory;
    const lw_view *views = job->sweep.views, *sum = &job->auxiliaries[SUM].view;
    LW_TRY(open_command(call, job));
    lw_name_kernel(call, job->stage.centres ? "layer_norm" : "rms_norm", job->kernel->tier);
    job->sweep.kind = (lw_sweep_kind){run_block,
                                      views[RESIDUAL].dtype == LW_ABSENT ? 2 : 3,
                                      .picoseconds = 200,
                                      .whole_rows = true,
                                      .row_axis = views[INPUT].rank - 1,
                                      .other_work = sum->elements ? lw_work_of(sum, 1) : 0};
    return lw_plan_sweep_with_auxiliaries(call, &job->sweep, job->auxiliaries, AUXILIARIES);
}

static lw_status bind(lw_call *call, void *memory) {
    norm *job = memory;
    const lw_view *views = job->sweep.views, *sum = &job->auxiliaries[SUM].view;
    LW_TRY(lw_bind_sweep(call, job));
    for (unsigned i = AUXILIARIES; i-- > 0;) {
        lw_view *view = &job->auxiliaries[i].view;
        if (view->dtype == LW_ABSENT)
            continue;
        LW_TRY(lw_bind_data(call, view));
        LW_TRY(lw_check_apart(&views[OUTPUT], view, false, &call->report));
        if (sum->dtype != LW_ABSENT && view != sum)
            LW_TRY(lw_check_apart(sum, view, false, &call->report));
        LW_TRY(lw_check_scratch_apart(call, view));
    }
    for (unsigned i = INPUT; i < job->sweep.kind.view_count && sum->dtype != LW_ABSENT; i++)
        LW_TRY(lw_check_apart(sum, &views[i], true, &call->report));
    return LW_OK;
}

static void run(const lw_call *call, void *memory) {
    const lw_view *sum = &((const norm *)memory)->auxiliaries[SUM].view;
    lw_run_sweep(call, memory);
    if (sum->elements)
        lw_zero_padding(sum);
}

const lw_op lw_op_norm = {sizeof(norm), plan, bind, .run = run};
