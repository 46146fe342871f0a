/* Where the frame's channels lie, and how a strip's taps are gathered from them and get their colour. */
#include "dispatch/preproc/plan.h"

#include "abi/base/checked.h"

enum { MAX_FOOTPRINT = 8, HALF = LW_PIXEL_STEP / 2 };

/* By yuv_matrix and yuv_range: the standards' coefficients, rounded. */
static const lw_yuv_matrix matrices[2][2] = {
    {{19077, 13075, 3209, 6660, 16525, 16}, {16384, 11485, 2819, 5850, 14516, 0}},
    {{19077, 14686, 1747, 4366, 17305, 16}, {16384, 12901, 1535, 3835, 15201, 0}},
};

static int32_t footprint(const lw_frame_part *source) {
    return (int32_t)((source->channels - 1) * source->channel_step + 1);
}

/* Each window starts at a tap, and the next one past the last tap that fits. That bounds their number. */
static void reserve_windows(const lw_preproc_plan *plan, lw_frame_part *source) {
    const lw_span *span = &plan->preproc->spans[LW_X];
    const int64_t reach = (int64_t)((span->whole - 1) >> source->shift) * source->stride;
    const int64_t bytes = lw_magnitude(reach) + footprint(source);
    if (plan->kernels->tier == LW_TIER_SCALAR || bytes < LW_TAP_WINDOW || bytes > INT32_MAX / 2)
        return;
    source->low = (int32_t)lw_min(reach, 0);
    source->high = source->low + (int32_t)bytes;
    const int64_t steps = (plan->blends ? HALF / 2 : HALF) - 1;
    const int64_t apart = plan->smooths ? steps : steps * span->size / span->resized;
    const int64_t pixels = ((apart + 2) >> source->shift) + source->shift;
    const int64_t spread = lw_product(pixels, lw_magnitude(source->stride));
    source->window_room = (uint8_t)lw_min(HALF, spread / (LW_TAP_WINDOW + 1 - footprint(source)) + 1);
}

/* Channels that are `source.channel_step` apart go to the planes from `plane` on, in steps of `turn`. */
static void add_channels(lw_preproc_plan *plan, lw_frame_part source, unsigned channels, int plane,
                         int turn) {
    if (source.channel_step < 0) {
        source.offset += (ptrdiff_t)(channels - 1) * source.channel_step;
        source.channel_step = -source.channel_step;
        plane += (int)(channels - 1) * turn;
        turn = -turn;
    }
    const bool together = (channels - 1) * (int64_t)source.channel_step < MAX_FOOTPRINT;
    source.channels = (uint8_t)(together ? channels : 1);
    for (unsigned first = 0; first < channels; first += source.channels) {
        lw_frame_part *added = &plan->sources[plan->source_count++];
        *added = source;
        added->offset += (ptrdiff_t)first * source.channel_step;
        for (unsigned c = 0; c < source.channels; c++)
            added->planes[c] = (uint8_t)(plane + (int)(first + c) * turn);
        reserve_windows(plan, added);
        added->repeats = added > plan->sources && added[-1].stride == added->stride &&
                         added[-1].shift == added->shift && footprint(added - 1) == footprint(added);
    }
}

static lw_frame_part source_of(const lw_preproc *preproc, unsigned input) {
    const lw_picture *picture = &preproc->inputs[input];
    return (lw_frame_part){.input = (uint8_t)input,
                           .stride = lw_picture_stride(picture, LW_X),
                           .row_stride = lw_picture_stride(picture, LW_Y),
                           .frame_stride = lw_picture_stride(picture, LW_FRAME),
                           .channel_step = lw_picture_stride(picture, LW_CHANNEL),
                           .shift = input > 0};
}

static lw_frame_part stacked_chroma(const lw_preproc *preproc) {
    lw_frame_part chroma = source_of(preproc, 0);
    chroma.shift = 1;
    const int32_t height = preproc->spans[LW_Y].whole;
    chroma.offset = height * chroma.row_stride;
    if (preproc->params.color_in == LW_COLOR_NV12) {
        chroma.channel_step = chroma.stride;
        chroma.stride *= 2;
    } else {
        chroma.row_stride /= 2;
        chroma.channel_step = height / 2 * chroma.row_stride;
    }
    return chroma;
}

/* The planes are R, G, B or Y, U, V, whatever the order in the frame. */
void lw_find_sources(lw_preproc_plan *plan) {
    const lw_preproc *preproc = plan->preproc;
    const uint32_t color = preproc->params.color_in;
    const bool reversed = color == LW_COLOR_BGR;
    add_channels(plan, source_of(preproc, 0), color <= LW_COLOR_BGR ? 3 : 1, reversed ? 2 : 0,
                 reversed ? -1 : 1);
    if (!lw_is_yuv(color) || preproc->channels == 1)
        return;
    if (preproc->input_count == 1)
        add_channels(plan, stacked_chroma(preproc), 2, 1, 1);
    for (unsigned i = 1; i < preproc->input_count; i++)
        add_channels(plan, source_of(preproc, i), color == LW_COLOR_NV12 ? 2 : 1, (int)i, 1);
}

/* Covers half a step's taps with windows, lowest first, and leaves the others empty. Returns how many. */
static size_t cover(const lw_frame_part *source, const int32_t *columns, size_t half,
                    lw_tap_window *windows) {
    const int32_t last_start = source->high - LW_TAP_WINDOW, last_pick = LW_TAP_WINDOW - footprint(source);
    int32_t offsets[HALF], covered = source->low;
    for (size_t i = 0; i < HALF; i++)
        offsets[i] = (columns[half * HALF + i] >> source->shift) * (int32_t)source->stride;
    size_t used = 0;
    for (lw_tap_window *window = windows; window < windows + source->window_room; window++) {
        int32_t first = source->high;
        for (size_t i = 0; i < HALF; i++) {
            const int32_t offset = offsets[i] < covered ? INT32_MAX : offsets[i];
            first = offset < first ? offset : first;
        }
        used += first < source->high;
        /* An empty window reads the bytes of the one before, which are at hand. */
        const int32_t start =
            first == source->high ? window[-1].offsets[half] : (int32_t)lw_min(first, last_start);
        uint8_t picks[HALF];
        for (size_t i = 0; i < HALF; i++)
            picks[i] = ((offsets[i] >= first) & (offsets[i] <= start + last_pick))
                           ? (uint8_t)(offsets[i] - start)
                           : LW_NO_TAP;
        memcpy(window->picks + half * HALF, picks, HALF);
        window->offsets[half] = start;
        covered = start + last_pick + 1;
    }
    return used;
}

static void make_windows(const lw_frame_part *source, lw_tap_window *windows, lw_taps *taps) {
    taps->windows = windows;
    for (size_t i = 0; i < taps->count; i += LW_PIXEL_STEP, windows += source->window_room) {
        for (size_t half = 0; half < 2; half++) {
            const size_t used = cover(source, taps->columns + i, half, windows);
            taps->window_count = used > taps->window_count ? used : taps->window_count;
        }
    }
}

void lw_prepare_taps(const lw_preproc_plan *plan, lw_strip *strip, size_t count) {
    for (unsigned i = 0; i < plan->source_count; i++) {
        const lw_frame_part *source = &plan->sources[i];
        lw_taps *taps = &strip->taps[i];
        *taps = (lw_taps){.columns = lw_strip_buffer(strip, plan->layout.columns),
                          .stride = source->stride,
                          .channel_step = source->channel_step,
                          .shift = source->shift,
                          .channels = source->channels,
                          .count = count,
                          .window_room = source->window_room};
        if (source->repeats) {
            taps->windows = taps[-1].windows;
            taps->window_count = taps[-1].window_count;
        } else if (source->window_room) {
            make_windows(source, lw_strip_buffer(strip, plan->layout.windows[i]), taps);
        }
    }
}

void lw_read_taps(const lw_row_worker *at, int32_t y, uint8_t *const *planes) {
    const lw_preproc_plan *plan = at->plan;
    const lw_preproc_params *params = &plan->preproc->params;
    for (unsigned i = 0; i < plan->source_count; i++) {
        const lw_frame_part *source = &plan->sources[i];
        const ptrdiff_t row =
            (ptrdiff_t)at->frame * source->frame_stride + (y >> source->shift) * source->row_stride;
        uint8_t *const targets[] = {planes[source->planes[0]], planes[source->planes[1]],
                                    planes[source->planes[2]]};
        const lw_preproc_kernels *kernels = source->window_room ? plan->kernels : &lw_preproc_scalar;
        kernels->gather(source->data + (source->offset + row), &at->strip->taps[i], targets);
    }
    const size_t count = at->strip->taps[0].count;
    const lw_yuv_matrix *matrix = &matrices[params->yuv_matrix][params->yuv_range];
    if (lw_is_yuv(params->color_in) && at->colors == 3)
        plan->kernels->yuv_to_rgb(planes, matrix, count);
    else if (lw_is_yuv(params->color_in) && params->yuv_gray == LW_GRAY_FULL_RANGE && matrix->black)
        plan->kernels->y_to_gray(planes[0], matrix, count);
    else if (params->color_in <= LW_COLOR_BGR && at->colors == 1)
        plan->kernels->rgb_to_gray(planes, count);
}
