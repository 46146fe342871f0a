/* Cuts each block of a pool's output into runs of pixels whose windows have one shape. A tensor
 * whose channels are not contiguous is staged: each block's part of it is copied through scratch. */
#include "abi/base/checked.h"
#include "dispatch/call/tasks.h"
#include "dispatch/convert/box.h"
#include "dispatch/rows/pool.h"

enum { OUT, IN };

/* The part of a tensor that a block touches. `data` is at `first`. */
typedef struct part {
    uint8_t *data;
    int64_t first[LW_POOL_AXES], count[LW_POOL_AXES];
    ptrdiff_t strides[LW_POOL_AXES];
} part;

ptrdiff_t lw_pool_stride(const lw_pool *pool, unsigned side, unsigned axis) {
    const unsigned own = pool->axes[axis].own[side];
    return own < LW_MAX_RANK && pool->views[side].elements ? (ptrdiff_t)pool->views[side].strides[own] : 0;
}

int64_t lw_pool_reach(const lw_pool_axis *axis, int64_t count) {
    return (count - 1) * axis->stride + (axis->window - 1) * axis->dilation + 1;
}

/* The taps of an output's window that lie in the input, and where the first of them is. */
static size_t clip_window(const lw_pool_axis *axis, int64_t output, int64_t *first) {
    const int64_t start = output * axis->stride - axis->pad;
    int64_t skipped = lw_max(-start, 0), end = axis->in - start;
    if (axis->dilation > 1) {
        skipped = lw_ceil_div(skipped, axis->dilation);
        end = lw_ceil_div(end, axis->dilation);
    }
    *first = start + skipped * axis->dilation;
    return (size_t)lw_max(lw_min(end, axis->window) - skipped, 0);
}

/* A few channels would leave most of a vector empty. So the bytes of dense pixels go as the channels of one
 * pixel, which gives a result for every position of the window, and those between the strides are dropped. */
static __attribute__((noinline)) void pool_every_position(const lw_pool *pool, const lw_pool_run *run) {
    uint8_t results[1024];
    const size_t step = (size_t)run->in_step, most = sizeof results / step;
    lw_pool_run wide = *run;
    wide.pixels = 1;
    wide.out = results;
    for (size_t first = 0; first < run->pixels; first += most) {
        const size_t pixels = lw_min_size(most, run->pixels - first);
        wide.in = run->in + first * step;
        wide.channels = (pixels - 1) * step + run->channels;
        pool->kernel->run(&wide, &pool->stage);
        lw_copy_runs(pool->call->tiers, run->out + (ptrdiff_t)first * run->out_step, run->out_step, results,
                     run->in_step, pixels, run->channels);
    }
}

static __attribute__((noinline)) void pool_int16(const lw_pool *pool, const lw_pool_run *run) {
    const lw_fold fold = {.kind = pool->stage.kind == LW_POOL_GREATEST ? LW_FOLD_EXTREME : LW_FOLD_SUM,
                          .dtype = LW_INT16,
                          .in = run->in,
                          .pixel_step = run->in_step,
                          .pixels = run->pixels,
                          .channels = run->channels,
                          .rank = run->taps[0] > 1 ? 3 : 2,
                          .taps = {run->taps[2], run->taps[1], run->taps[0]},
                          .strides = {run->tap_strides[2], run->tap_strides[1], run->tap_strides[0]},
                          .lines = run->taps[0] * run->taps[1]};
    lw_folding folding = pool->folding;
    folding.finish.divisor = run->divisor;
    lw_run_folding(&folding, &fold, run->out, run->out_step);
}

static void pool_pixels(const lw_pool *pool, const lw_pool_run *run, ptrdiff_t pixel_bytes) {
    enum { LONGEST_STEP = 16, FEWEST_PIXELS = 4 };
    if (lw_is_int16_pool(pool))
        pool_int16(pool, run);
    else if (!LW_FIRMWARE && run->in_step <= LONGEST_STEP && run->pixels >= FEWEST_PIXELS &&
             pixel_bytes == (ptrdiff_t)run->channels && pool->kernel != &lw_pool_scalar)
        pool_every_position(pool, run);
    else
        pool->kernel->run(run, &pool->stage);
}

/* One line of the output. `run` has its taps on D and H, and the offsets are those of the line. */
static void pool_line(const lw_pool *pool, const part *parts, lw_pool_run *run, ptrdiff_t in_offset,
                      uint8_t *out) {
    const lw_pool_axis *axis = &pool->axes[LW_POOL_W];
    const int64_t begin = parts[OUT].first[LW_POOL_W], end = begin + parts[OUT].count[LW_POOL_W];
    const ptrdiff_t pixel = parts[IN].strides[LW_POOL_W];
    for (int64_t w = begin; w < end; w += (int64_t)run->pixels) {
        int64_t first;
        run->taps[2] = clip_window(axis, w, &first);
        const size_t taps = run->taps[0] * run->taps[1] * run->taps[2];
        const bool inside = taps && run->taps[2] == (size_t)axis->window && w + 1 < end;
        run->pixels =
            inside ? (size_t)lw_min(end - w, (axis->in - first - lw_pool_reach(axis, 1)) / axis->stride + 1)
                   : 1;
        run->in_step = run->pixels > 1 ? (ptrdiff_t)axis->stride * pixel : 0;
        /* A window that lies wholly in the padding reads nothing, and any pointer serves. */
        run->in =
            taps ? parts[IN].data + in_offset + (ptrdiff_t)(first - parts[IN].first[LW_POOL_W]) * pixel : out;
        run->out = out + (ptrdiff_t)(w - begin) * run->out_step;
        run->divisor = pool->counts_padding ? pool->positions : taps ? (int32_t)taps : 1;
        pool_pixels(pool, run, pixel);
    }
}

static void pool_block(const lw_pool *pool, const part *parts) {
    const lw_pool_axis *axes = pool->axes;
    const part *in = &parts[IN], *out = &parts[OUT];
    lw_pool_run run = {.out_step = out->strides[LW_POOL_W], .channels = (size_t)out->count[LW_POOL_C]};
    for (unsigned i = LW_POOL_D; i <= LW_POOL_W; i++)
        run.tap_strides[i - LW_POOL_D] =
            axes[i].dilation < axes[i].in ? (ptrdiff_t)axes[i].dilation * in->strides[i] : 0;
    int64_t d, h;
    run.taps[0] = clip_window(&axes[LW_POOL_D], out->first[LW_POOL_D], &d);
    for (int64_t line = 0; line < out->count[LW_POOL_H]; line++) {
        run.taps[1] = clip_window(&axes[LW_POOL_H], out->first[LW_POOL_H] + line, &h);
        const int64_t offset = run.taps[0] && run.taps[1]
                                   ? (d - in->first[LW_POOL_D]) * in->strides[LW_POOL_D] +
                                         (h - in->first[LW_POOL_H]) * in->strides[LW_POOL_H]
                                   : 0;
        pool_line(pool, parts, &run, (ptrdiff_t)offset,
                  out->data + (ptrdiff_t)line * out->strides[LW_POOL_H]);
    }
}

static __attribute__((noinline)) void copy_part(const lw_pool *pool, unsigned side, const part *at) {
    lw_box box;
    lw_box_init(&box);
    for (unsigned i = 0; i < LW_POOL_AXES; i++) {
        const unsigned own = pool->axes[i].own[side];
        if (at->count[i] <= 0)
            return;
        if (own == LW_MAX_RANK)
            continue;
        box.origin[own] = at->first[i];
        box.extent[own] = at->count[i];
        box.strides[own] = at->strides[i];
    }
    if (side == IN)
        lw_read_box(pool->call->tiers, &pool->views[IN], &box, at->data);
    else
        lw_write_box(pool->call->tiers, &pool->views[OUT], &box, at->data);
}

static void locate(const lw_pool *pool, unsigned side, size_t task, part *at) {
    ptrdiff_t dense = lw_pool_element_bytes(pool), offset = 0;
    for (unsigned i = LW_POOL_AXES; i-- > 0;) {
        at->strides[i] = pool->staged[side] ? dense : lw_pool_stride(pool, side, i);
        dense *= pool->staged[side] ? (ptrdiff_t)lw_max(at->count[i], 0) : 1;
        offset += (ptrdiff_t)at->first[i] * at->strides[i];
    }
    if (pool->staged[side])
        at->data = pool->call->scratch + task * (size_t)(pool->bytes[OUT] + pool->bytes[IN]) +
                   (side == IN ? pool->bytes[OUT] : 0);
    else
        at->data = pool->views[side].data ? pool->views[side].data + offset : NULL;
}

static void run_item(const void *argument, size_t task, size_t item) {
    const lw_pool *pool = argument;
    part parts[2], *out = &parts[OUT], *in = &parts[IN];
    int64_t rest = (int64_t)item;
    for (unsigned i = LW_POOL_AXES; i-- > 0;) {
        const lw_pool_axis *axis = &pool->axes[i];
        const int64_t take = pool->take[i];
        out->first[i] = take == axis->out ? 0 : lw_take_digit(&rest, lw_ceil_div(axis->out, take)) * take;
        out->count[i] = lw_min(take, axis->out - out->first[i]);
        const int64_t start = out->first[i] * axis->stride - axis->pad;
        in->first[i] = lw_max(lw_min(start, axis->in - 1), 0);
        in->count[i] = lw_min(start + lw_pool_reach(axis, out->count[i]), axis->in) - in->first[i];
    }
    locate(pool, OUT, task, out);
    locate(pool, IN, task, in);
    if (pool->staged[IN])
        copy_part(pool, IN, in);
    if (pool->planes)
        pool->kernel->planes(&(lw_block){{{in->data, in->strides[LW_POOL_C], false}},
                                         out->data,
                                         1,
                                         (size_t)out->count[LW_POOL_C],
                                         (size_t)pool->positions},
                             &pool->stage);
    else
        pool_block(pool, parts);
    if (pool->staged[OUT])
        copy_part(pool, OUT, out);
}

void lw_run_pool(const lw_call *call, void *pool) {
    const lw_pool *own = pool;
    if (own->views[OUT].elements == 0)
        return;
    lw_run_items(call, own->tasks, (size_t)own->blocks, run_item, own);
    lw_zero_padding(&own->views[OUT]);
}
