/* The routines for layers and pools. */
#include "kernels/routines.h"
#include "kernels/shared/rounding.h"

static int8_t finish(const lw_dense_args *args, ptrdiff_t column, int32_t sum) {
    const int32_t *pair = args->at.scales + column * (args->scale_step / 4);
    const int64_t scaled = lw_double_round(args->at.offsets[column] + sum, pair[0], pair[1]);
    return (int8_t)lw_clamp(scaled + args->zero_point, args->low, args->high);
}

void lw_dense_routine_scalar(const void *given, void *scratch) {
    const lw_dense_args *args = given;
    (void)scratch;
    for (ptrdiff_t row = 0; row < args->rows; row++) {
        const int8_t *input = args->at.input + row * args->input_stride, *weights = args->at.second;
        for (ptrdiff_t column = 0; column < args->columns; column++) {
            int32_t sum = 0;
            for (int32_t k = 0; k < args->k; k++)
                sum += (input[k] - args->input_zero) * *weights++;
            args->at.output[row * args->output_stride + column] = finish(args, column, sum);
        }
    }
}

void lw_conv_routine_scalar(const void *args, void *scratch) {
    lw_convolve(args, scratch, lw_copy_routine_scalar, lw_dense_routine_scalar);
}

static void weigh_taps(const lw_window_args *args, const lw_window_run *run, void *state) {
    const lw_dense_args *dense = &args->dense;
    (void)state;
    for (ptrdiff_t pixel = 0; pixel < run->pixels; pixel++) {
        for (ptrdiff_t channel = 0; channel < dense->columns; channel++) {
            const int8_t *input = run->input + pixel * run->pixel_step + channel;
            int32_t sum = 0;
            for (ptrdiff_t y = 0; y < run->down; y++)
                for (ptrdiff_t x = 0; x < run->across; x++)
                    sum += (input[y * run->line_step + x * run->tap_step] - dense->input_zero) *
                           dense->at
                               .second[(run->first_tap + y * args->x.kernel + x) * dense->columns + channel];
            run->output[pixel * dense->output_stride + channel] = finish(dense, channel, sum);
        }
    }
}

void lw_depthwise_routine_scalar(const void *args, void *scratch) {
    lw_slide_windows(args, weigh_taps, scratch);
}

static void pool(const lw_dense_args *args, const lw_window_run *run, bool averages) {
    const int32_t taps = run->down * run->across;
    for (ptrdiff_t pixel = 0; pixel < run->pixels; pixel++) {
        for (ptrdiff_t channel = 0; channel < args->columns; channel++) {
            const int8_t *input = run->input + pixel * run->pixel_step + channel;
            int32_t result = averages ? 0 : INT8_MIN;
            for (ptrdiff_t y = 0; y < run->down; y++) {
                for (ptrdiff_t x = 0; x < run->across; x++) {
                    const int8_t value = input[y * run->line_step + x * run->tap_step];
                    result = averages ? result + value : value > result ? value : result;
                }
            }
            if (averages)
                result = (result + (result < 0 ? -taps : taps) / 2) / taps;
            run->output[pixel * args->output_stride + channel] =
                (int8_t)lw_clamp(result, args->low, args->high);
        }
    }
}

static void take_greatest(const lw_window_args *args, const lw_window_run *run, void *state) {
    (void)state;
    pool(&args->dense, run, false);
}

static void take_average(const lw_window_args *args, const lw_window_run *run, void *state) {
    (void)state;
    pool(&args->dense, run, true);
}

void lw_max_pool_routine_scalar(const void *args, void *scratch) {
    lw_slide_windows(args, take_greatest, scratch);
}

void lw_average_pool_routine_scalar(const void *args, void *scratch) {
    lw_slide_windows(args, take_average, scratch);
}
