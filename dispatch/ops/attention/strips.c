/* Brings keys and values before the microkernel, a strip at a time. */
#include "dispatch/ops/attention/unit.h"

void lw_fetch_strip(const unit *u, unsigned which, int64_t position, size_t column, size_t most,
                    lw_float_gemm_job *job) {
    const lw_attention_plan *plan = u->plan;
    const bool keys = which == LW_KEY;
    const lw_strip_store *store = keys ? &plan->key_store : &plan->value_store;
    const size_t width = plan->width, height = keys ? width : plan->depth;
    const size_t row = (size_t)position & (height - 1), inner = column & (width - 1);
    const int64_t first = position - (int64_t)row;
    lw_slab slab = {
        lw_attended_view(plan, which), {u->batch, u->key_head, position, (int64_t)column}, 1, most};
    if (!store->slots) {
        const lw_float_rows stored = lw_slab_in_place(&slab);
        job->ahead = job->weights =
            (lw_float_panels){stored.data, stored.stride, (ptrdiff_t)LW_FLOAT_PANEL * slab.view->type->bytes,
                              most, slab.view->dtype};
        job->ahead.data = first + (int64_t)height < u->keys.to
                              ? stored.data + (ptrdiff_t)(height - row) * stored.stride
                              : NULL;
        return;
    }
    const size_t across = keys ? 1 : (plan->value_size + width - 1) / width;
    const lw_strip_tag wanted = {u->batch * plan->key_heads + u->key_head + 1,
                                 position / (int64_t)height * (int64_t)across + (int64_t)(column / width)};
    const size_t slot = (size_t)lw_min(wanted.number, (int64_t)store->slots - 1);
    lw_strip_tag *tag = (lw_strip_tag *)(u->own + store->tags) + slot;
    uint8_t *strip = u->own + store->strips + slot * store->slot_bytes;
    const size_t stride = store->stride;
    job->weights = (lw_float_panels){strip + (keys ? row * FLOAT : row * stride + inner * FLOAT),
                                     (ptrdiff_t)stride, (ptrdiff_t)LW_FLOAT_PANEL * FLOAT,
                                     lw_min_size(most, width - (keys ? row : inner)), LW_FP32};
    if (tag->head == wanted.head && tag->number == wanted.number)
        return;
    *tag = wanted;
    slab.origin[2] = first;
    slab.origin[3] -= (int64_t)inner;
    slab.rows = (size_t)lw_min((int64_t)height, u->length - first);
    slab.columns = keys ? plan->size : lw_min_size(width, plan->value_size - (column - inner));
    lw_read_slab(plan->tiers, &slab, strip, (ptrdiff_t)stride, keys, u->own + plan->narrow);
}
