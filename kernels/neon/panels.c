/* Packs weights into panels of 16 columns, with a k_group of 4 or, for smmla, of 8. */
#include "kernels/gemm.h"
#include "kernels/neon/bytes.h"

/* With N innermost, this many rows go to every panel before the next ones do. Their sums fit int16. */
enum { BAND = 32 };

LW_INLINE void add_to_sums(uint8_t *sums, int32x4_t more) {
    lw_store_words(sums, vaddq_s32(lw_load_words(sums), more));
}

/* Rows [k, end) of one panel, which may be cut short either way unless it is `whole`. */
LW_INLINE void pack_band(const lw_panels_job *job, size_t k, size_t end, size_t column, size_t group,
                         bool whole) {
    const uint8x16_t flip = vdupq_n_u8(job->flip);
    uint8_t *panel = job->panels + column / 16 * job->panel_bytes;
    int16x8_t low = vdupq_n_s16(0), high = low;
    for (; k < end; k += group) {
        uint8x16_t rows[8];
        LW_UNROLL
        for (size_t i = 0; i < group; i++) {
            rows[i] = vdupq_n_u8(0);
            if (whole || k + i < end) {
                const uint8_t *row = job->weights + (ptrdiff_t)(k + i) * job->k_stride;
                rows[i] = whole ? veorq_u8(vld1q_u8(row + column), flip)
                                : lw_load_up_to16(row, column, job->columns, flip);
            }
            low = vaddw_s8(low, vget_low_s8(vreinterpretq_s8_u8(rows[i])));
            high = vaddw_high_s8(high, vreinterpretq_s8_u8(rows[i]));
        }
        lw_interleave(rows, group, 1);
        LW_UNROLL
        for (size_t i = 0; i < group; i++)
            vst1q_u8(panel + 16 * (k + i), rows[i]);
    }
    uint8_t *sums = job->sums + 4 * column;
    add_to_sums(sums, vmovl_s16(vget_low_s16(low)));
    add_to_sums(sums + 16, vmovl_high_s16(low));
    add_to_sums(sums + 32, vmovl_s16(vget_low_s16(high)));
    add_to_sums(sums + 48, vmovl_high_s16(high));
}

LW_INLINE void pack_n_innermost(const lw_panels_job *job, size_t group) {
    for (size_t k = 0; k < job->k; k += BAND) {
        const size_t end = lw_min_size(k + BAND, job->k);
        size_t column = 0;
        for (; end % group == 0 && column + 16 <= job->columns; column += 16)
            pack_band(job, k, end, column, group, true);
        for (; column < job->columns; column += 16)
            pack_band(job, k, end, column, group, false);
    }
}

/* Sixteen k of the four columns from `column` on. Only a block that is not `whole` may be cut short. */
LW_INLINE void pack_block(const lw_panels_job *job, size_t k, size_t column, int32x4_t sums[4], size_t group,
                          bool whole) {
    const uint8x16_t flip = vdupq_n_u8(job->flip);
    uint8_t *place = job->panels + column / 16 * job->panel_bytes + column % 16 * group + 16 * k;
    uint8x16_t runs[4];
    LW_UNROLL
    for (size_t i = 0; i < 4; i++) {
        runs[i] = vdupq_n_u8(0);
        if (whole || column + i < job->columns) {
            const uint8_t *run = job->weights + (ptrdiff_t)(column + i) * job->column_stride;
            runs[i] = whole ? veorq_u8(vld1q_u8(run + k), flip) : lw_load_up_to16(run, k, job->k, flip);
        }
        sums[i] = vpadalq_s16(sums[i], vpaddlq_s8(vreinterpretq_s8_u8(runs[i])));
    }
    /* Vectors for each group of k, of which the 16 bytes hold 4 or 2. */
    const size_t count = group / 4, each = 4 / count;
    LW_UNROLL
    for (size_t v = 0; v < count; v++) {
        lw_interleave(runs + v * each, each, group);
        LW_UNROLL
        for (size_t i = 0; i < each; i++)
            if (whole || k + i * group < job->k)
                vst1q_u8(place + 16 * (group * i + v), runs[v * each + i]);
    }
}

LW_INLINE void pack_k_innermost(const lw_panels_job *job, size_t group) {
    for (size_t column = 0; column < (job->columns + 15) / 16 * 16; column += 4) {
        int32x4_t sums[4] = {0};
        size_t k = 0;
        for (; column + 4 <= job->columns && k + 16 <= job->k; k += 16)
            pack_block(job, k, column, sums, group, true);
        for (; k < job->k; k += 16)
            pack_block(job, k, column, sums, group, false);
        add_to_sums(job->sums + 4 * column,
                    vpaddq_s32(vpaddq_s32(sums[0], sums[1]), vpaddq_s32(sums[2], sums[3])));
    }
}

LW_INLINE void pack_as(const lw_panels_job *shared, size_t group) {
    const lw_panels_job job = *shared;
    if (job.k_stride == 1)
        pack_k_innermost(&job, group);
    else
        pack_n_innermost(&job, group);
}

static void pack_quads(const lw_panels_job *job) {
    pack_as(job, 4);
}

static void pack_octets(const lw_panels_job *job) {
    pack_as(job, 8);
}

const lw_panels_kernel lw_panels_16x4_neon = {LW_TIER_NEON, 16, 4, pack_quads};
const lw_panels_kernel lw_panels_16x8_neon = {LW_TIER_NEON, 16, 8, pack_octets};
