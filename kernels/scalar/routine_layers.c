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

void lw_transposed_routine_scalar(const void *args, void *scratch) {
    lw_convolve_phases(args, scratch, lw_conv_routine_scalar);
}

void lw_sum_columns_scalar(const lw_dense_args *args, const int8_t *row, ptrdiff_t first, int32_t count,
                           int32_t *sums) {
    for (ptrdiff_t n = 0; n < count; n++) {
        sums[n] = args->at.offsets[first + n];
        for (ptrdiff_t k = 0; k < args->k; k++)
            sums[n] += (row[k] - args->input_zero) * args->at.second[(first + n) * args->k + k];
    }
}

/* With its bias a sum is below 2^47 in magnitude, so `product`, which lacks 16 bits, fits. */
int16_t lw_finish_exactly(const lw_dense_args *args, ptrdiff_t column, int64_t sum) {
    const int32_t *pair = args->at.scales + column * (args->scale_step / 4),
                  *offset = args->at.offsets + column;
    const ptrdiff_t apart = args->large_biases;
    if (apart)
        sum += offset[2 * apart] * ((int64_t)1 << 32) + (uint32_t)offset[apart];
    int64_t scaled;
    if (pair[1] == -32) {
        scaled = 0;
    } else if (pair[1] > 0) { /* Both roundings come to the same. */
        scaled = lw_double_round(lw_clamp(sum, INT32_MIN, INT32_MAX), pair[0], pair[1]);
    } else {
        const int64_t product = (sum >> 16) * pair[0] + (((sum & 0xffff) * pair[0]) >> 16);
        const int64_t high = (product + (args->rounds_once && pair[1] ? 0 : 1 << 14)) >> 15;
        scaled = pair[1] ? (((high - (high < 0 && !args->rounds_once)) >> (-pair[1] - 1)) + 1) >> 1 : high;
    }
    return (int16_t)lw_clamp(scaled + args->zero_point, args->low, args->high);
}

static void weigh_taps(const lw_window_args *args, const lw_window_run *run, void *state) {
    const lw_dense_args *dense = &args->dense;
    const ptrdiff_t channels = dense->columns, weights_line = args->x.kernel * channels,
                    tap_step = run->tap_step;
    const int32_t zero = dense->input_zero;
    (void)state;
    for (ptrdiff_t pixel = 0; pixel < run->pixels; pixel++) {
        for (ptrdiff_t channel = 0; channel < dense->columns; channel++) {
            const int8_t *input = run->input + pixel * run->pixel_step + channel;
            const int8_t *weights = dense->at.second + run->first_tap * channels + channel;
            int32_t sum = 0;
            for (ptrdiff_t y = 0; y < run->down; y++) {
                const int8_t *tap = input + y * run->line_step, *weight = weights + y * weights_line;
                for (int32_t left = run->across; sum += (*tap - zero) * *weight, --left;)
                    tap += tap_step, weight += channels;
            }
            run->output[pixel * dense->output_stride + channel] = finish(dense, channel, sum);
        }
    }
}

void lw_depthwise_routine_scalar(const void *args, void *scratch) {
    lw_slide_depthwise(args, weigh_taps, scratch);
}

static void pool(const lw_dense_args *args, const lw_window_run *run, bool averages) {
    const int32_t taps = run->down * run->across;
    const uint32_t dtype = args->input_shift ? LW_INT16 : LW_INT8;
    for (ptrdiff_t pixel = 0; pixel < run->pixels; pixel++) {
        for (ptrdiff_t channel = 0; channel < args->columns; channel++) {
            const ptrdiff_t at = channel << args->input_shift;
            const uint8_t *input = (const uint8_t *)run->input + pixel * run->pixel_step + at;
            int32_t result = averages ? 0 : INT16_MIN;
            for (ptrdiff_t y = 0; y < run->down; y++) {
                for (ptrdiff_t x = 0; x < run->across; x++) {
                    const int32_t value =
                        lw_load_integer(dtype, input + y * run->line_step + x * run->tap_step);
                    result = averages ? result + value : value > result ? value : result;
                }
            }
            if (averages)
                result = (result + (result < 0 ? -taps : taps) / 2) / taps;
            lw_store_integer(dtype, (uint8_t *)run->output + pixel * args->output_stride + at,
                             lw_clamp(result, args->low, args->high));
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

void lw_wide_max_pool_routine_scalar(const void *args, void *scratch) {
    lw_max_pool_routine_scalar(args, scratch);
}

void lw_wide_average_pool_routine_scalar(const void *args, void *scratch) {
    lw_average_pool_routine_scalar(args, scratch);
}
