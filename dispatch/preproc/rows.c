/* Takes the kernels over the rows of the output. */
#include "dispatch/preproc/plan.h"

#include "abi/base/checked.h"
#include "dispatch/call/tasks.h"

/* The last pixel is repeated up to a whole step. */
static void find_columns(const lw_preproc_plan *plan, lw_strip *strip) {
    const lw_span *span = &plan->preproc->spans[LW_X];
    int32_t *columns = lw_strip_buffer(strip, plan->layout.columns);
    int16_t *weights = lw_strip_buffer(strip, plan->layout.weights);
    const int32_t first = strip->left + strip->margin - span->lead;
    lw_sample sample = {0};
    for (int32_t i = 0; i < (int32_t)strip->count; i++) {
        if (i < strip->shown)
            sample = lw_sample_at(span, plan->preproc->params.interpolation, first + i);
        weights[i] = sample.weight;
        *columns++ = sample.first;
        if (plan->blends)
            *columns++ = sample.second;
    }
}

static void prepare_strip(const lw_preproc_plan *plan, lw_strip *strip, int32_t left) {
    const lw_span *span = &plan->preproc->spans[LW_X];
    strip->left = left;
    strip->width = (int32_t)lw_min(plan->strip_width, span->target - left);
    strip->margin = (int32_t)lw_max(0, lw_min(span->lead - left, strip->width));
    strip->shown =
        (int32_t)lw_max(0, lw_min(span->lead + span->resized - left, strip->width) - strip->margin);
    strip->count = (size_t)lw_round_up(strip->shown, LW_PIXEL_STEP);
    if (plan->smooths) {
        lw_start_smoothing(plan, strip);
        return;
    }
    find_columns(plan, strip);
    lw_prepare_taps(plan, strip, strip->count << plan->blends);
}

/* A row of the frame, resized across. Two are kept, and that of row `keep` is not replaced. */
static const int16_t *levels_of(const lw_row_worker *at, int32_t y, int32_t keep) {
    const lw_strip_layout *layout = &at->plan->layout;
    lw_strip *strip = at->strip;
    const bool kept = strip->level_rows[0] == y || strip->level_rows[1] == y;
    const unsigned slot = kept ? strip->level_rows[1] == y : strip->level_rows[0] == keep;
    int16_t *levels = lw_strip_buffer(strip, layout->levels[slot]);
    if (kept)
        return levels;
    uint8_t *taps = lw_strip_buffer(strip, layout->taps);
    uint8_t *const planes[] = {taps, taps + 2 * layout->pitch, taps + 4 * layout->pitch};
    lw_read_taps(at, y, planes);
    for (size_t c = 0; c < at->colors; c++)
        at->plan->kernels->blend_across(taps + 2 * c * layout->pitch, lw_strip_buffer(strip, layout->weights),
                                        levels + c * layout->pitch, strip->count);
    strip->level_rows[slot] = y;
    return levels;
}

static void resize_row(const lw_row_worker *at, int32_t resized) {
    const lw_preproc_plan *plan = at->plan;
    if (plan->smooths) {
        lw_smooth_row(at, resized);
        return;
    }
    const lw_sample sample =
        lw_sample_at(&plan->preproc->spans[LW_Y], plan->preproc->params.interpolation, resized);
    if (!plan->blends) {
        lw_read_taps(at, sample.first, at->shown);
        return;
    }
    const int16_t *upper = levels_of(at, sample.first, sample.second);
    const int16_t *lower = levels_of(at, sample.second, sample.first);
    for (size_t c = 0, start = 0; c < at->colors; c++, start += plan->layout.pitch)
        plan->kernels->blend_down(upper + start, lower + start, sample.weight, at->shown[c],
                                  at->strip->count);
}

/* The kernels run past the picture's end, so the fill comes last. */
static void make_row(const lw_row_worker *at, int32_t y) {
    const lw_preproc_plan *plan = at->plan;
    const lw_span *span = &plan->preproc->spans[LW_Y];
    const lw_strip *strip = at->strip;
    const unsigned channels = plan->preproc->channels;
    const int32_t shown = y >= span->lead && y < span->lead + span->resized ? strip->shown : 0;
    const int32_t end = strip->margin + shown;
    if (shown) {
        resize_row(at, y - span->lead);
        for (unsigned c = at->colors; c < channels; c++)
            memcpy(at->shown[c], at->shown[0], strip->count);
    }
    for (size_t c = 0; c < channels; c++) {
        uint8_t *picture = at->pixels[c] + strip->margin;
        if (shown && plan->offsets[c] < 0)
            plan->lookup->run(
                &(lw_block){.in[0].data = picture, .out = picture, .rows = 1, .columns = strip->count},
                plan->tables + c * LW_TABLE_BYTES);
        else if (shown && plan->offsets[c])
            plan->kernels->offset(picture, (uint8_t)plan->offsets[c], strip->count);
        if (strip->margin)
            memset(at->pixels[c], plan->fill[c], (size_t)strip->margin);
        if (end < strip->width)
            memset(at->pixels[c] + end, plan->fill[c], (size_t)(strip->width - end));
    }
}

static void store_row(const lw_row_worker *at, uint8_t *target, ptrdiff_t channel_stride) {
    const lw_preproc_plan *plan = at->plan;
    const size_t width = (size_t)at->strip->width;
    if (plan->interleaved) {
        uint8_t *packed = plan->by_table ? target : lw_strip_buffer(at->strip, plan->layout.packed);
        plan->kernels->interleave(at->pixels, packed, width);
        if (!plan->by_table)
            plan->kernels->normalize(packed, plan->normalizations, target, 3 * width);
        return;
    }
    for (ptrdiff_t c = 0; c < (ptrdiff_t)plan->preproc->channels; c++) {
        if (plan->by_table)
            memcpy(target + c * channel_stride, at->pixels[c], width);
        else
            plan->kernels->normalize(at->pixels[c], &plan->normalizations[c], target + c * channel_stride,
                                     width);
    }
}

static void write_directly(const lw_row_worker *at, int32_t top, int32_t bottom) {
    const lw_picture *output = &at->plan->preproc->output;
    const ptrdiff_t corner = (ptrdiff_t)at->frame * lw_picture_stride(output, LW_FRAME) +
                             at->strip->left * lw_picture_stride(output, LW_X);
    for (int32_t y = top; y < bottom; y++) {
        make_row(at, y);
        store_row(at, output->view.data + (corner + y * lw_picture_stride(output, LW_Y)),
                  lw_picture_stride(output, LW_CHANNEL));
    }
}

static void write_block(const lw_row_worker *at, int32_t top, int32_t rows) {
    const lw_preproc_plan *plan = at->plan;
    const lw_picture *output = &plan->preproc->output;
    const ptrdiff_t bytes = plan->by_table ? 1 : sizeof(float), width = at->strip->width;
    const ptrdiff_t pixel = plan->interleaved ? 3 * bytes : bytes, row = width * pixel;
    const ptrdiff_t strides[] = {pixel, row, plan->interleaved ? bytes : rows * row, 0};
    const int32_t extents[] = {(int32_t)width, rows, (int32_t)plan->preproc->channels, 1};
    const int64_t origins[] = {at->strip->left, top, 0, at->frame};
    uint8_t *block = lw_strip_buffer(at->strip, plan->layout.block);
    for (int32_t y = 0; y < rows; y++) {
        make_row(at, top + y);
        store_row(at, block + y * row, strides[LW_CHANNEL]);
    }
    lw_box box;
    lw_box_init(&box);
    for (unsigned which = 0; which < LW_PICTURE_AXES; which++) {
        const unsigned axis = output->axis[which];
        if (axis == LW_NOT_AN_AXIS)
            continue;
        box.origin[axis] = origins[which];
        box.extent[axis] = extents[which];
        box.strides[axis] = strides[which];
    }
    lw_convert_box(&plan->writer, &box, block);
}

static lw_strip *strip_of(const lw_preproc_plan *plan, size_t task) {
    return (lw_strip *)(plan->scratch + task * plan->layout.bytes);
}

static void start_work(lw_row_worker *at, int32_t left) {
    const lw_preproc_plan *plan = at->plan;
    const lw_preproc_params *params = &plan->preproc->params;
    lw_strip *strip = at->strip;
    if (strip->left != left)
        prepare_strip(plan, strip, left);
    strip->level_rows[0] = strip->level_rows[1] = strip->kept_rows[0] = strip->kept_rows[1] = -1;
    at->colors = params->color_in == LW_COLOR_GRAY8 ? 1 : plan->preproc->channels;
    for (unsigned c = 0; c < 3; c++) {
        at->pixels[c] = lw_strip_buffer(strip, plan->layout.pixels + c * plan->layout.pitch);
        at->shown[params->color_out == LW_COLOR_BGR ? 2 - c : c] = at->pixels[c] + strip->margin;
    }
}

/* Strips change slowest, as each needs its own windows. */
static void run_item(const void *job, size_t task, size_t item) {
    const lw_preproc_plan *plan = job;
    int64_t rest = (int64_t)item;
    const int32_t top = (int32_t)lw_take_digit(&rest, (int64_t)plan->bands) * plan->band_rows;
    const int32_t bottom = (int32_t)lw_min(top + plan->band_rows, plan->preproc->spans[LW_Y].target);
    lw_row_worker at = {.plan = plan,
                        .strip = strip_of(plan, task),
                        .frame = lw_take_digit(&rest, lw_picture_size(&plan->preproc->output, LW_FRAME))};
    start_work(&at, (int32_t)rest * plan->strip_width);
    if (plan->direct) {
        write_directly(&at, top, bottom);
        return;
    }
    for (int32_t y = top; y < bottom; y += plan->block_rows)
        write_block(&at, y, (int32_t)lw_min(plan->block_rows, bottom - y));
}

void lw_run_preproc(const lw_call *call, const lw_preproc_plan *plan) {
    const lw_picture *output = &plan->preproc->output;
    for (size_t task = 0; task < plan->tasks; task++)
        strip_of(plan, task)->left = -1;
    const size_t items = plan->strips * (size_t)lw_picture_size(output, LW_FRAME) * plan->bands;
    lw_run_items(call, plan->tasks, items, run_item, plan);
    if (plan->direct)
        lw_zero_padding(&output->view);
    else
        lw_finish_boxes(&plan->writer);
}
