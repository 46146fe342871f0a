/* Sums of products for the general code, which takes the layers that no routine does: those with other
 * dtypes, layouts or roundings, and those with int16 inputs. */
#include "kernels/gemm.h"
#include "kernels/int16_layer.h"

#ifdef LW_WITH_DSP
#include "kernels/dsp/lanes.h"

/* Adds one row times two columns to `sums`. Each four values of the row are split as the weights are. */
LW_INLINE void add_row(const uint8_t *row, bool is_int16, const int8_t *weights, ptrdiff_t to_second,
                       size_t k, int32_t sums[2]) {
    int32_t first = sums[0], second = sums[1];
    const int8_t *const end = weights + k;
    for (const int8_t *whole = end - k % 4; weights != whole; weights += 4, row += is_int16 ? 8 : 4) {
        const uint32_t low = lw_load_word(row), w = lw_load_word(weights),
                       v = lw_load_word(weights + to_second);
        uint32_t even, odd;
        if (is_int16)
            __asm__("pkhbt %0, %2, %3, lsl #16\n pkhtb %1, %3, %2, asr #16"
                    : "=&r"(even), "=r"(odd)
                    : "r"(low), "r"(lw_load_word(row + 4)));
        else
            even = lw_even_bytes(low, 0), odd = lw_odd_bytes(low, 0);
        first = lw_add_products(lw_add_products(first, even, lw_even_bytes(w, 0)), odd, lw_odd_bytes(w, 0));
        second = lw_add_products(lw_add_products(second, even, lw_even_bytes(v, 0)), odd, lw_odd_bytes(v, 0));
    }
    for (; weights != end; weights++, row += is_int16 ? 2 : 1) {
        const int32_t value = is_int16 ? (int16_t)(row[0] | row[1] << 8) : (int8_t)row[0];
        first = (int32_t)((uint32_t)first + (uint32_t)(value * weights[0]));
        second = (int32_t)((uint32_t)second + (uint32_t)(value * weights[to_second]));
    }
    sums[0] = first;
    sums[1] = second;
}

/* An odd last column is done twice, and its copy goes to the padding of the sums. */
static void multiply(const lw_gemm_job *job) {
    for (ptrdiff_t row = 0; row < (ptrdiff_t)job->rows; row++) {
        int32_t *sums = (int32_t *)(job->sink.data + row * job->sink.stride);
        for (size_t n = 0; n < job->columns; n += 2) {
            sums[n] = job->sink.offsets[n];
            sums[n + 1] = job->sink.offsets[n + 1];
            add_row(job->input + row * job->input_stride, false,
                    (const int8_t *)job->panels + n * job->panel_bytes,
                    n + 1 < job->columns ? (ptrdiff_t)job->panel_bytes : 0, job->k, sums + n);
        }
    }
}

static void flip_rows(const lw_byte_rows *rows, uint8_t *packed, size_t stride) {
    lw_gemm_1x1_scalar.pack_rows(rows, packed, stride);
}

const lw_gemm_kernel lw_gemm_1x2_dsp = {
    .features = LW_FEATURES(DSP),
    .name = "gemm_1x2_dsp",
    .tile_rows = 1,
    .tile_columns = 2,
    .panel_columns = 1,
    .k_group = 1,
    .signed_input = true,
    .rows_in_place = true,
    .k_align = 1,
    .bytes_per_k = 1,
    .pack_rows = flip_rows,
    .multiply = multiply,
};

static void sum_rows(const lw_byte_rows *rows, int32_t *sums) {
    const uint32_t flips = rows->flip * 0x01010101U;
    for (ptrdiff_t row = 0; row < (ptrdiff_t)rows->count; row++) {
        const uint8_t *next = rows->data + row * rows->stride, *end = next + rows->k;
        int32_t sum = 0;
        for (const uint8_t *whole = end - rows->k % 4; next != whole; next += 4)
            __asm__("usada8 %0, %1, %2, %0" : "+r"(sum) : "r"(lw_load_word(next) ^ flips), "r"(0));
        while (next != end)
            sum += *next++ ^ rows->flip;
        sums[row] = sum;
    }
}

const lw_row_sums_kernel lw_row_sums_dsp = {LW_TIER_DSP, sum_rows};

static bool multiply_int16(const lw_int16_gemm_job *job) {
    uint32_t raised = 0; /* Its top bit is set once a sum is not small. */
    for (size_t row = 0; row < job->rows; row++) {
        const int32_t *start = job->start + row * job->start_step;
        int32_t *sums = job->sums + row * job->row_step;
        for (size_t n = 0; n < job->columns; n += 2) {
            const bool has_second = n + 1 < job->columns;
            sums[n + 1] = start[n + has_second];
            sums[n] = start[n];
            add_row(job->input + (ptrdiff_t)row * job->input_stride, true,
                    (const int8_t *)job->panels + n * job->panel_bytes,
                    has_second ? (ptrdiff_t)job->panel_bytes : 0, job->k, sums + n);
            raised |= ((uint32_t)sums[n] + LW_SMALL_SUM) | ((uint32_t)sums[n + 1] + LW_SMALL_SUM);
        }
    }
    return raised >> 31 == 0;
}

/* Four channels of one pixel. */
LW_INLINE void add_taps(const lw_int16_taps_job *job, const uint8_t *line, const uint8_t *weights,
                        int32_t *out, const int32_t *start) {
    int32_t sums[4] = {start[0], start[1], start[2], start[3]};
    for (size_t down = job->taps[0]; down;
         down--, line += job->input_strides[0], weights += job->weight_strides[0]) {
        const uint8_t *input = line, *weight = weights;
        for (size_t left = job->taps[1]; left;
             left--, input += job->input_strides[1], weight += job->weight_strides[1]) {
            const uint32_t w = lw_load_word(weight);
            __asm__("smlabb %0, %4, %6, %0\n smlatb %1, %4, %7, %1\n smlabt %2, %5, %6, %2\n smlatt %3, %5, "
                    "%7, %3"
                    : "+&r"(sums[0]), "+&r"(sums[1]), "+&r"(sums[2]), "+&r"(sums[3])
                    : "r"(lw_load_word(input)), "r"(lw_load_word(input + 4)), "r"(lw_even_bytes(w, 0)),
                      "r"(lw_odd_bytes(w, 0)));
        }
    }
    out[0] = sums[0], out[1] = sums[1], out[2] = sums[2], out[3] = sums[3];
}

static void multiply_taps(const lw_int16_taps_job *job) {
    for (size_t channel = 0; channel < job->channels; channel += 4) {
        lw_int16_taps_job four = *job;
        four.input += 2 * channel;
        four.weights += channel / LW_TAPS_PANEL * job->panel_bytes + channel % LW_TAPS_PANEL;
        four.start += channel;
        four.sums += channel;
        four.channels -= channel;
        if (four.channels < 4) {
            lw_int16_layer_scalar.multiply_taps(&four);
            return;
        }
        for (size_t pixel = 0; pixel < job->pixels; pixel++)
            add_taps(job, four.input + (ptrdiff_t)pixel * job->pixel_stride, four.weights,
                     four.sums + pixel * job->row_step, four.start);
    }
}

const lw_int16_layer_kernel lw_int16_layer_dsp = {
    .tier = LW_TIER_DSP,
    .gemm_name = "gemm_int16_dsp",
    .taps_name = "depthwise_int16_dsp",
    .panel_columns = 1,
    .k_group = 1,
    .tile_rows = 1,
    .macs_per_ns = 1,
    .multiply = multiply_int16,
    .multiply_taps = multiply_taps,
};
#endif
