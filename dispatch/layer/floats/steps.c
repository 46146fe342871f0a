#include "dispatch/layer/floats/steps.h"

#include "abi/base/checked.h"
#include "abi/tensor/checks.h"
#include "abi/tensor/overlap.h"
#include "dispatch/layer/phases.h"

lw_status lw_state_product(lw_layer *layer, int64_t n) {
    const lw_report *report = &layer->call->report;
    const lw_view *input = &layer->input.view, *output = &layer->output.view;
    if (!LW_HAS_FLOAT_LAYERS)
        return LW_FAIL(report, LW_UNSUPPORTED, "this build leaves float_layers out");
    LW_TRY(lw_check_layer_float(input, report));
    if (input->rank == 0)
        return LW_REFUSE(report, "input.rank is 0, but [..., K] needs at least 1");
    LW_TRY(lw_check_same_rank(output, input, report));
    const unsigned last = input->rank - 1;
    layer->batches = layer->rows = 1;
    for (unsigned axis = 0; axis <= last; axis++) {
        const int64_t wanted = axis < last ? input->sizes[axis] : n;
        LW_TRY(lw_check_size(output, axis, wanted, axis < last ? "the input's" : "the weights' N", report));
        if (axis < last) {
            layer->batches = layer->rows;
            layer->rows = lw_product(layer->rows, wanted);
            layer->axis[LW_X].in = layer->axis[LW_X].out = wanted;
        }
    }
    lw_name_row_axes(&layer->input);
    lw_name_row_axes(&layer->output);
    lw_classify_operand(&layer->input);
    lw_classify_operand(&layer->output);
    layer->weights.batch_rank = layer->weights.column_axis = layer->shared_axes = 0;
    layer->groups = layer->matrices = 1;
    layer->n = layer->group_columns = n;
    layer->k = layer->group_channels = input->sizes[last];
    layer->tap_bytes = lw_product(layer->k, input->type->bytes);
    layer->pointwise = true;
    return LW_OK;
}

static __attribute__((noinline)) bool plan_phases(const lw_layer *whole, const lw_epilogue *epilogue,
                                                  const lw_arithmetic *arithmetic, lw_float_plan *plan) {
    lw_layer layer;
    const lw_phase any = {.whole = whole};
    lw_largest_phase(whole, lw_k_group_of(arithmetic), &layer);
    layer.phase = &any;
    return lw_plan_floats(&layer, epilogue, arithmetic, plan);
}

static __attribute__((noinline)) void run_phases(const lw_layer *whole, const lw_epilogue *epilogue,
                                                 const lw_arithmetic *arithmetic, const lw_float_plan *plan,
                                                 uint8_t *scratch) {
    lw_layer *layer = (lw_layer *)(scratch + plan->at.phase);
    lw_phase phase;
    for (int64_t index = 0; lw_take_phase(whole, lw_k_group_of(arithmetic), index, layer, &phase); index++)
        lw_run_floats(layer, epilogue, arithmetic, plan, scratch);
}

lw_status lw_plan_arithmetic(lw_float_layer *job) {
    const lw_layer *layer = &job->layer;
    lw_float_plan *plan = &job->plan;
    LW_TRY(lw_admit_layer(layer, lw_layer_work(layer)));
    if (layer->output.view.elements) {
        const bool fits = (lw_is_transposed(layer) ? plan_phases : lw_plan_floats)(layer, &job->epilogue,
                                                                                   &job->arithmetic, plan);
        LW_TRY(lw_note_scratch(layer, fits, plan->tasks * plan->task_bytes));
    }
    return lw_note_copies(layer, job->arithmetic.weights_flags, &job->epilogue.residual);
}

lw_status lw_bind_float_layer(lw_call *call, void *plan) {
    lw_float_layer *job = plan;
    lw_layer *layer = &job->layer;
    lw_view *output = &layer->output.view, *residual = &job->epilogue.residual.view;
    lw_view *const views[] = {output, &layer->input.view, &layer->weights.view, &layer->bias, residual};
    layer->call = call;
    for (size_t i = 0; i < LW_COUNT_OF(views); i++) {
        if (!views[i]->elements)
            continue;
        if (!views[i]->data)
            LW_TRY(lw_bind_data(call, views[i]));
        if (i)
            LW_TRY(lw_check_apart(output, views[i], views[i] == residual, &call->report));
    }
    LW_TRY(lw_take_scratch(call, (const lw_view *const *)views, LW_COUNT_OF(views)));
    return output->elements
               ? lw_apply_policy(layer, call->needs->flags, residual, job->epilogue.residual_offset)
               : LW_OK;
}

void lw_run_float_layer(const lw_call *call, void *plan) {
    const lw_float_layer *job = plan;
    const lw_layer *layer = &job->layer;
    if (layer->output.view.elements == 0)
        return;
    lw_zero_padding(&layer->output.view);
    (lw_is_transposed(layer) ? run_phases : lw_run_floats)(layer, &job->epilogue, &job->arithmetic,
                                                           &job->plan, call->scratch);
}
