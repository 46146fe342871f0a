/* Copies, streaming stores and byte shuffles. */
#include "kernels/avx2/convert_rows.h"
#include "kernels/shared/convert_copy.h"

LW_INLINE void move(uint8_t *target, const uint8_t *source, size_t bytes) {
    if (bytes < 32)
        __builtin_memcpy(target, source, bytes);
    else
        lw_store32(target, lw_load32(source));
    if (bytes == 64)
        lw_store32(target + 32, lw_load32(source + 32));
}

static void copy(const lw_rows *rows, const void *unused) {
    (void)unused;
    lw_copy_rows(*rows, 64, 1024, move);
}

LW_INLINE void stream_line(uint8_t *target, const uint8_t *source, size_t bytes) {
    for (size_t at = 0; at < bytes; at += 32)
        _mm256_stream_si256((__m256i *)(target + at), lw_load32(source + at));
}

/* Not memcpy, which may store a whole vector under a mask, and so bring the next line into the cache. */
LW_INLINE void move_part(uint8_t *target, const uint8_t *source, size_t bytes) {
    copy(&(lw_rows){source, target, .rows = 1, .count = bytes}, NULL);
}

static void stream(const lw_rows *rows, const void *unused) {
    (void)unused;
    lw_stream_rows(*rows, stream_line, move_part);
}

static void fence(const lw_rows *no_rows, const void *unused) {
    (void)no_rows, (void)unused;
    _mm_sfence();
}

/* Two steps at once, one in each half. A constant distance of 16 makes the two halves one access. */
LW_INLINE void shuffle_pair(const uint8_t *source, ptrdiff_t source_step, uint8_t *target,
                            ptrdiff_t target_step, const __m256i *picks, const ptrdiff_t *offsets,
                            size_t windows) {
    __m256i result = _mm256_setzero_si256();
    LW_UNROLL
    for (size_t w = 0; w < windows; w++) {
        const uint8_t *at = source + offsets[w];
        const __m256i bytes = __builtin_constant_p(source_step) && source_step == 16
                                  ? lw_load32(at)
                                  : _mm256_set_m128i(lw_load16(at + source_step), lw_load16(at));
        result = _mm256_or_si256(result, _mm256_shuffle_epi8(bytes, picks[w]));
    }
    if (__builtin_constant_p(target_step) && target_step == 16) {
        lw_store32(target, result);
    } else {
        lw_store16(target, _mm256_castsi256_si128(result));
        lw_store16(target + target_step, _mm256_extracti128_si256(result, 1));
    }
}

LW_INLINE void shuffle_rows(lw_rows r, const lw_shuffle *plan, size_t windows) {
    const ptrdiff_t from = plan->source_step, to = plan->target_step, count = (ptrdiff_t)r.count;
    __m256i picks[LW_MAX_WINDOWS];
    ptrdiff_t offsets[LW_MAX_WINDOWS];
    LW_UNROLL
    for (size_t w = 0; w < windows; w++) {
        picks[w] = _mm256_broadcastsi128_si256(lw_load16(plan->windows[w].picks));
        offsets[w] = plan->windows[w].offset;
    }
    for (ptrdiff_t row = 0; row < (ptrdiff_t)r.rows; row++) {
        const uint8_t *source = r.source + row * r.source_stride;
        uint8_t *target = r.target + row * r.target_stride;
        ptrdiff_t s = 0;
        if (from == 16)
            for (; s + 2 <= count; s += 2)
                shuffle_pair(source + s * 16, 16, target + s * to, to, picks, offsets, windows);
        else if (to == 16)
            for (; s + 2 <= count; s += 2)
                shuffle_pair(source + s * from, from, target + s * 16, 16, picks, offsets, windows);
        else
            for (; s + 2 <= count; s += 2)
                shuffle_pair(source + s * from, from, target + s * to, to, picks, offsets, windows);
        if (s < count)
            shuffle_pair(source + s * from, 0, target + s * to, 0, picks, offsets, windows);
    }
}

static void shuffle(const lw_rows *rows, const void *detail) {
    const lw_shuffle *plan = detail;
#define CASE(windows)                                                                                        \
    case windows:                                                                                            \
        shuffle_rows(*rows, plan, windows);                                                                  \
        break
    switch (plan->window_count) {
        CASE(1);
        CASE(2);
        CASE(3);
        CASE(4);
        CASE(5);
        CASE(6);
        CASE(7);
    default:
        shuffle_rows(*rows, plan, LW_MAX_WINDOWS);
    }
}

const lw_convert_kernels lw_moves_avx2 = {
    LW_TIER_AVX2,
    {[LW_SLOT_COPY] = copy, [LW_SLOT_STREAM] = stream, [LW_SLOT_FENCE] = fence, [LW_SLOT_SHUFFLE] = shuffle},
};
