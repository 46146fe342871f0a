/* POOL: checks the command and chooses its arithmetic. */
#include "dispatch/rows/pool.h"

#include "abi/base/checked.h"
#include "abi/commands/spatial.h"
#include "abi/tensor/checks.h"
#include "dispatch/ops/ops.h"

/* This many bytes sum to less than 2^31. */
enum { MAX_POSITIONS = 1 << 23 };

typedef struct parameters {
    lw_requant_params params;
    uint32_t function;
    uint32_t window[3], stride[3], dilation[3], pad_before[3], pad_after[3];
} parameters;

/* `entry` is the axis's place in the command's arrays. */
static lw_status take_window(lw_pool_axis *axis, const parameters *given, unsigned entry,
                             const lw_report *report) {
    axis->window = given->window[entry] ? given->window[entry] : axis->in;
    axis->stride = lw_max(given->stride[entry], 1);
    axis->dilation = lw_max(given->dilation[entry], 1);
    axis->pad = given->pad_before[entry];
    if (axis->window == 0)
        return LW_REFUSE(report, "window[%u] is 0, for the whole axis, but input.sizes[%u] is 0", entry,
                         axis->own[1]);
    const lw_window_rule rule = {axis->in,
                                 axis->window,
                                 axis->stride,
                                 axis->dilation,
                                 given->pad_before[entry],
                                 given->pad_after[entry]};
    return lw_check_output_size(&rule, axis->own[0], axis->out, report);
}

static lw_status take_axes(lw_pool *pool, const parameters *given) {
    const lw_report *report = &pool->call->report;
    const lw_view *output = &pool->views[0], *input = &pool->views[1];
    const unsigned rank = input->rank;
    if (rank < 3 || rank > 5)
        return LW_REFUSE(report, "input.rank is %u, but [batch, spatial..., C] has 3 to 5 axes", rank);
    LW_TRY(lw_check_same_rank(output, input, report));
    uint8_t out_order[LW_MAX_RANK], in_order[LW_MAX_RANK];
    LW_TRY(lw_order_axes(input, in_order, report));
    LW_TRY(lw_order_axes(output, out_order, report));
    for (unsigned i = 0; i < LW_POOL_AXES; i++)
        pool->axes[i] = (lw_pool_axis){1, 1, 1, 1, 1, 0, {LW_MAX_RANK, LW_MAX_RANK}};
    int64_t positions = 1;
    for (unsigned i = 0; i < rank; i++) {
        lw_pool_axis *axis = &pool->axes[i ? i + LW_POOL_AXES - rank : LW_POOL_N];
        axis->out = output->sizes[axis->own[0] = out_order[i]];
        axis->in = input->sizes[axis->own[1] = in_order[i]];
        if (i > 0 && i + 1 < rank)
            LW_TRY(take_window(axis, given, i - 1, report));
        else if (axis->in != axis->out)
            return LW_REFUSE(report, "output.sizes[%u] is %lld, but the input's %s is %lld", axis->own[0],
                             (long long)axis->out, i ? "number of channels" : "batch size",
                             (long long)axis->in);
        positions = lw_product(positions, axis->window);
    }
    if (positions > MAX_POSITIONS)
        return LW_FAIL(report, LW_UNSUPPORTED, "window has %lld positions, past the limit of 2^23",
                       (long long)positions);
    pool->positions = (int32_t)positions;
    return LW_OK;
}

/* A staged input is copied with what lies between a window's taps, and between windows. */
static int64_t count_work(const lw_pool *pool) {
    int64_t spanned = 1;
    for (const lw_pool_axis *axis = pool->axes; axis < pool->axes + LW_POOL_AXES; axis++)
        spanned = lw_product(spanned, lw_max(lw_min((axis->window - 1) * axis->dilation + 1, axis->in), 1));
    return lw_max(lw_work_of(&pool->views[0], spanned), pool->views[1].elements);
}

static bool is_global(const lw_pool *pool, const parameters *given) {
    const unsigned spatial = pool->views[1].rank - 2;
    for (unsigned entry = 0; entry < spatial; entry++) {
        const lw_pool_axis *axis = &pool->axes[LW_POOL_C - spatial + entry];
        if (axis->window != axis->in || axis->pad || given->pad_after[entry])
            return false;
    }
    return true;
}

static lw_status take_int16(lw_pool *pool) {
    const lw_report *report = &pool->call->report;
    const bool averages = pool->stage.kind != LW_POOL_GREATEST;
    if (averages && pool->positions > (int32_t)UINT16_MAX)
        return LW_FAIL(report, LW_UNSUPPORTED,
                       "window has %d positions, past the limit of 65535 for an average of int16",
                       (int)pool->positions);
    pool->folding = lw_folding_for(pool->call->tiers, &pool->views[0]);
    pool->folding.finish.kind = averages ? LW_INTEGER_MEAN : LW_INTEGER_COPY;
    pool->folding.finish.bounds = pool->stage.bounds;
    return LW_OK;
}

static lw_status choose_stage(lw_pool *pool, const parameters *given) {
    const lw_report *report = &pool->call->report;
    lw_pool_stage *stage = &pool->stage;
    stage->in = lw_byte_format_of(&pool->views[1]);
    stage->out = lw_byte_format_of(&pool->views[0]);
    pool->counts_padding = given->function == LW_POOL_AVERAGE_PADDED;
    if (pool->counts_padding && given->params.requant)
        return LW_REFUSE(report,
                         "function is 2 (average with padding), which needs params.requant 0 (float)");
    if (given->function == LW_POOL_MAX || given->params.requant) {
        stage->kind = given->function == LW_POOL_MAX ? LW_POOL_GREATEST : LW_POOL_MEAN_FIXED;
        LW_TRY(lw_check_same_format(&pool->views[1], &pool->views[0], report));
        return lw_is_int16_pool(pool) ? take_int16(pool) : LW_OK;
    }
    if (lw_is_int16_pool(pool))
        return LW_REFUSE(report,
                         "params.requant is 0 (float), but an average of int16 needs 1 (double round)");
    stage->kind = is_global(pool, given) ? LW_POOL_MEAN_GLOBAL : LW_POOL_MEAN_FLOAT;
    /* Within these, no sum or ratio overflows or vanishes. */
    for (unsigned i = 0; i < 2; i++) {
        const float scale = i ? stage->in.scale : stage->out.scale;
        if (scale < 0x1p-50F || scale > 0x1p50F)
            return LW_FAIL(report, LW_UNSUPPORTED, "%s.quant.scale is %g, but an average needs 2^-50 to 2^50",
                           pool->views[i].name, (double)scale);
    }
    stage->ratio = stage->in.scale / (stage->out.scale * (float)pool->positions);
    return LW_OK;
}

typedef struct job {
    lw_pool pool;
    parameters given;
} job;

/* The kernel depends on the scales, so this is done again if they lie in memory. */
static lw_status take_formats(job *own) {
    LW_TRY(choose_stage(&own->pool, &own->given));
    return lw_plan_pool(&own->pool);
}

static lw_status plan(const lw_call *call, void *memory) {
    const lw_report *report = &call->report;
    lw_pool *pool = memory;
    parameters *given = &((job *)memory)->given;
    lw_view *output = &pool->views[0], *input = output + 1;
    pool->call = call;
    lw_read_params(call, offsetof(lw_pool_command, params), given, sizeof *given);
    if (given->function > LW_POOL_AVERAGE_PADDED)
        return LW_REFUSE(report,
                         "function is %u, but must be 0 (max), 1 (average) or 2 (average with padding)",
                         (unsigned)given->function);
    LW_TRY(lw_open_tensor(call, LW_MEMBER(pool, input), LW_VIEW_INPUT, input));
    LW_TRY(lw_open_tensor(call, LW_MEMBER(pool, output), LW_VIEW_OUTPUT, output));
    for (unsigned i = 2; i-- > 0;)
        LW_TRY(lw_is_int16_pool(pool) ? lw_check_per_tensor(&pool->views[i], report)
                                      : lw_check_byte_tensor(&pool->views[i], report));
    pool->stage = (lw_pool_stage){0};
    LW_TRY(lw_check_requant(&given->params, "params.", output, &pool->stage.bounds, report));
    LW_TRY(take_axes(pool, given));
    LW_TRY(lw_admit_work(call, count_work(pool)));
    return take_formats(memory);
}

static lw_status bind(lw_call *call, void *memory) {
    lw_pool *pool = memory;
    pool->call = call;
    LW_TRY(lw_bind_operands(call, pool->views, 2, false));
    if (lw_has_arrays(pool->views, 2))
        LW_TRY(take_formats(memory));
    return lw_take_scratch(call, (const lw_view *const[]){&pool->views[0], &pool->views[1]}, 2);
}

const lw_op lw_op_pool = {sizeof(job), plan, bind, .run = lw_run_pool};
