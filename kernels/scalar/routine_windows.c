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
    const int32_t channels = args->group_channels, k = args->dense.k;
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
        if ((state->block.rows += copy->planes.count) == args->dense.rows)
            flush(state);
    }
}

void lw_convolve(const lw_window_args *args, void *scratch, lw_routine *copy, lw_routine *dense) {
    const lw_dense_args *whole = &args->dense;
    const int32_t line_bytes = args->x.kernel * args->group_channels;
    uint32_t *next = (uint32_t *)scratch + whole->widened_bytes / 4;
    gathering state;
    state.block = *whole;
    state.block.rows = 0;
    state.copy.lines.output_stride = line_bytes;
    state.copy.planes.output_stride = whole->k;
    state.padding = (const int8_t *)next;
    state.scratch = scratch;
    state.run_copy = copy;
    state.run_dense = dense;
    for (int32_t filled = 0; filled < line_bytes; filled += 4)
        *next++ = (uint8_t)whole->input_zero * 0x01010101U;
    state.block.at.input = (const int8_t *)next;
    for (ptrdiff_t group = 0; group < args->groups; group++) {
        const ptrdiff_t column = group * whole->columns;
        state.first_channel = group * args->group_channels;
        state.block.at.output = whole->at.output + column;
        state.block.at.second = whole->at.second + column * whole->k;
        state.block.at.offsets = whole->at.offsets + column;
        state.block.at.scales = whole->at.scales + column * (whole->scale_step / 4);
        lw_slide_windows(args, gather, &state);
        if (state.block.rows)
            flush(&state);
    }
}
