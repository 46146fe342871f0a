/* Chooses a pool's kernel, and cuts its output into blocks. */
#include "abi/base/checked.h"
#include "dispatch/call/scratch.h"
#include "dispatch/call/tasks.h"
#include "dispatch/rows/pool.h"

static const lw_pool_kernel *const kernels[] = {LW_POOL_KERNELS(LW_ROW)};

enum { OUT, IN };
enum { STAGED_BYTES = 64 << 10, ITEMS_PER_TASK = 4, CHANNEL_GROUP = 64, MAX_FIXED_DIVISOR = 1 << 15 };

static bool has_planes(const lw_pool *pool) {
    int64_t dense = 1;
    for (unsigned i = LW_POOL_W; i >= LW_POOL_D; dense *= pool->axes[i--].in)
        if (pool->axes[i].in > 1 && lw_pool_stride(pool, IN, i) != dense)
            return false;
    return dense >= LW_LEAST_PLANE;
}

static void choose_kernel(lw_pool *pool) {
    const lw_pool_stage *stage = &pool->stage;
    LW_PICK(pool->kernel, kernels, pool->call->tiers);
    /* Vector kernels divide integers as floats, and convert results to int32. */
    if (stage->kind == LW_POOL_MEAN_FIXED
            ? pool->positions > MAX_FIXED_DIVISOR
            : stage->kind != LW_POOL_GREATEST && stage->in.scale > stage->out.scale * 0x1p20F)
        pool->kernel = &lw_pool_scalar;
    for (unsigned side = 0; side < 2; side++)
        pool->staged[side] = pool->views[side].elements &&
                             (pool->views[side].kind != LW_STRIDED ||
                              (pool->axes[LW_POOL_C].in > 1 &&
                               lw_pool_stride(pool, side, LW_POOL_C) != lw_pool_element_bytes(pool)));
    pool->planes = pool->kernel->planes && stage->kind == LW_POOL_MEAN_GLOBAL && pool->staged[IN] &&
                   pool->views[IN].kind == LW_STRIDED && has_planes(pool);
    pool->staged[IN] &= !pool->planes;
}

/* Sets the staged bytes, and returns the number of blocks. */
static int64_t measure(lw_pool *pool) {
    int64_t blocks = 1, bytes[2] = {pool->staged[OUT] * lw_pool_element_bytes(pool),
                                    pool->staged[IN] * lw_pool_element_bytes(pool)};
    for (unsigned i = 0; i < LW_POOL_AXES; i++) {
        const lw_pool_axis *axis = &pool->axes[i];
        blocks *= pool->take[i] == axis->out ? 1 : lw_ceil_div(axis->out, pool->take[i]);
        bytes[OUT] *= pool->take[i];
        bytes[IN] *= lw_min(lw_pool_reach(axis, pool->take[i]), axis->in);
    }
    for (unsigned side = 0; side < 2; side++)
        pool->bytes[side] = lw_round_up(bytes[side], LW_SCRATCH_ALIGN);
    return blocks;
}

/* Halves the lines, the channels down to a group, the pixels, and then channels down to `least_channels`. */
static bool shrink(lw_pool *pool, int64_t least_channels) {
    int64_t *take = pool->take;
    if (take[LW_POOL_H] > 1)
        take[LW_POOL_H] = (take[LW_POOL_H] + 1) / 2;
    else if (take[LW_POOL_C] > CHANNEL_GROUP)
        take[LW_POOL_C] = lw_round_up(take[LW_POOL_C] / 2, CHANNEL_GROUP);
    else if (take[LW_POOL_W] > 1)
        take[LW_POOL_W] = (take[LW_POOL_W] + 1) / 2;
    else if (take[LW_POOL_C] > least_channels)
        take[LW_POOL_C] = (take[LW_POOL_C] + 1) / 2;
    else
        return false;
    return true;
}

static lw_status choose_blocks(lw_pool *pool) {
    const lw_call *call = pool->call;
    const int64_t taps_per_nanosecond = pool->stage.kind == LW_POOL_MEAN_FLOAT ? 8 : 40;
    pool->tasks =
        lw_task_count(call, lw_product(pool->views[OUT].elements, pool->positions + 2) / taps_per_nanosecond);
    for (unsigned i = 0; i < LW_POOL_AXES; i++)
        pool->take[i] = i <= LW_POOL_D ? 1 : pool->axes[i].out;
    for (;;) {
        pool->blocks = measure(pool);
        const int64_t bytes = pool->bytes[OUT] + pool->bytes[IN];
        const bool countable = bytes <= (int64_t)(SIZE_MAX / 4 / pool->tasks);
        const bool fits = countable && lw_within_budget(call, pool->tasks, (size_t)bytes);
        const bool is_coarse =
            bytes > STAGED_BYTES || (pool->tasks > 1 && pool->blocks < (int64_t)pool->tasks * ITEMS_PER_TASK);
        if ((is_coarse || !fits) && shrink(pool, fits ? CHANNEL_GROUP / 2 : 1))
            continue;
        if (fits)
            return LW_OK;
        if (pool->tasks == 1)
            return lw_refuse_budget(call, countable ? (size_t)bytes : SIZE_MAX / 4);
        pool->tasks--;
    }
}

lw_status lw_plan_pool(lw_pool *pool) {
    static const char *const names[] = {"pool_max", "pool_mean", "pool_mean_global", "pool_mean_fixed"};
    lw_needs *needs = pool->call->needs;
    choose_kernel(pool);
    lw_name_kernel(pool->call, pool->planes ? "pool_mean_planes" : names[pool->stage.kind],
                   lw_is_int16_pool(pool) ? pool->folding.kernel->tier : pool->kernel->tier);
    if (pool->views[OUT].elements == 0)
        return LW_OK;
    LW_TRY(choose_blocks(pool));
    needs->scratch_bytes = pool->tasks * (size_t)(pool->bytes[OUT] + pool->bytes[IN]);
    needs->flags =
        (pool->staged[IN] ? LW_INFO_INPUT_CONVERTED : 0) | (pool->staged[OUT] ? LW_INFO_OUTPUT_CONVERTED : 0);
    return LW_OK;
}
