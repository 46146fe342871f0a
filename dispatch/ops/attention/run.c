/* The three steps of a unit, and how tasks share them. */
#include "abi/base/checked.h"
#include "dispatch/call/scratch.h"
#include "dispatch/call/tasks.h"
#include "dispatch/convert/box.h"
#include "dispatch/ops/attention/attention.h"

enum { FLOAT = sizeof(float) };

typedef struct span {
    int64_t from, to;
} span;

typedef struct unit {
    const lw_attention_plan *plan;
    uint8_t *own; /* The task's scratch. */
    int64_t batch, key_head, head, query;
    size_t heads, queries, rows;
    int64_t position; /* Of its first query. */
    int64_t length;   /* The keys of its batch entry. */
    span keys;        /* The positions that its scores cover. */
    float *normalizers, *scores;
} unit;

/* Lengths were checked when they were bound. The clamps keep to the buffers even if they change meanwhile. */
static int64_t past_of(const lw_attention_plan *plan, int64_t batch) {
    const int64_t past =
        lw_read_length(plan->tiers, &plan->views[LW_PAST_LENGTHS], batch, plan->params.past_length);
    return lw_max(
        0, lw_min(past, plan->cached ? plan->positions - plan->views[LW_KEY].sizes[2] : LW_MAX_ELEMENTS));
}

static span keys_seen(const unit *u, size_t query) {
    const int64_t position = u->position + (int64_t)query, window = u->plan->params.window;
    const int64_t end = u->plan->params.causal ? position + 1 : window ? position + window : u->length;
    const int64_t to = lw_min(end, u->length);
    return (span){window ? lw_min(to, lw_max(0, position - window + 1)) : 0, to};
}

static void open_unit(const lw_attention_plan *plan, size_t task, size_t index, unit *u) {
    int64_t rest = (int64_t)index;
    u->plan = plan;
    u->own = plan->scratch + task * plan->task_bytes;
    u->query = lw_take_digit(&rest, plan->query_blocks) * (int64_t)plan->unit_queries;
    const int64_t member = lw_take_digit(&rest, plan->head_blocks) * (int64_t)plan->unit_heads;
    u->key_head = lw_take_digit(&rest, plan->key_heads);
    u->batch = rest;
    u->head = u->key_head * plan->group + member;
    u->queries = (size_t)lw_min((int64_t)plan->unit_queries, plan->queries - u->query);
    u->heads = (size_t)lw_min((int64_t)plan->unit_heads, plan->group - member);
    u->rows = u->heads * u->queries;

    const int64_t past = past_of(plan, u->batch);
    const int64_t held = plan->views[LW_KEY].sizes[2] + (plan->cached ? past : 0);
    u->length =
        lw_max(0, lw_min(held, lw_read_length(plan->tiers, &plan->views[LW_KEY_LENGTHS], u->batch, held)));
    if (plan->mask_positions != LW_ANY_SIZE)
        u->length = lw_min(u->length, plan->mask_positions);
    u->position = past + u->query;
    u->keys = (span){keys_seen(u, 0).from & -LW_KEY_BLOCK, keys_seen(u, u->queries - 1).to};
    uint8_t *shared =
        plan->scratch + plan->tasks * plan->task_bytes + (plan->in_steps ? index : task) * plan->unit_bytes;
    u->normalizers = (float *)shared;
    u->scores = (float *)(shared + plan->scores);
}

static float *score_at(const unit *u, size_t row, int64_t position) {
    return u->scores + row * u->plan->score_stride + (size_t)(position - u->keys.from);
}

/* Part `part` of `parts` of a span, cut at multiples of LW_KEY_BLOCK from its start. */
static span part_of(span whole, size_t part, size_t parts) {
    const int64_t step = lw_round_up(lw_ceil_div(whole.to - whole.from, (int64_t)parts), LW_KEY_BLOCK);
    const int64_t from = lw_min(whole.to, whole.from + (int64_t)part * step);
    return (span){from, lw_min(whole.to, from + step)};
}

static lw_float_panels as_panels(const uint8_t *data, ptrdiff_t stride, size_t columns,
                                 const lw_view *stored) {
    const ptrdiff_t element = stored ? stored->type->bytes : FLOAT;
    return (lw_float_panels){data, stride, LW_FLOAT_PANEL * element, columns,
                             stored ? stored->dtype : LW_FP32};
}

/* The keys, transposed, or the values, from one element to at most the end of the strip that holds it. */
static lw_float_panels fetch_strip(const unit *u, unsigned which, int64_t position, size_t column,
                                   size_t most) {
    const lw_attention_plan *plan = u->plan;
    const bool keys = which == LW_KEY;
    const lw_strip_store *store = keys ? &plan->key_store : &plan->value_store;
    const size_t side = plan->side, row = (size_t)position & (side - 1), inner = column & (side - 1);
    const size_t across = keys ? 1 : (plan->value_size + side - 1) / side;
    const lw_strip_tag wanted = {u->batch * plan->key_heads + u->key_head + 1,
                                 position / (int64_t)side * (int64_t)across + (int64_t)(column / side)};
    const size_t slot = (size_t)lw_min(wanted.number, (int64_t)store->slots - 1);
    lw_strip_tag *tag = (lw_strip_tag *)(u->own + store->tags) + slot;
    uint8_t *strip = u->own + store->strips + slot * store->slot_bytes;
    const size_t width = keys ? side : lw_min_size(side, lw_align(plan->value_size, LW_FLOAT_PANEL));
    if (tag->head != wanted.head || tag->number != wanted.number) {
        const int64_t first = position - (int64_t)row;
        const lw_slab slab = {lw_attended_view(plan, which),
                              {u->batch, u->key_head, first, (int64_t)(column - inner)},
                              (size_t)lw_min((int64_t)side, u->length - first),
                              keys ? plan->size : lw_min_size(side, plan->value_size - (column - inner))};
        lw_read_slab(plan->tiers, &slab, strip, (ptrdiff_t)(width * FLOAT), keys, u->own + plan->narrow);
        *tag = wanted;
    }
    return as_panels(strip + (keys ? row : row * width + inner) * FLOAT, (ptrdiff_t)(width * FLOAT),
                     lw_min_size(most, side - (keys ? row : inner)), NULL);
}

/* The last keys, which do not fill the kernel's block, are copied and padded with zeros. */
static void score_in_place(const unit *u, span keys) {
    const lw_attention_plan *plan = u->plan;
    const size_t count = (size_t)(keys.to - keys.from), rest = count % LW_KEY_BLOCK;
    lw_slab slab = {lw_attended_view(plan, LW_KEY), {u->batch, u->key_head, keys.from}, rest, plan->size};
    const lw_float_rows stored = lw_slab_in_place(&slab);
    lw_score_job job = {.queries = (const float *)(u->own + plan->rows),
                        .keys = stored.data,
                        .scores = score_at(u, 0, keys.from),
                        .key_stride = stored.stride,
                        .score_stride = (ptrdiff_t)(plan->score_stride * FLOAT),
                        .rows = u->rows,
                        .count = count - rest,
                        .size = plan->size,
                        .dtype = slab.view->dtype};
    if (job.count)
        plan->kernel->score(&job);
    if (!rest)
        return;
    uint8_t *block = u->own + plan->key_store.strips;
    const size_t stride = plan->size * FLOAT;
    slab.origin[2] += (int64_t)job.count;
    lw_read_slab(plan->tiers, &slab, block, (ptrdiff_t)stride, false, NULL);
    memset(block + rest * stride, 0, (LW_KEY_BLOCK - rest) * stride);
    job.keys = block;
    job.key_stride = (ptrdiff_t)stride;
    job.scores += job.count;
    job.count = LW_KEY_BLOCK;
    job.dtype = LW_FP32;
    plan->kernel->score(&job);
}

static void score(const unit *u, span keys) {
    const lw_attention_plan *plan = u->plan;
    const size_t stride = plan->size * FLOAT;
    if (keys.from == keys.to)
        return;
    for (size_t head = 0; head < u->heads; head++) {
        const lw_slab slab = {
            &plan->views[LW_QUERY], {u->batch, u->head + (int64_t)head, u->query}, u->queries, plan->size};
        const lw_float_rows given =
            lw_fetch_slab(plan->tiers, &slab, u->own + plan->sums, u->own + plan->narrow);
        const lw_float_rows scaled = {u->own + plan->rows + head * u->queries * stride, (ptrdiff_t)stride,
                                      u->queries, plan->size};
        plan->kernel->scale(&scaled, given.data, given.stride, &plan->params.scale, 0);
    }
    if (!plan->key_store.slots) {
        score_in_place(u, keys);
        return;
    }
    lw_float_gemm_job job = {.input = u->own + plan->rows,
                             .input_stride = (ptrdiff_t)stride,
                             .sums_stride = (ptrdiff_t)(plan->score_stride * FLOAT),
                             .rows = u->rows,
                             .k = plan->size};
    for (int64_t at = keys.from; at < keys.to; at += (int64_t)job.weights.columns) {
        job.weights = fetch_strip(u, LW_KEY, at, 0, (size_t)(keys.to - at));
        job.sums = (uint8_t *)score_at(u, 0, at);
        plan->gemm->multiply(&job);
    }
}

/* The mask of a row, for all of the unit's positions. */
static const uint8_t *fetch_mask(const unit *u, size_t row) {
    const lw_attention_plan *plan = u->plan;
    const size_t count = (size_t)(u->keys.to - u->keys.from);
    const lw_slab slab = {&plan->views[LW_MASK],
                          {u->batch, u->head + (int64_t)(row / u->queries),
                           u->query + (int64_t)(row % u->queries), u->keys.from},
                          1,
                          plan->mask_positions != LW_ANY_SIZE ? count : 1};
    float *buffer = (float *)(u->own + plan->mask_row);
    const uint8_t *mask = lw_fetch_slab(plan->tiers, &slab, (uint8_t *)buffer, u->own + plan->narrow).data;
    if (plan->mask_positions != LW_ANY_SIZE)
        return mask;
    const float for_all = lw_load_f32(mask);
    for (size_t i = 0; i < count; i++)
        buffer[i] = for_all;
    return (const uint8_t *)buffer;
}

static void weigh(const unit *u, size_t from_row, size_t to_row) {
    const lw_attention_plan *plan = u->plan;
    const lw_view *mask_view = &plan->views[LW_MASK];
    const uint8_t *mask = NULL;
    for (size_t row = from_row, query = row % u->queries; row < to_row; row++) {
        const span seen = keys_seen(u, query);
        query = query + 1 < u->queries ? query + 1 : 0;
        const size_t before = (size_t)(seen.from - u->keys.from), count = (size_t)(seen.to - seen.from);
        float *scores = score_at(u, row, seen.from);
        if (count && mask_view->dtype) {
            if (!mask || plan->mask_varies)
                mask = fetch_mask(u, row);
            plan->kernel->mask(scores, mask + before * FLOAT, count, !mask_view->type->is_float);
        }
        u->normalizers[row] = count ? plan->kernel->weigh(scores, count) : 0;
        if (before)
            memset(scores - before, 0, before * FLOAT);
        if (seen.to < u->keys.to)
            memset(scores + count, 0, (size_t)(u->keys.to - seen.to) * FLOAT);
    }
}

/* Adds the weighted values at `keys` to the sums of some rows, or if they start afresh replaces those. */
static void add_values(const unit *u, size_t row, size_t rows, span keys, span columns, bool afresh) {
    const lw_attention_plan *plan = u->plan;
    const lw_view *values = lw_attended_view(plan, LW_VALUE);
    lw_float_gemm_job job = {.input_stride = (ptrdiff_t)(plan->score_stride * FLOAT),
                             .sums_stride = (ptrdiff_t)(plan->value_size * FLOAT),
                             .rows = rows,
                             .accumulate = !afresh};
    for (int64_t at = keys.from; at < keys.to; at += (int64_t)job.k, job.accumulate = true) {
        job.input = (const uint8_t *)score_at(u, row, at);
        job.k = (size_t)(lw_min(keys.to, (at | (int64_t)(plan->side - 1)) + 1) - at);
        for (size_t column = (size_t)columns.from; column < (size_t)columns.to;
             column += job.weights.columns) {
            const size_t left = (size_t)columns.to - column;
            if (plan->value_store.slots) {
                job.weights = fetch_strip(u, LW_VALUE, at, column, left);
            } else {
                const lw_float_rows stored =
                    lw_slab_in_place(&(lw_slab){values, {u->batch, u->key_head, at, (int64_t)column}, 1, 1});
                job.ahead = job.weights = as_panels(stored.data, stored.stride, left, values);
                if (at + 2 * (int64_t)job.k <= keys.to)
                    job.ahead.data += (ptrdiff_t)job.k * stored.stride;
            }
            job.sums = u->own + plan->sums + (row * plan->value_size + column) * FLOAT;
            plan->gemm->multiply(&job);
        }
    }
}

/* Whole tiles multiply hidden values by a weight of 0, which changes no sum unless the value is infinite or
 * NaN, and then makes it NaN. So a row with a NaN is summed again, without those values. */
static void sum_again(const unit *u, size_t row, span columns) {
    float *sums = (float *)(u->own + u->plan->sums) + row * u->plan->value_size;
    bool any = false;
    for (int64_t i = columns.from; i < columns.to; i++)
        any |= __builtin_isnan(sums[i]);
    if (!any)
        return;
    memset(sums + columns.from, 0, (size_t)(columns.to - columns.from) * FLOAT);
    for (span run = {u->keys.from, 0}; run.from < u->keys.to; run.from = run.to + 1) {
        for (run.to = run.from; run.to < u->keys.to && *score_at(u, row, run.to) != 0;)
            run.to++;
        add_values(u, row, 1, run, columns, false);
    }
    for (int64_t i = columns.from; i < columns.to; i++)
        if (__builtin_isnan(sums[i]))
            sums[i] = __builtin_nanf("");
}

static void mix(const unit *u, span columns) {
    const lw_attention_plan *plan = u->plan;
    const size_t count = (size_t)(columns.to - columns.from), stride = plan->value_size * FLOAT;
    if (!count)
        return;
    if (u->keys.from == u->keys.to)
        memset(u->own + plan->sums, 0, u->rows * stride);
    add_values(u, 0, u->rows, u->keys, columns, true);
    const bool in_place = lw_has_float_rows(&plan->views[LW_ATTENDED]);
    for (size_t head = 0, row = 0; head < u->heads; head++, row += u->queries) {
        const lw_slab slab = {&plan->views[LW_ATTENDED],
                              {u->batch, u->head + (int64_t)head, u->query, columns.from},
                              u->queries,
                              count};
        const lw_float_rows target =
            in_place ? lw_slab_in_place(&slab)
                     : (lw_float_rows){u->own + plan->rows, (ptrdiff_t)stride, u->queries, count};
        const uint8_t *sums = u->own + plan->sums + row * stride + (size_t)columns.from * FLOAT;
        if (plan->kernel->scale(&target, sums, (ptrdiff_t)stride, u->normalizers + row, 1)) {
            for (size_t i = 0; i < u->queries; i++)
                sum_again(u, row + i, columns);
            plan->kernel->scale(&target, sums, (ptrdiff_t)stride, u->normalizers + row, 1);
        }
        if (!in_place)
            lw_write_slab(plan->tiers, &slab, &target);
    }
}

enum { SCORE = 1, WEIGH = 2, MIX = 4 };

/* An item takes `steps` for one of the `parts` of a unit. */
typedef struct job {
    const lw_attention_plan *plan;
    unsigned steps;
    size_t parts;
} job;

static void run_item(const void *argument, size_t task, size_t item) {
    const job *work = argument;
    const size_t parts = work->parts, part = item % parts;
    unit u;
    open_unit(work->plan, task, item / parts, &u);
    if (work->steps & SCORE)
        score(&u, part_of(u.keys, part, parts));
    if (work->steps & WEIGH)
        weigh(&u, u.rows * part / parts, u.rows * (part + 1) / parts);
    if (work->steps & MIX)
        mix(&u, part_of((span){0, (int64_t)work->plan->value_size}, part, parts));
}

/* Stores the new keys and values of one key head. */
static void append(const void *argument, size_t task, size_t item) {
    const lw_attention_plan *plan = argument;
    uint8_t *own = plan->scratch + task * plan->task_bytes;
    const int64_t batch = (int64_t)item / plan->key_heads, head = (int64_t)item % plan->key_heads;
    const int64_t past = past_of(plan, batch), count = plan->views[LW_KEY].sizes[2];
    const int64_t step = (int64_t)(plan->unit_queries * plan->unit_heads);
    for (unsigned which = LW_KEY; which <= LW_VALUE; which++) {
        for (int64_t at = 0; at < count; at += step) {
            const lw_view *view = &plan->views[which];
            lw_slab slab = {
                view, {batch, head, at}, (size_t)lw_min(step, count - at), (size_t)view->sizes[3]};
            const lw_float_rows floats =
                lw_fetch_slab(plan->tiers, &slab, own + plan->rows, own + plan->narrow);
            slab.view = lw_attended_view(plan, which);
            slab.origin[2] += past;
            lw_write_slab(plan->tiers, &slab, &floats);
        }
    }
}

void lw_run_attention(const lw_call *call, const lw_attention_plan *plan) {
    const int64_t stored = plan->cached ? plan->views[LW_KEY].elements : 0;
    if (stored)
        lw_run_items(call, lw_min_size(plan->tasks, lw_task_count(call, stored / 4)),
                     (size_t)(plan->batch * plan->key_heads), append, plan);
    for (size_t task = 0; task < plan->tasks; task++) {
        uint8_t *own = plan->scratch + task * plan->task_bytes;
        memset(own + plan->key_store.tags, 0, plan->key_store.slots * sizeof(lw_strip_tag));
        memset(own + plan->value_store.tags, 0, plan->value_store.slots * sizeof(lw_strip_tag));
    }
    const size_t units = (size_t)plan->units;
    if (plan->in_steps) {
        const size_t parts = plan->tasks / (size_t)lw_gcd((int64_t)plan->tasks, plan->units);
        for (unsigned step = SCORE; step <= MIX; step *= 2)
            lw_run_items(call, plan->tasks, units * parts, run_item, &(job){plan, step, parts});
    } else {
        lw_run_items(call, plan->tasks, units, run_item, &(job){plan, SCORE | WEIGH | MIX, 1});
    }
    if (units)
        lw_zero_padding(&plan->views[LW_ATTENDED]);
}
