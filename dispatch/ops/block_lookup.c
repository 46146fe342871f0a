/* BLOCK_LOOKUP: dequantizes the rows that some indices name. It needs no scratch. */
#include "abi/base/checked.h"
#include "abi/tensor/checks.h"
#include "abi/tensor/overlap.h"
#include "dispatch/blocks/weights.h"
#include "dispatch/call/tasks.h"
#include "dispatch/convert/box.h"
#include "dispatch/ops/ops.h"

#include <lanewise/blocks.h>

enum { VALUES_PER_NS = 2 };

typedef struct lookup {
    lw_tiers tiers;
    lw_view indices, table, output;
    lw_block_weights weights;
} lookup;

static lw_status check_tensors(const lookup *job, const lw_report *report) {
    const lw_view *indices = &job->indices, *output = &job->output;
    LW_TRY(lw_check_dtype(indices, LW_INT32, LW_INT64, report));
    LW_TRY(lw_check_strided(indices, report));
    LW_TRY(lw_check_dtype(output, LW_FP32, LW_FP32, report));
    if (output->rank != indices->rank + 1)
        return LW_REFUSE(report, "output.rank is %u, but must be one more than the indices' rank, %u",
                         (unsigned)output->rank, (unsigned)indices->rank);
    for (unsigned axis = 0; axis < indices->rank; axis++)
        LW_TRY(lw_check_size(output, axis, indices->sizes[axis], "the indices'", report));
    return lw_check_block_k(&job->weights, output, report);
}

/* The index at a place in row-major order. `position` gets its coordinates. */
static int64_t index_at(const lookup *job, int64_t place, int64_t *position) {
    for (unsigned axis = job->indices.rank; axis-- > 0;)
        position[axis] = lw_take_digit(&place, job->indices.sizes[axis]);
    return lw_read_integer(job->tiers, &job->indices, position);
}

static lw_status bind(lw_call *call, void *memory) {
    lookup *job = memory;
    const lw_report *report = &call->report;
    const lw_view *const inputs[] = {&job->indices, &job->table, &job->weights.scales,
                                     &job->weights.zero_points};
    LW_TRY(lw_bind_block_weights(call, &job->table, &job->weights));
    LW_TRY(lw_bind_data(call, &job->indices));
    LW_TRY(lw_bind_data(call, &job->output));
    for (size_t i = 0; i < LW_COUNT_OF(inputs); i++)
        LW_TRY(lw_check_apart(&job->output, inputs[i], false, report));
    for (int64_t place = 0, position[LW_MAX_RANK]; place < job->indices.elements; place++) {
        const int64_t index = index_at(job, place, position);
        if (index < -job->weights.n || index >= job->weights.n)
            return LW_REFUSE(report, "indices has %lld as its element %lld, but the weights have %lld rows",
                             (long long)index, (long long)place, (long long)job->weights.n);
    }
    return LW_OK;
}

static void run_row(const void *argument, size_t task, size_t place) {
    (void)task;
    const lookup *job = argument;
    const lw_block_weights *weights = &job->weights;
    const lw_view *output = &job->output;
    const unsigned last = output->rank - 1;
    lw_box box;
    lw_box_init(&box);
    box.strides[last] = sizeof(float);
    const int64_t index = index_at(job, (int64_t)place, box.origin);
    const size_t row = (size_t)(index < 0 ? index + weights->n : index), length = weights->layout.k;
    uint8_t *direct =
        output->kind == LW_STRIDED && output->strides[last] == sizeof(float) ? output->data : NULL;
    for (unsigned axis = 0; direct && axis < last; axis++)
        direct += box.origin[axis] * output->strides[axis];
    for (size_t i = 0; i < (size_t)weights->groups; i++) {
        lw_group group;
        uint8_t values[LW_MAX_GROUP * sizeof(float)];
        box.origin[last] = (int64_t)(i * length);
        box.extent[last] = lw_min((int64_t)length, output->sizes[last] - box.origin[last]);
        const bool in_place = direct && (size_t)box.extent[last] == length;
        lw_fetch_group(weights, row, i, &group);
        weights->kernel->dequantize(&weights->layout, &group,
                                    in_place ? direct + sizeof(float) * i * length : values);
        if (!in_place)
            lw_write_box(job->tiers, output, &box, values);
    }
}

static lw_status open_weights(const lw_call *call, lookup *job) {
    return lw_open_block_weights(call, offsetof(lw_block_lookup_command, weights),
                                 offsetof(lw_block_lookup_command, format), &job->table, &job->weights);
}

static lw_status plan(const lw_call *call, void *memory) {
    lookup *job = memory;
    job->tiers = call->tiers;
    LW_TRY(open_weights(call, job));
    LW_TRY(lw_open_tensor(call, LW_MEMBER(block_lookup, indices), LW_VIEW_IGNORE_QUANT, &job->indices));
    LW_TRY(lw_open_tensor(call, LW_MEMBER(block_lookup, output), LW_VIEW_OUTPUT, &job->output));
    LW_TRY(check_tensors(job, &call->report));
    lw_name_kernel(call, "block_lookup", job->weights.kernel->tier);
    return lw_admit_work(call, lw_max(lw_work_of(&job->output, 1), job->indices.elements));
}

static void run(const lw_call *call, void *memory) {
    const lookup *job = memory;
    if (job->output.elements == 0)
        return;
    lw_zero_padding(&job->output);
    lw_run_items(call, lw_task_count(call, job->output.elements / VALUES_PER_NS),
                 (size_t)job->indices.elements, run_row, job);
}

static void describe(const lw_call *call, void *memory, lw_info *info) {
    (void)call;
    info->packed_bytes = lw_packed_blocks_size(&((const lookup *)memory)->weights);
}

static lw_status pack(const lw_call *call, void *memory) {
    LW_TRY(open_weights(call, memory));
    return lw_pack_blocks(call, &((lookup *)memory)->weights);
}

const lw_op lw_op_block_lookup = {sizeof(lookup), plan, bind, run, describe, .pack = pack};
