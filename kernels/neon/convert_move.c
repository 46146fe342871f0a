/* Copies, byte shuffles, transposes and interleaves. Nothing streams: Arm cores notice whole lines being
 * written in order, and stop fetching them by themselves. */
#include "kernels/neon/bytes.h"
#include "kernels/shared/convert_copy.h"
#include "kernels/shared/convert_rows.h"

LW_INLINE void move(uint8_t *target, const uint8_t *source, size_t bytes) {
    __builtin_memcpy(target, source, bytes);
}

static void copy(const lw_rows *rows, const void *unused) {
    (void)unused;
    lw_copy_rows(*rows, 64, 1024, move);
}

LW_INLINE void shuffle_rows(lw_rows r, lw_shuffle plan, size_t windows) {
    uint8x16_t picks[LW_MAX_WINDOWS];
    ptrdiff_t offsets[LW_MAX_WINDOWS];
    LW_UNROLL
    for (size_t w = 0; w < windows; w++) {
        picks[w] = vld1q_u8(plan.windows[w].picks);
        offsets[w] = plan.windows[w].offset;
    }
    for (ptrdiff_t row = 0; row < (ptrdiff_t)r.rows; row++) {
        for (ptrdiff_t step = 0; step < (ptrdiff_t)r.count; step++) {
            const uint8_t *source = r.source + row * r.source_stride + step * plan.source_step;
            uint8x16_t result = vqtbl1q_u8(vld1q_u8(source + offsets[0]), picks[0]);
            LW_UNROLL
            for (size_t w = 1; w < windows; w++)
                result = vqtbx1q_u8(result, vld1q_u8(source + offsets[w]), picks[w]);
            vst1q_u8(r.target + row * r.target_stride + step * plan.target_step, result);
        }
    }
}

static void shuffle(const lw_rows *rows, const void *detail) {
    const lw_shuffle *plan = detail;
#define CASE(windows)                                                                                        \
    if (plan->window_count == (windows))                                                                     \
    shuffle_rows(*rows, *plan, windows)
    CASE(1);
    CASE(2);
    CASE(3);
    CASE(4);
    CASE(5);
    CASE(6);
    CASE(7);
    CASE(LW_MAX_WINDOWS);
}

/* In squares of as many rows as a vector has elements; for bytes, a vector ends up with two columns. */
LW_INLINE void transpose_tile(const uint8_t *source, ptrdiff_t source_stride, uint8_t *target,
                              ptrdiff_t target_stride, size_t bytes, size_t width) {
    const ptrdiff_t height = (ptrdiff_t)lw_min_size(width, LW_MIN_TRANSPOSE);
    uint8x16_t v[LW_MIN_TRANSPOSE];
    LW_UNROLL
    for (ptrdiff_t row = 0; row < LW_MIN_TRANSPOSE; row++)
        v[row] = width * bytes == 16 ? vld1q_u8(source + row * source_stride)
                                     : vcombine_u8(vld1_u8(source + row * source_stride), vdup_n_u8(0));
    LW_UNROLL
    for (ptrdiff_t row = 0; row < LW_MIN_TRANSPOSE; row += height)
        lw_interleave(v + row, (size_t)height, bytes);
    LW_UNROLL
    for (ptrdiff_t column = 0; column < (ptrdiff_t)width; column++, target += target_stride) {
        if (bytes == 1)
            vst1_u8(target, column % 2 ? vget_high_u8(v[column / 2]) : vget_low_u8(v[column / 2]));
        LW_UNROLL
        for (ptrdiff_t square = 0; square < (ptrdiff_t)bytes / 2; square++)
            vst1q_u8(target + 16 * square, v[square * height + column]);
    }
}

/* ld2 to ld4 and st2 to st4, which take any alignment. `u` is the element's suffix. */
#define PIXELS(channels, u, vectors)                                                                         \
    LW_INLINE void pack_##channels##u(const uint8_t *planes, uint8_t *pixels, ptrdiff_t stride) {            \
        vectors##x##channels##_t all;                                                                        \
        LW_UNROLL                                                                                            \
        for (ptrdiff_t c = 0; c < (channels); c++)                                                           \
            all.val[c] = (vectors##_t)vld1q_u8(planes + c * stride);                                         \
        vst##channels##q_##u((void *)pixels, all);                                                           \
    }                                                                                                        \
    LW_INLINE void unpack_##channels##u(const uint8_t *pixels, uint8_t *planes, ptrdiff_t stride) {          \
        const vectors##x##channels##_t all = vld##channels##q_##u((const void *)pixels);                     \
        LW_UNROLL                                                                                            \
        for (ptrdiff_t c = 0; c < (channels); c++)                                                           \
            vst1q_u8(planes + c * stride, (uint8x16_t)all.val[c]);                                           \
    }

#define BY_CHANNELS(verb, u)                                                                                 \
    LW_INLINE void verb##_##u(const uint8_t *source, uint8_t *target, ptrdiff_t stride, size_t channels) {   \
        if (channels == 2)                                                                                   \
            verb##_2##u(source, target, stride);                                                             \
        else if (channels == 3)                                                                              \
            verb##_3##u(source, target, stride);                                                             \
        else                                                                                                 \
            verb##_4##u(source, target, stride);                                                             \
    }

#define INTERLEAVE(bytes, u, vectors)                                                                        \
    PIXELS(2, u, vectors)                                                                                    \
    PIXELS(3, u, vectors)                                                                                    \
    PIXELS(4, u, vectors)                                                                                    \
    BY_CHANNELS(pack, u)                                                                                     \
    BY_CHANNELS(unpack, u)                                                                                   \
    static void interleave_##bytes(const lw_rows *rows, const void *unused) {                                \
        (void)unused;                                                                                        \
        lw_interleave_rows(rows, bytes, pack_##u, unpack_##u);                                               \
    }

#define TRANSPOSE(bytes)                                                                                     \
    static void transpose_##bytes(const lw_rows *rows, const void *unused) {                                 \
        (void)unused;                                                                                        \
        lw_transpose_rows(rows, bytes, transpose_tile);                                                      \
    }

INTERLEAVE(1, u8, uint8x16)
INTERLEAVE(2, u16, uint16x8)
INTERLEAVE(4, u32, uint32x4)
TRANSPOSE(1)
TRANSPOSE(2)
TRANSPOSE(4)
TRANSPOSE(8)

const lw_convert_kernels lw_moves_neon = {
    LW_TIER_NEON,
    {[LW_SLOT_COPY] = copy,
     [LW_SLOT_SHUFFLE] = shuffle,
     [LW_SLOT_TRANSPOSE] = transpose_1,
     transpose_2,
     transpose_4,
     transpose_8,
     [LW_SLOT_INTERLEAVE] = interleave_1,
     interleave_2,
     interleave_4},
};
