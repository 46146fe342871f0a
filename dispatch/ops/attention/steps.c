/* The three steps of a unit: scores, weights, and weighted sums of the values. */
#include "dispatch/ops/attention/unit.h"

/* The unit's values, if they lie as its keys do and can stay in a core's cache until they are summed. */
static const uint8_t *values_to_prefetch(const unit *u, const lw_slab *keys) {
    enum { MOST_BYTES = 1 << 20 };
    lw_slab values = *keys;
    values.view = lw_attended_view(u->plan, LW_VALUE);
    const bool suits =
        lw_has_contiguous_rows(values.view) && values.view->strides[2] == keys->view->strides[2] &&
        (int64_t)keys->rows == u->keys.to - u->keys.from && keys->rows <= MOST_BYTES / FLOAT / keys->columns;
    return suits ? lw_slab_in_place(&values).data : NULL;
}

/* Too few keys for the kernel are copied, and padded with zeros. */
static void score_in_place(const unit *u, span keys) {
    const lw_attention_plan *plan = u->plan;
    const lw_slab slab = {lw_attended_view(plan, LW_KEY),
                          {u->batch, u->key_head, keys.from},
                          (size_t)(keys.to - keys.from),
                          plan->size};
    const lw_float_rows stored = lw_slab_in_place(&slab);
    lw_score_job job = {.queries = (const float *)(u->own + plan->rows),
                        .keys = stored.data,
                        .values = values_to_prefetch(u, &slab),
                        .scores = score_at(u, 0, keys.from),
                        .key_stride = stored.stride,
                        .score_stride = (ptrdiff_t)(plan->score_stride * FLOAT),
                        .rows = u->rows,
                        .count = slab.rows,
                        .size = plan->size,
                        .dtype = slab.view->dtype};
    if (job.count < LW_KEY_BLOCK) {
        uint8_t *block = u->own + plan->key_store.strips;
        const size_t stride = plan->size * FLOAT;
        lw_read_slab(plan->tiers, &slab, block, (ptrdiff_t)stride, false, NULL);
        memset(block + job.count * stride, 0, (LW_KEY_BLOCK - job.count) * stride);
        job.keys = block;
        job.key_stride = (ptrdiff_t)stride;
        job.count = LW_KEY_BLOCK;
        job.dtype = LW_FP32;
    }
    plan->kernel->score(&job);
}

void lw_score_keys(const unit *u, span keys) {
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
        lw_fetch_strip(u, LW_KEY, at, 0, (size_t)(keys.to - at), &job);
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

void lw_weigh_rows(const unit *u, size_t from_row, size_t to_row) {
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
    lw_float_gemm_job job = {.input_stride = (ptrdiff_t)(plan->score_stride * FLOAT),
                             .sums_stride = (ptrdiff_t)(plan->value_size * FLOAT),
                             .rows = rows,
                             .accumulate = !afresh};
    for (int64_t at = keys.from; at < keys.to; at += (int64_t)job.k, job.accumulate = true) {
        job.input = (const uint8_t *)score_at(u, row, at);
        job.k = (size_t)(lw_min(keys.to, (at | (int64_t)(plan->depth - 1)) + 1) - at);
        for (size_t column = (size_t)columns.from; column < (size_t)columns.to;
             column += job.weights.columns) {
            lw_fetch_strip(u, LW_VALUE, at, column, (size_t)columns.to - column, &job);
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

void lw_sum_values(const unit *u, size_t from_row, size_t to_row, span columns) {
    const lw_attention_plan *plan = u->plan;
    const size_t count = (size_t)(columns.to - columns.from), stride = plan->value_size * FLOAT;
    if (!count || from_row == to_row)
        return;
    if (u->keys.from == u->keys.to)
        memset(u->own + plan->sums, 0, u->rows * stride);
    add_values(u, from_row, to_row - from_row, u->keys, columns, true);
    const bool in_place = lw_has_float_rows(&plan->views[LW_ATTENDED]);
    lw_slab slab = {&plan->views[LW_ATTENDED],
                    {u->batch, u->head + (int64_t)(from_row / u->queries), 0, columns.from},
                    0,
                    count};
    for (size_t row = from_row, query = row % u->queries; row < to_row;
         row += slab.rows, query = 0, slab.origin[1]++) {
        slab.origin[2] = u->query + (int64_t)query;
        slab.rows = lw_min_size(u->queries - query, to_row - row);
        const lw_float_rows target =
            in_place ? lw_slab_in_place(&slab)
                     : (lw_float_rows){u->own + plan->rows, (ptrdiff_t)stride, slab.rows, count};
        const uint8_t *sums = u->own + plan->sums + row * stride + (size_t)columns.from * FLOAT;
        if (plan->kernel->scale(&target, sums, (ptrdiff_t)stride, u->normalizers + row, 1)) {
            for (size_t i = 0; i < slab.rows; i++)
                sum_again(u, row + i, columns);
            plan->kernel->scale(&target, sums, (ptrdiff_t)stride, u->normalizers + row, 1);
        }
        if (!in_place)
            lw_write_slab(plan->tiers, &slab, &target);
    }
}
