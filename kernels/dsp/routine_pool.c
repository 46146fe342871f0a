/* Pools, four channels at a time. The last four may overlap those before them. */
#include "kernels/routines.h"

#ifdef LW_WITH_DSP
#include "kernels/dsp/lanes.h"

typedef void reduce_window(const int8_t *input, int8_t *output, const lw_window_run *run);

LW_INLINE void pool(const lw_dense_args *args, const lw_window_run *given, reduce_window *reduce,
                    ptrdiff_t bytes) {
    const lw_window_run run = *given;
    const ptrdiff_t step = LW_DSP_CHANNELS * bytes, last = args->columns * bytes - step;
    for (ptrdiff_t pixel = 0; pixel < run.pixels; pixel++) {
        const int8_t *input = run.input + pixel * run.pixel_step;
        int8_t *output = run.output + pixel * args->output_stride;
        for (ptrdiff_t channel = last;; channel = channel > step ? channel - step : 0) {
            reduce(input + channel, output + channel, &run);
            if (channel == 0)
                break;
        }
    }
    if (bytes == 1)
        LW_CLAMP_OUTPUT(args, run.output, run.pixels);
    else
        lw_clamp_wide_rows_dsp(run.output, run.pixels, args->output_stride, args->columns, args->low,
                               args->high);
}

LW_INLINE void greatest(const int8_t *line, int8_t *output, const lw_window_run *run) {
    uint32_t most = 0x80808080;
    int32_t down = run->down;
    do {
        const int8_t *tap = line;
        int32_t across = run->across;
        do
            most = lw_greater_bytes(most, lw_load_word(tap));
        while (tap += run->tap_step, --across);
    } while (line += run->line_step, --down);
    lw_store_word(output, most);
}

LW_INLINE int32_t mean(int32_t sum, int32_t taps) {
    return (sum + (sum >> 31 | 1) * (taps >> 1)) / taps;
}

LW_INLINE void average(const int8_t *line, int8_t *output, const lw_window_run *run) {
    int32_t sums[4] = {0}, down = run->down;
    const int32_t taps = down * run->across;
    do {
        const int8_t *tap = line;
        int32_t across = run->across;
        do
            __asm__("sxtab %0, %0, %4\n sxtab %1, %1, %4, ror #8\n"
                    "sxtab %2, %2, %4, ror #16\n sxtab %3, %3, %4, ror #24"
                    : "+&r"(sums[0]), "+&r"(sums[1]), "+&r"(sums[2]), "+&r"(sums[3])
                    : "r"(lw_load_word(tap)));
        while (tap += run->tap_step, --across);
    } while (line += run->line_step, --down);
    LW_UNROLL
    for (unsigned i = 0; i < 4; i++)
        output[i] = (int8_t)mean(sums[i], taps);
}

LW_INLINE void wide_greatest(const int8_t *line, int8_t *output, const lw_window_run *run) {
    uint32_t most[2] = {0x80008000, 0x80008000};
    int32_t down = run->down;
    do {
        const int8_t *tap = line;
        int32_t across = run->across;
        do {
            most[0] = lw_greater_halves(most[0], lw_load_word(tap));
            most[1] = lw_greater_halves(most[1], lw_load_word(tap + 4));
        } while (tap += run->tap_step, --across);
    } while (line += run->line_step, --down);
    lw_store_word(output, most[0]);
    lw_store_word(output + 4, most[1]);
}

LW_INLINE void wide_average(const int8_t *line, int8_t *output, const lw_window_run *run) {
    int32_t sums[4] = {0}, down = run->down;
    const int32_t taps = down * run->across;
    do {
        const int8_t *tap = line;
        int32_t across = run->across;
        do
            __asm__("sxtah %0, %0, %4\n add %1, %1, %4, asr #16\n sxtah %2, %2, %5\n add %3, %3, %5, asr #16"
                    : "+&r"(sums[0]), "+&r"(sums[1]), "+&r"(sums[2]), "+&r"(sums[3])
                    : "r"(lw_load_word(tap)), "r"(lw_load_word(tap + 4)));
        while (tap += run->tap_step, --across);
    } while (line += run->line_step, --down);
    LW_UNROLL
    for (size_t i = 0; i < 4; i++)
        __builtin_memcpy(output + 2 * i, &(int16_t){(int16_t)mean(sums[i], taps)}, 2);
}

static void take_greatest(const lw_window_args *args, const lw_window_run *run, void *state) {
    (void)state;
    pool(&args->dense, run, greatest, 1);
}

static void take_average(const lw_window_args *args, const lw_window_run *run, void *state) {
    (void)state;
    pool(&args->dense, run, average, 1);
}

void lw_max_pool_routine_dsp(const void *args, void *scratch) {
    lw_slide_windows(args, take_greatest, scratch);
}

void lw_average_pool_routine_dsp(const void *args, void *scratch) {
    lw_slide_windows(args, take_average, scratch);
}

static void take_wide_greatest(const lw_window_args *args, const lw_window_run *run, void *state) {
    (void)state;
    pool(&args->dense, run, wide_greatest, 2);
}

static void take_wide_average(const lw_window_args *args, const lw_window_run *run, void *state) {
    (void)state;
    pool(&args->dense, run, wide_average, 2);
}

void lw_wide_max_pool_routine_dsp(const void *args, void *scratch) {
    lw_slide_windows(args, take_wide_greatest, scratch);
}

void lw_wide_average_pool_routine_dsp(const void *args, void *scratch) {
    lw_slide_windows(args, take_wide_average, scratch);
}
#endif
