/* Copying rows, for every tier: each compiles it to its own widest moves. */
#ifndef LW_KERNELS_SHARED_CONVERT_COPY_H
#define LW_KERNELS_SHARED_CONVERT_COPY_H

#include "kernels/convert.h"

/* Copies a constant number of bytes, a power of two. */
typedef void (*lw_chunk_fn)(uint8_t *target, const uint8_t *source, size_t bytes);

/* Rows of `chunk` to 2 * chunk - 1 bytes take one move, or two that overlap. */
LW_INLINE void lw_copy_short_rows(lw_rows r, size_t chunk, lw_chunk_fn move) {
    const size_t last = r.count - chunk;
    ptrdiff_t from = 0, to = 0;
    if (last == 0) {
        _Pragma("GCC unroll 4") for (; r.rows; r.rows--, from += r.source_stride, to += r.target_stride)
            move(r.target + to, r.source + from, chunk);
        return;
    }
    for (; r.rows; r.rows--, from += r.source_stride, to += r.target_stride) {
        move(r.target + to, r.source + from, chunk);
        move(r.target + to + last, r.source + from + last, chunk);
    }
}

LW_INLINE void lw_copy_long_rows(lw_rows r, size_t chunk, lw_chunk_fn move) {
    const size_t last = r.count - chunk;
    for (ptrdiff_t from = 0, to = 0; r.rows; r.rows--, from += r.source_stride, to += r.target_stride) {
        for (size_t i = 0; i < last; i += chunk)
            move(r.target + to + i, r.source + from + i, chunk);
        move(r.target + to + last, r.source + from + last, chunk);
    }
}

/* `widest` is 8, 16, 32 or 64. From `long_row` bytes on, calling memcpy pays. */
LW_INLINE void lw_copy_rows(lw_rows r, size_t widest, size_t long_row, lw_chunk_fn move) {
    if (r.count >= long_row) {
        for (ptrdiff_t row = 0; row < (ptrdiff_t)r.rows; row++)
            memcpy(r.target + row * r.target_stride, r.source + row * r.source_stride, r.count);
    } else if (r.count >= 2 * widest) {
        lw_copy_long_rows(r, widest, move);
    } else if (r.count >= 64) {
        lw_copy_short_rows(r, 64, move);
    } else if (r.count >= 32) {
        lw_copy_short_rows(r, 32, move);
    } else if (r.count >= 16) {
        lw_copy_short_rows(r, 16, move);
    } else if (r.count >= 8) {
        lw_copy_short_rows(r, 8, move);
    } else if (r.count >= 4) {
        lw_copy_short_rows(r, 4, move);
    } else if (r.count >= 2) {
        lw_copy_short_rows(r, 2, move);
    } else {
        r.count = 1;
        lw_copy_short_rows(r, 1, move);
    }
}

/* Only whole lines are streamed: a part of one would cost a write of its own to memory. `part` copies fewer
 * than 64 bytes. */
LW_INLINE void lw_stream_rows(lw_rows r, lw_chunk_fn line, lw_chunk_fn part) {
    for (ptrdiff_t row = 0; row < (ptrdiff_t)r.rows; row++) {
        const uint8_t *source = r.source + row * r.source_stride;
        uint8_t *target = r.target + row * r.target_stride;
        size_t at = lw_min_size(-(uintptr_t)target % 64, r.count);
        if (at)
            part(target, source, at);
        for (; at + 64 <= r.count; at += 64)
            line(target + at, source + at, 64);
        if (at < r.count)
            part(target + at, source + at, r.count - at);
    }
}

#endif
