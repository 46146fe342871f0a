/* Copies and streaming stores, a cache line at a time. */
#include "kernels/shared/convert_copy.h"

#include <immintrin.h>

LW_INLINE void move(uint8_t *target, const uint8_t *source, size_t bytes) {
    if (bytes == 64)
        _mm512_storeu_si512(target, _mm512_loadu_si512(source));
    else if (bytes == 32)
        _mm256_storeu_si256((__m256i *)target, _mm256_loadu_si256((const __m256i *)source));
    else
        __builtin_memcpy(target, source, bytes);
}

static void copy(const lw_rows *rows, const void *unused) {
    (void)unused;
    lw_copy_rows(*rows, 64, 2048, move);
}

/* The store is aligned, since even its masked bytes would bring the next line into the cache. */
LW_INLINE void move_part(uint8_t *target, const uint8_t *source, size_t bytes) {
    const size_t skipped = (uintptr_t)target % 64;
    const __mmask64 mask = (((uint64_t)1 << bytes % 64) - 1) << skipped;
    // NOLINTBEGIN(performance-no-int-to-ptr): the masked bytes may lie before either buffer
    _mm512_mask_storeu_epi8((void *)((uintptr_t)target - skipped), mask,
                            _mm512_maskz_loadu_epi8(mask, (const void *)((uintptr_t)source - skipped)));
    // NOLINTEND(performance-no-int-to-ptr)
}

LW_INLINE void stream_line(uint8_t *target, const uint8_t *source, size_t bytes) {
    (void)bytes;
    _mm512_stream_si512((void *)target, _mm512_loadu_si512(source));
}

static void stream(const lw_rows *rows, const void *unused) {
    (void)unused;
    lw_stream_rows(*rows, stream_line, move_part);
}

const lw_convert_kernels lw_moves_avx512 = {LW_TIER_AVX512,
                                            {[LW_SLOT_COPY] = copy, [LW_SLOT_STREAM] = stream}};
