/* Tables with several rows. */
#include "loops.h"

/* B's elements choose the rows of the table. */
static void look_up_pairs(const ep_block *part, const void *table) {
    const ep_block at = *part;
    for (int64_t row = 0; row < at.rows; row++) {
        const uint8_t *a = at.data[EP_A] + row * at.row_strides[EP_A],
                      *b = at.data[EP_B] + row * at.row_strides[EP_B];
        uint8_t *y = at.data[EP_Y] + row * at.row_strides[EP_Y];
        for (int64_t i = 0; i < at.columns; i++)
            y[i * at.steps[EP_Y]] =
                ((const uint8_t *)table)[b[i * at.steps[EP_B]] * LW_TABLE_BYTES + a[i * at.steps[EP_A]]];
    }
}

/* B's elements are the rows of the table. */
static void look_up_channels(const ep_block *part, const void *unused) {
    enum { UNROLLED = 8 };
    const ep_block at = *part;
    const bool dense = at.steps[EP_Y] == 1 && at.steps[EP_A] == 1 && at.steps[EP_B] == LW_TABLE_BYTES;
    (void)unused;
    for (int64_t row = 0; row < at.rows; row++) {
        const uint8_t *a = at.data[EP_A] + row * at.row_strides[EP_A],
                      *b = at.data[EP_B] + row * at.row_strides[EP_B];
        uint8_t *y = at.data[EP_Y] + row * at.row_strides[EP_Y];
        int64_t i = 0;
        for (; dense && i + UNROLLED <= at.columns; i += UNROLLED)
            for (int64_t j = i; j < i + UNROLLED; j++)
                y[j] = b[j * LW_TABLE_BYTES + a[j]];
        for (; i < at.columns; i++)
            y[i * at.steps[EP_Y]] = b[i * at.steps[EP_B] + a[i * at.steps[EP_A]]];
    }
}

OrtStatus *ep_run_lookup(const ep_tensors *tensors, const lw_context *context, const ep_step *step) {
    /* The rows of the table that a block reads stay in the first-level cache. */
    enum { BLOCK_ELEMENTS = 8192, BLOCK_CHANNELS = 64 };
    const bool pairs = step->b.value != NONE;
    ep_sweep self = {{ep_view_of(tensors, step->y.value), ep_view_of(tensors, step->a.value)},
                     .count = EP_VIEWS,
                     .run = pairs ? look_up_pairs : look_up_channels,
                     .detail = step->table};
    ep_view *views = self.views;
    if (pairs) {
        views[EP_B] = ep_view_of(tensors, step->b.value);
    } else {
        const ep_shape rows = ep_place_rows(step, tensors->shapes);
        views[EP_B] = ep_dense_view(LW_UINT8, step->table, &rows);
        views[EP_B].strides[0] = LW_TABLE_BYTES;
    }
    ep_cut_sweep(&self, BLOCK_ELEMENTS);
    if (!pairs && views[EP_B].strides[views->shape.rank - 1] && self.columns > BLOCK_CHANNELS) {
        self.columns = BLOCK_CHANNELS;
        self.rows = BLOCK_ELEMENTS / BLOCK_CHANNELS;
    }
    return ep_run_sweep(context, &self);
}
