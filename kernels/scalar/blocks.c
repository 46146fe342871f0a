/* The specification of the product with block-quantized weights. A prepared group is s, then its q. */
#include "kernels/blocks.h"

#include "kernels/shared/fma.h"
#include "kernels/shared/rounding.h"

#include <float.h>

static size_t row_bytes(const lw_group_layout *layout) {
    return sizeof(float) + layout->k;
}

static void quantize_group(const uint8_t *x, size_t count, size_t k, uint8_t *prepared) {
    float greatest = 0;
    bool finite = true;
    for (size_t i = 0; i < count; i++) {
        const float size = __builtin_fabsf(lw_load_f32(x + 4 * i));
        finite &= size <= FLT_MAX;
        greatest = size > greatest ? size : greatest;
    }
    const float s = finite ? greatest / 127 : __builtin_nanf(""),
                r = greatest < 0x1p-100F ? 0 : 127 / greatest;
    memcpy(prepared, &s, sizeof s);
    for (size_t i = 0; i < k; i++)
        prepared[sizeof s + i] = finite && i < count ? (uint8_t)lw_round_even(lw_load_f32(x + 4 * i) * r) : 0;
}

static void quantize(const lw_group_layout *layout, const lw_block_rows *rows, uint8_t *prepared) {
    for (size_t row = 0; row < rows->count; row++)
        for (size_t k = 0; k < rows->k; k += layout->k, prepared += row_bytes(layout))
            quantize_group(rows->data + (ptrdiff_t)row * rows->stride + 4 * k,
                           lw_min_size(layout->k, rows->k - k), layout->k, prepared);
}

static int32_t value_of(const lw_group_layout *layout, const lw_group *group, size_t k) {
    return layout->has_table ? lw_block_table[group->values[k]] : group->values[k];
}

static int32_t c_of(const lw_group_layout *layout, const lw_group *group, size_t j) {
    return lw_has_sub_blocks(layout) ? group->c[j] : 1;
}

static int32_t m_of(const lw_group_layout *layout, const lw_group *group, size_t j) {
    return !lw_has_minimums(layout) ? 0 : lw_has_sub_blocks(layout) ? group->m[j] : 1;
}

static float add_group(const lw_group_layout *layout, const lw_group *group, const uint8_t *prepared,
                       float sum) {
    const lw_group_terms terms = lw_decode_terms(layout, group);
    const int8_t *q = (const int8_t *)prepared + sizeof(float);
    int32_t products = 0, minimums = 0;
    for (size_t j = 0, k = 0; k < layout->k; j++) {
        const int32_t c = c_of(layout, group, j), m = m_of(layout, group, j);
        for (const size_t end = k + layout->sub_block_k; k < end; k++) {
            products += c * (value_of(layout, group, k) - terms.z) * q[k];
            minimums += m * q[k];
        }
    }
    const float t = lw_has_minimums(layout) ? lw_fma((float)products, terms.d, (float)minimums * terms.e)
                                            : (float)products * terms.d;
    return lw_fma(t, lw_load_f32(prepared), sum);
}

static void multiply(const lw_block_job *job) {
    const lw_group_layout *layout = job->layout;
    for (size_t column = 0; column < job->columns; column++) {
        const uint8_t *panel = job->panels + column / LW_BLOCK_COLUMNS * job->panel_stride;
        for (size_t i = 0; i < job->groups; i++) {
            const size_t index = job->first_group + i;
            lw_group group;
            lw_read_group(layout, panel + i * layout->bytes, column % LW_BLOCK_COLUMNS, &group);
            for (size_t row = 0; row < job->row_count; row++) {
                const uint8_t *prepared = job->rows + (row * job->row_groups + index) * row_bytes(layout);
                uint8_t *place = job->sums + (ptrdiff_t)row * job->stride + 4 * column;
                /* Adding 0 removes -0. Doing so before the last group changes no result. */
                const float sum = add_group(layout, &group, prepared, index ? lw_load_f32(place) : 0) + 0.0F;
                memcpy(place, &sum, sizeof sum);
            }
        }
    }
}

static void dequantize(const lw_group_layout *layout, const lw_group *group, uint8_t *values) {
    const lw_group_terms terms = lw_decode_terms(layout, group);
    for (size_t k = 0; k < layout->k; k++) {
        const size_t j = k / layout->sub_block_k;
        float value = terms.d * (float)c_of(layout, group, j) * (float)(value_of(layout, group, k) - terms.z);
        if (lw_has_minimums(layout))
            value += terms.e * (float)m_of(layout, group, j);
        memcpy(values + sizeof value * k, &value, sizeof value);
    }
}

const lw_block_kernel lw_blocks_scalar = {LW_TIER_SCALAR, "blocks_scalar", LW_BLOCK_COLUMNS, 1,         0,
                                          row_bytes,      quantize,        multiply,         dequantize};
