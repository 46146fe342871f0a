/* DETESSDEQUANT. Only two views are open at a time, so that 32 pairs take little stack.
 *
 * Every range is acquired before the first is written, since a hook that invalidates the cache would drop
 * what was written near it. */
#include "abi/tensor/overlap.h"
#include "dispatch/convert/pair.h"
#include "dispatch/ops/ops.h"

typedef struct entry {
    lw_view view;
    char name[sizeof "outputs[31]"];
} entry;

/* What binding found for a pair. Its output is a float, and so has no arrays. */
typedef struct pointers {
    uint8_t *data[2];
    const uint8_t *scales, *zero_points;
} pointers;

static const char *const list_names[] = {"inputs", "outputs"};
static const size_t list_offsets[] = {offsetof(lw_detessdequant_command, inputs),
                                      offsetof(lw_detessdequant_command, outputs)};

static lw_status check_list(const lw_call *call, bool outputs) {
    const char *name = list_names[outputs];
    const uint32_t count = outputs ? call->header.num_outputs : call->header.num_inputs;
    uint32_t head[4];
    lw_read_params(call, list_offsets[outputs], head, sizeof head);
    if (count > LW_MAX_LIST)
        return LW_REFUSE(&call->report, "header.num_%s is %u, but the most is 32", name, (unsigned)count);
    if (head[0] != count)
        return LW_REFUSE(&call->report, "%s.count is %u, but header.num_%s is %u", name, (unsigned)head[0],
                         name, (unsigned)count);
    if (head[1] | head[2] | head[3])
        return LW_REFUSE(&call->report, "%s.reserved is not zero", name);
    return LW_OK;
}

static lw_status open_entry(const lw_call *call, bool output, unsigned index, entry *found) {
    lw_format(found->name, sizeof found->name, "%s[%u]", list_names[output], index);
    return lw_open_tensor(
        call, list_offsets[output] + offsetof(lw_tensor_list, tensors) + index * sizeof(lw_tensor),
        found->name, output ? LW_VIEW_OUTPUT : LW_VIEW_INPUT, &found->view);
}

static lw_status open_pair(const lw_call *call, unsigned index, entry *pair, uint32_t *round_mode) {
    lw_view *input = &pair[0].view, *output = &pair[1].view;
    LW_TRY(open_entry(call, false, index, &pair[0]));
    LW_TRY(open_entry(call, true, index, &pair[1]));
    lw_dequant_params params;
    lw_read_params(call, offsetof(lw_detessdequant_command, params) + index * sizeof params, &params,
                   sizeof params);
    if (params.reserved[0] | params.reserved[1])
        return LW_REFUSE(&call->report, "params[%u].reserved is not zero", index);
    if (params.fp16_output && output->dtype != LW_FP16)
        return LW_REFUSE(&call->report, "%s.dtype is %s, but params[%u].fp16_output demands fp16",
                         output->name, output->type->name, index);
    char field[sizeof "params[31].round_mode"];
    lw_format(field, sizeof field, "params[%u].round_mode", index);
    *round_mode = params.round_mode;
    LW_TRY(lw_check_conversion_kind(call, input, output));
    return lw_check_pair(call, input, output, params.round_mode, field);
}

/* Binds a view that was opened again, without acquiring anything. */
static void rebind(lw_view *view, const pointers *bound) {
    view->data = bound->data[view->is_output];
    if (!view->is_output)
        lw_view_set_arrays(view, bound->scales, bound->zero_points);
}

/* Holds an output against the other pairs, and against the command, which is read again between pairs. */
static lw_status check_output_apart(const lw_call *call, unsigned index, const pointers *bound, entry *pair) {
    entry *other = &pair[0];
    lw_view *output = &pair[1].view;
    LW_TRY(open_entry(call, true, index, &pair[1]));
    rebind(output, &bound[index]);
    const unsigned count = call->header.num_inputs;
    if (count > 1 && lw_view_meets(output, call->command, call->command_bytes))
        return LW_REFUSE(&call->report, "%s.storage overlaps the command", output->name);
    for (unsigned i = 0; i < 2 * count; i++) {
        const bool is_output = i >= count;
        if (i % count == index || (is_output && i % count > index))
            continue;
        LW_TRY(open_entry(call, is_output, i % count, other));
        rebind(&other->view, &bound[i % count]);
        LW_TRY(lw_check_apart(output, &other->view, false, &call->report));
    }
    return LW_OK;
}

typedef struct job {
    entry pair[2];
    pointers bound[LW_MAX_LIST];
} job;

static lw_status plan(const lw_call *call, void *memory) {
    const unsigned count = call->header.num_inputs;
    entry *pair = ((job *)memory)->pair;
    LW_TRY(check_list(call, false));
    LW_TRY(check_list(call, true));
    if (call->header.num_outputs != count)
        return LW_REFUSE(&call->report, "header.num_outputs is %u, but must equal num_inputs, %u",
                         (unsigned)call->header.num_outputs, count);
    int64_t work = 0;
    for (uint32_t index = 0, round_mode; index < count; index++) {
        LW_TRY(open_pair(call, index, pair, &round_mode));
        work += lw_work_of(&pair[1].view, 1);
    }
    lw_name_kernel(call, "convert_none", LW_TIER_SCALAR);
    call->needs->keeps_command = true;
    call->needs->plan_bytes = 0;
    return lw_admit_work(call, work);
}

/* A query names the kernel of the first pair. */
static void describe(const lw_call *call, void *memory, lw_info *info) {
    entry *pair = ((job *)memory)->pair;
    uint32_t round_mode;
    if (call->header.num_inputs && open_pair(call, 0, pair, &round_mode) == LW_OK)
        lw_describe_pair(call, &pair[0].view, &pair[1].view, round_mode, info);
}

static lw_status bind(lw_call *call, void *memory) {
    job *own = memory;
    lw_view *input = &own->pair[0].view, *output = &own->pair[1].view;
    for (uint32_t index = 0, round_mode; index < call->header.num_inputs; index++) {
        LW_TRY(open_pair(call, index, own->pair, &round_mode));
        LW_TRY(lw_bind_pair(call, input, output));
        own->bound[index] =
            (pointers){{input->data, output->data}, input->quant.scales, input->quant.zero_points};
    }
    for (unsigned index = 0; index < call->header.num_inputs; index++)
        LW_TRY(check_output_apart(call, index, own->bound, own->pair));
    return LW_OK;
}

static void run(const lw_call *call, void *memory) {
    job *own = memory;
    lw_view *input = &own->pair[0].view, *output = &own->pair[1].view;
    for (uint32_t index = 0, round_mode;
         index < call->header.num_inputs && open_pair(call, index, own->pair, &round_mode) == LW_OK;
         index++) {
        rebind(input, &own->bound[index]);
        rebind(output, &own->bound[index]);
        lw_convert_pair(call, input, output, round_mode);
    }
}

const lw_op lw_op_detessdequant = {sizeof(job), plan, bind, run, .describe = describe};
