/* The loops over windows that the routines of every tier share. */
#include "kernels/routines.h"

/* How many taps of a window that starts at `start` lie before `position`. */
LW_INLINE int32_t taps_before(const lw_window_axis *axis, int32_t start, int32_t position) {
    const int32_t taps = position > start ? (position - start - 1) / axis->dilation + 1 : 0;
    return taps < axis->kernel ? taps : axis->kernel;
}

/* The left edge, the middle and the right edge of a line. */
static void slide_along(const lw_window_args *args, lw_window_run *run, lw_visit_run *visit, void *state) {
    const lw_window_axis *x = &args->x;
    const int8_t *const line = run->input;
    const int32_t first_tap = run->first_tap, last_start = x->in - 1 - (x->kernel - 1) * x->dilation;
    for (int32_t left = x->out, start = -x->pad; left; left -= run->pixels) {
        int32_t skipped = 0;
        if (start >= 0 && start <= last_start) {
            const int32_t whole = (last_start - start) / x->stride + 1;
            run->pixels = whole < left ? whole : left;
            run->across = x->kernel;
        } else {
            skipped = taps_before(x, start, 0);
            run->pixels = 1;
            run->across = taps_before(x, start, x->in) - skipped;
        }
        run->input = line + (ptrdiff_t)(start + skipped * x->dilation) * x->step;
        run->first_tap = first_tap + skipped;
        visit(args, run, state);
        run->output += (ptrdiff_t)run->pixels * args->dense.output_stride;
        start += run->pixels * x->stride;
    }
}

void lw_slide_windows(const lw_window_args *args, lw_visit_run *visit, void *state) {
    const lw_window_axis *y = &args->y, *x = &args->x;
    lw_window_run run;
    run.output = args->dense.at.output;
    run.pixel_step = x->stride * x->step;
    run.line_step = y->dilation * y->step;
    run.tap_step = x->dilation * x->step;
    for (ptrdiff_t batch = 0; batch < args->batches; batch++) {
        const int8_t *image = args->dense.at.input + batch * args->batch_step;
        for (int32_t left = y->out, start = -y->pad; left; left--, start += y->stride) {
            const int32_t skipped = taps_before(y, start, 0);
            run.down = taps_before(y, start, y->in) - skipped;
            run.input = image + (ptrdiff_t)(start + skipped * y->dilation) * y->step;
            run.first_tap = skipped * x->kernel;
            slide_along(args, &run, visit, state);
        }
    }
}

/* Writes each of `count` bytes or halfwords so often that it fills `bytes`. It may write 3 bytes more. */
LW_INLINE int8_t *repeat_each(const int8_t *input, int8_t *output, int32_t count, ptrdiff_t bytes,
                              bool is_int16, bool is_long) {
    const uint8_t *next = (const uint8_t *)input, *end = next + (count << is_int16);
    do {
        uint16_t half;
        const uint32_t word =
            is_int16 ? (__builtin_memcpy(&half, next, 2), half * 0x10001U) : *next * 0x01010101U;
        ptrdiff_t at = 0;
        do
            __builtin_memcpy(output + at, &word, 4);
        while (is_long && (at += 4) < bytes);
        output += bytes;
    } while ((next += 1 << is_int16) != end);
    return output;
}

/* The channels of `count` positions that lie `step` apart, each once for every output that it has. */
static __attribute__((noinline)) int8_t *spread(const lw_window_args *args, const int8_t *input,
                                                int8_t *output, int32_t count, ptrdiff_t step) {
    const int32_t shift = args->dense.input_shift, each = (args->dense.columns / args->groups) << shift;
    int32_t channels = args->groups;
    if (step == channels << shift)
        channels *= count, count = 1;
    for (; count; count--, input += step) {
        if (each == 1) {
            for (ptrdiff_t at = channels - 4; at > 0; at -= 4)
                __builtin_memcpy(output + at, input + at, 4);
            __builtin_memcpy(output, input, 4);
            output += channels;
        } else if (shift) {
            output = each > 4 ? repeat_each(input, output, channels, each, true, true)
                              : repeat_each(input, output, channels, each, true, false);
        } else {
            output = each > 4 ? repeat_each(input, output, channels, each, false, true)
                              : repeat_each(input, output, channels, each, false, false);
        }
    }
    return output;
}

typedef struct spreading {
    lw_visit_run *visit;
    void *scratch;
} spreading;

/* Without dilation neighbouring windows share their taps, so whole stretches of lines are spread. */
static void spread_run(const lw_window_args *args, const lw_window_run *run, void *argument) {
    const spreading *state = argument;
    const int32_t position = args->dense.columns << args->dense.input_shift;
    const bool shares = args->x.dilation == 1 && args->x.stride <= run->across;
    const int32_t advance = shares ? args->x.stride : run->across;
    // NOLINTNEXTLINE(clang-analyzer-core.DivideZero): every window has a tap inside the image
    const int32_t most = (args->spread_bytes / (position * run->down) - run->across) / advance + 1;
    lw_window_run part = *run;
    part.input = (int8_t *)state->scratch + args->dense.widened_bytes;
    part.pixel_step = advance * position;
    part.tap_step = position;
    for (ptrdiff_t done = 0; done < run->pixels; done += part.pixels) {
        part.pixels = run->pixels - done < most ? (int32_t)(run->pixels - done) : most;
        const int32_t positions = (part.pixels - 1) * advance + run->across;
        int8_t *next = (int8_t *)part.input;
        for (ptrdiff_t line = 0; line < run->down; line++)
            for (ptrdiff_t pixel = 0; pixel < (shares ? 1 : part.pixels); pixel++)
                next = spread(args, run->input + line * run->line_step + (done + pixel) * run->pixel_step,
                              next, shares ? positions : run->across, run->tap_step);
        part.line_step = positions * position;
        part.output = run->output + done * args->dense.output_stride;
        state->visit(args, &part, state->scratch);
    }
}

void lw_slide_depthwise(const lw_window_args *args, lw_visit_run *visit, void *scratch) {
    if (args->spread_bytes)
        lw_slide_windows(args, spread_run, &(spreading){visit, scratch});
    else
        lw_slide_windows(args, visit, scratch);
}

typedef struct gathering {
    lw_dense_args block; /* `rows` counts those gathered so far, and `at.input` is where they lie. */
    lw_copy_args copy;
    const int8_t *padding;
    void *scratch;
    lw_routine *run_copy, *run_dense;
    ptrdiff_t first_channel;
} gathering;

static void flush(gathering *state) {
    state->run_dense(&state->block, state->scratch);
    state->block.at.output += (ptrdiff_t)state->block.rows * state->block.output_stride;
    state->block.rows = 0;
}

/* im2col. A line of a window is one copy if its taps lie side by side, and otherwise one for each tap. */
static void gather(const lw_window_args *args, const lw_window_run *run, void *argument) {
    gathering *state = argument;
    lw_copy_args *copy = &state->copy;
    const int32_t channels = args->group_channels << args->dense.input_shift, k = args->dense.input_stride;
    const int32_t copies = run->tap_step == channels ? 1 : run->across;
    for (ptrdiff_t done = 0; done < run->pixels;) {
        const int32_t room = args->dense.rows - state->block.rows, left = run->pixels - (int32_t)done;
        int8_t *rows = (int8_t *)state->block.at.input + (ptrdiff_t)state->block.rows * k;
        copy->planes.count = left < room ? left : room;
        if (run->down * run->across * channels != k) {
            copy->at.input = state->padding;
            copy->at.output = rows;
            copy->bytes = copy->lines.output_stride;
            copy->lines.count = args->y.kernel;
            copy->lines.input_stride = copy->planes.input_stride = 0;
            state->run_copy(copy, NULL);
        }
        copy->bytes = copies == 1 ? run->across * channels : channels;
        copy->lines.count = run->down;
        copy->lines.input_stride = run->line_step;
        copy->planes.input_stride = run->pixel_step;
        for (ptrdiff_t tap = 0; tap < copies; tap++) {
            copy->at.input = run->input + state->first_channel + done * run->pixel_step + tap * run->tap_step;
            copy->at.output = rows + (run->first_tap + tap) * channels;
            state->run_copy(copy, NULL);
        }
        done += copy->planes.count;
        state->block.rows += copy->planes.count;
        if (state->block.rows == args->dense.rows)
            flush(state);
    }
}

void lw_convolve(const lw_window_args *args, void *scratch, lw_routine *copy, lw_routine *dense) {
    const lw_dense_args *whole = &args->dense;
    const int32_t group_bytes = args->group_channels << whole->input_shift,
                  line_bytes = args->x.kernel * group_bytes;
    uint32_t *next = (uint32_t *)scratch + whole->widened_bytes / 4;
    gathering state;
    state.block = *whole;
    state.block.rows = 0;
    state.copy.lines.output_stride = line_bytes;
    state.copy.planes.output_stride = whole->input_stride;
    state.padding = (const int8_t *)next;
    state.scratch = scratch;
    state.run_copy = copy;
    state.run_dense = dense;
    for (int32_t filled = 0; filled < line_bytes; filled += 4)
        *next++ = (uint8_t)whole->input_zero * 0x01010101U;
    state.block.at.input = (const int8_t *)next;
    for (ptrdiff_t group = 0; group < args->groups; group++) {
        const ptrdiff_t column = group * whole->columns;
        state.first_channel = group * group_bytes;
        state.block.at.output = whole->at.output + (column << whole->output_shift);
        state.block.at.second = whole->at.second + column * whole->k;
        state.block.at.offsets = whole->at.offsets + column;
        state.block.at.scales = whole->at.scales + column * (whole->scale_step / 4);
        lw_slide_windows(args, gather, &state);
        if (state.block.rows)
            flush(&state);
    }
}

/* Makes `own` the axis of the convolution that gives the outputs from `first` on, a stride apart. Returns
 * their phase. */
static int32_t take_phase(const lw_window_axis *axis, int32_t first, lw_window_axis *own) {
    const int32_t phase = (first + axis->pad) % axis->stride;
    own->kernel = lw_taps_of_phase(axis, phase);
    own->pad = own->kernel - 1 - (first + axis->pad) / axis->stride;
    own->out = (axis->out - first - 1) / axis->stride + 1;
    own->stride = 1;
    return phase;
}

/* A line of the output at a time, since the pixels of a phase are evenly spaced only within one. */
void lw_convolve_phases(const lw_window_args *args, void *scratch, lw_routine *conv) {
    const lw_dense_args *whole = &args->dense;
    const lw_window_axis *y = &args->y, *x = &args->x;
    const ptrdiff_t tap_weights = (ptrdiff_t)whole->columns * args->group_channels;
    lw_window_args part = *args;
    part.batches = 1;
    part.dense.output_stride *= x->stride;
    for (ptrdiff_t line = 0; line < (ptrdiff_t)args->batches * y->out; line++) {
        const int32_t down = take_phase(y, (int32_t)(line % y->out), &part.y);
        part.y.out = 1;
        part.dense.at.input = whole->at.input + line / y->out * args->batch_step;
        for (int32_t first = 0; first < x->stride && first < x->out; first++) {
            const int32_t across = take_phase(x, first, &part.x);
            part.dense.k = part.y.kernel * part.x.kernel * args->group_channels;
            part.dense.input_stride = part.dense.k << whole->input_shift;
            part.dense.at.output = whole->at.output + (line * x->out + first) * whole->output_stride;
            part.dense.at.second =
                whole->at.second + tap_weights * (lw_taps_before_phase(y, down) * x->kernel +
                                                  part.y.kernel * lw_taps_before_phase(x, across));
            part.dense.at.offsets =
                whole->at.offsets + (ptrdiff_t)(down * x->stride + across) * args->phase_offsets;
            conv(&part, scratch);
        }
    }
}
