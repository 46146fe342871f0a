/* Float layers, as docs/reference/arithmetic.md states them. */
#include "kernels/float_layer.h"

#include "kernels/scalar/floats.h"

static float weight(const lw_float_panels *weights, size_t k, size_t n) {
    const uint8_t *row = weights->data + (ptrdiff_t)k * weights->k_stride +
                         (ptrdiff_t)(n / LW_FLOAT_PANEL) * weights->panel_stride;
    return load_as(weights->dtype, row + n % LW_FLOAT_PANEL * (weights->dtype == LW_FP32 ? 4 : 2), 1);
}

static void multiply_panels(const lw_float_gemm_job *job) {
    for (size_t row = 0; row < job->rows; row++) {
        uint8_t *sums = job->sums + (ptrdiff_t)row * job->sums_stride;
        for (size_t n = 0; n < job->weights.columns; n++) {
            float sum = job->accumulate ? lw_load_f32(sums + 4 * n) : 0;
            for (size_t k = 0; k < job->k; k++)
                sum = lw_fma(lw_load_f32(job->input + (ptrdiff_t)row * job->input_stride + 4 * k),
                             weight(&job->weights, k, n), sum);
            memcpy(sums + 4 * n, &sum, 4);
        }
    }
}

/* A panel's sums are kept together, so that compilers can vectorize the usual case. */
static void multiply_unfused(const lw_float_gemm_job *job) {
    const lw_float_panels *panels = &job->weights;
    for (size_t row = 0; row < job->rows; row++) {
        for (size_t first = 0; first < panels->columns; first += LW_FLOAT_PANEL) {
            const size_t count = lw_min_size(LW_FLOAT_PANEL, panels->columns - first);
            const uint8_t *panel = panels->data + (ptrdiff_t)(first / LW_FLOAT_PANEL) * panels->panel_stride;
            uint8_t *stored = job->sums + (ptrdiff_t)row * job->sums_stride + 4 * first;
            float sums[LW_FLOAT_PANEL] = {0}, weights[LW_FLOAT_PANEL] = {0};
            memcpy(sums, stored, job->accumulate ? 4 * count : 0);
            for (size_t k = 0; k < job->k; k++) {
                const float input = lw_load_f32(job->input + (ptrdiff_t)row * job->input_stride + 4 * k);
                if (count == LW_FLOAT_PANEL && panels->dtype == LW_FP32)
                    memcpy(weights, panel + (ptrdiff_t)k * panels->k_stride, sizeof weights);
                else
                    for (size_t n = 0; n < count; n++)
                        weights[n] = weight(panels, k, first + n);
                for (size_t n = 0; n < LW_FLOAT_PANEL; n++) {
                    const float product = input * weights[n];
                    sums[n] += product;
                }
            }
            memcpy(stored, sums, 4 * count);
        }
    }
}

static void multiply_taps(const lw_float_taps_job *job) {
    for (ptrdiff_t line = 0; line < (ptrdiff_t)job->lines; line++) {
        for (ptrdiff_t pixel = 0; pixel < (ptrdiff_t)job->pixels; pixel++) {
            const uint8_t *input = job->input + line * job->line_stride + pixel * job->pixel_stride;
            uint8_t *sums = job->sums + line * job->sums_line_stride + pixel * job->sums_stride;
            for (size_t n = 0; n < job->columns; n++) {
                float sum = 0;
                for (size_t k = 0; k < job->k; k++)
                    sum = lw_fma(lw_load_f32(input + job->offsets[k] + 4 * n),
                                 lw_load_f32(job->weights + 4 * (k * LW_FLOAT_PANEL + n)), sum);
                memcpy(sums + 4 * n, &sum, 4);
            }
        }
    }
}

static float clamp(float value, float min, float max) {
    return value < min ? min : value > max ? max : value;
}

static void finish(const lw_float_epilogue_job *job) {
    for (ptrdiff_t row = 0; row < (ptrdiff_t)job->rows; row++) {
        for (size_t n = 0; n < job->columns; n++) {
            float value = lw_load_f32(job->sums + row * job->sums_stride + 4 * n);
            if (job->bias)
                value += lw_load_f32(job->bias + 4 * n);
            value = clamp(value, job->min, job->max);
            if (job->residual)
                value = clamp(value + lw_load_f32(job->residual + row * job->residual_stride + 4 * n),
                              job->sum_min, job->sum_max);
            memcpy(job->out + row * job->out_stride + 4 * n, &value, 4);
        }
    }
}

const lw_float_layer_kernel lw_float_layer_scalar = {
    LW_TIER_SCALAR, "gemm_float_scalar", "depthwise_float_scalar", 1, 1, multiply_panels, multiply_taps,
    finish};

const lw_float_layer_kernel lw_float_layer_unfused = {
    LW_TIER_SCALAR, "gemm_float_unfused_scalar", NULL, 4, LW_FLOAT_PANEL, multiply_unfused, NULL, NULL};
