/* The kernels of kernels/float_layer.h. A tier prepares for float_gemm_template.h, and includes this. */
#include "kernels/shared/float_gemm_template.h"

/* One vector of NARROW_ROWS pixels. With fewer, the last is repeated. */
LW_INLINE void multiply_pixels(const lw_float_taps_job *job, const uint8_t *const *inputs,
                               uint8_t *const *sums, size_t column) {
    const size_t lanes = lw_min_size(LANES, job->columns - column);
#define DECLARE(i) floats sum##i = spread(0);
#define STEP(i)                                                                                              \
    if ((i) < NARROW_ROWS)                                                                                   \
        sum##i = multiply_add(load_floats(inputs[i] + offset, LANES), weights, sum##i);
#define STORE(i)                                                                                             \
    if ((i) < NARROW_ROWS)                                                                                   \
        store_floats(sums[i] + 4 * column, sum##i, lanes);
    EIGHT(DECLARE)
    for (size_t at = 0; at < job->k; at++) {
        const floats weights = load_floats(job->weights + 4 * (at * LW_FLOAT_PANEL + column), LANES);
        const ptrdiff_t offset = job->offsets[at] + (ptrdiff_t)(4 * column);
        EIGHT(STEP)
    }
    EIGHT(STORE)
#undef DECLARE
#undef STEP
#undef STORE
}

static void multiply_taps(const lw_float_taps_job *given) {
    const lw_float_taps_job job = *given;
    const uint8_t *inputs[8];
    uint8_t *sums[8];
    for (ptrdiff_t line = 0; line < (ptrdiff_t)job.lines; line++) {
        for (size_t first = 0; first < job.pixels; first += NARROW_ROWS) {
            LW_UNROLL
            for (size_t i = 0; i < NARROW_ROWS; i++) {
                const ptrdiff_t pixel = (ptrdiff_t)lw_min_size(first + i, job.pixels - 1);
                inputs[i] = job.input + line * job.line_stride + pixel * job.pixel_stride;
                sums[i] = job.sums + line * job.sums_line_stride + pixel * job.sums_stride;
            }
            for (size_t column = 0; column < job.columns; column += LANES)
                multiply_pixels(&job, inputs, sums, column);
        }
    }
}

LW_INLINE floats clamp(floats values, float min, float max) {
    return lesser_of(spread(max), greater_of(spread(min), values));
}

LW_INLINE void finish_vector(const lw_float_epilogue_job *job, ptrdiff_t row, size_t column, size_t lanes) {
    floats values = load_floats(job->sums + row * job->sums_stride + 4 * column, lanes);
    if (job->bias)
        values = add(values, load_floats(job->bias + 4 * column, lanes));
    values = clamp(values, job->min, job->max);
    if (job->residual)
        values =
            clamp(add(values, load_floats(job->residual + row * job->residual_stride + 4 * column, lanes)),
                  job->sum_min, job->sum_max);
    store_floats(job->out + row * job->out_stride + 4 * column, values, lanes);
}

static void finish(const lw_float_epilogue_job *given) {
    const lw_float_epilogue_job job = *given;
    const size_t rest = job.columns % LANES, whole = job.columns - rest;
    for (ptrdiff_t row = 0; row < (ptrdiff_t)job.rows; row++)
        for (size_t column = 0; column < whole; column += LANES)
            finish_vector(&job, row, column, LANES);
    for (ptrdiff_t row = 0; rest && row < (ptrdiff_t)job.rows; row++)
        finish_vector(&job, row, whole, rest);
}
