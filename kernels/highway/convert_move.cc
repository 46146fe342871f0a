/* Transposes, interleaves and byte shuffles, 16 bytes at a time. */
#include "kernels/highway/convert.h"
#include "kernels/highway/vectors.h"

namespace {

constexpr Bytes16 line;
constexpr Half<Bytes16> half_line;
using Line = Vec<Bytes16>;

LW_INLINE Line load_line(const uint8_t *source, size_t bytes) {
    return bytes == 16 ? load(line, source) : ZeroExtendVector(line, load(half_line, source));
}

/* Vector i of a transposed tile: two columns of bytes, or a part of one column of wider elements. */
LW_INLINE void store_line(uint8_t *target, ptrdiff_t stride, size_t bytes, size_t width, size_t i,
                          Line value) {
    if (bytes > 1) {
        store(line, target + static_cast<ptrdiff_t>(i % width) * stride + i / width * 16, value);
    } else if (2 * i < width) {
        target += static_cast<ptrdiff_t>(2 * i) * stride;
        store(half_line, target, LowerHalf(half_line, value));
        store(half_line, target + stride, UpperHalf(half_line, value));
    }
}

/* Each round of zips doubles the rows that are interleaved, until a vector holds no more. */
template <class T>
LW_INLINE void transpose_tile(const uint8_t *source, ptrdiff_t source_stride, uint8_t *target,
                              ptrdiff_t target_stride, size_t bytes, size_t width) {
#define EACH_LINE(X) X(0) X(1) X(2) X(3) X(4) X(5) X(6) X(7)
#define LOAD(i) Line v##i = load_line(source + (i) * source_stride, width * bytes);
#define STORE(i) store_line(target, target_stride, bytes, width, i, v##i);
    EACH_LINE(LOAD)
    if (sizeof(T) <= 2) {
        zip<T>(v0, v4);
        zip<T>(v1, v5);
        zip<T>(v2, v6);
        zip<T>(v3, v7);
    }
    if (sizeof(T) <= 4) {
        zip_four<T>(v0, v1, v2, v3);
        zip_four<T>(v4, v5, v6, v7);
    } else {
        zip<T>(v0, v1);
        zip<T>(v2, v3);
        zip<T>(v4, v5);
        zip<T>(v6, v7);
    }
    EACH_LINE(STORE)
}

template <class T>
LW_INLINE void pack_pixels(const uint8_t *planes, uint8_t *target, ptrdiff_t stride, size_t channels) {
    const Repartition<T, Bytes16> d;
    T *pixels = reinterpret_cast<T *>(target);
    const auto a = load(d, planes), b = load(d, planes + stride);
    if (channels == 2)
        StoreInterleaved2(a, b, d, pixels);
    else if (channels == 3)
        StoreInterleaved3(a, b, load(d, planes + 2 * stride), d, pixels);
    else
        StoreInterleaved4(a, b, load(d, planes + 2 * stride), load(d, planes + 3 * stride), d, pixels);
}

template <class T>
LW_INLINE void unpack_pixels(const uint8_t *source, uint8_t *planes, ptrdiff_t stride, size_t channels) {
    const Repartition<T, Bytes16> d;
    const T *pixels = reinterpret_cast<const T *>(source);
    auto v0 = Zero(d), v1 = v0, v2 = v0, v3 = v0;
    if (channels == 2)
        LoadInterleaved2(d, pixels, v0, v1);
    else if (channels == 3)
        LoadInterleaved3(d, pixels, v0, v1, v2);
    else
        LoadInterleaved4(d, pixels, v0, v1, v2, v3);
    store(d, planes, v0);
    store(d, planes + stride, v1);
    if (channels > 2)
        store(d, planes + 2 * stride, v2);
    if (channels > 3)
        store(d, planes + 3 * stride, v3);
}

LW_INLINE Line pick(const uint8_t *source, const lw_window &window) {
    return TableLookupBytesOr0(load(line, source + window.offset), load(line, window.picks));
}

LW_INLINE void shuffle_rows(lw_rows r, lw_shuffle plan, size_t windows) {
    for (ptrdiff_t row = 0; row < static_cast<ptrdiff_t>(r.rows); row++) {
        for (ptrdiff_t step = 0; step < static_cast<ptrdiff_t>(r.count); step++) {
            const uint8_t *source = r.source + row * r.source_stride + step * plan.source_step;
            Line result = pick(source, plan.windows[0]);
            for (size_t w = 1; w < windows; w++)
                result = Or(result, pick(source, plan.windows[w]));
            store(line, r.target + row * r.target_stride + step * plan.target_step, result);
        }
    }
}

} // namespace

LW_CONVERT_FN(shuffle) {
    const lw_shuffle *plan = static_cast<const lw_shuffle *>(detail);
    if (plan->window_count == 1)
        shuffle_rows(*rows, *plan, 1);
    else if (plan->window_count == 2)
        shuffle_rows(*rows, *plan, 2);
    else
        shuffle_rows(*rows, *plan, plan->window_count);
}

#define TRANSPOSE(bytes, T)                                                                                  \
    LW_CONVERT_FN(transpose_##bytes) {                                                                       \
        (void)detail;                                                                                        \
        lw_transpose_rows(rows, bytes, transpose_tile<T>);                                                   \
    }
#define INTERLEAVE(bytes, T)                                                                                 \
    LW_CONVERT_FN(interleave_##bytes) {                                                                      \
        (void)detail;                                                                                        \
        lw_interleave_rows(rows, bytes, pack_pixels<T>, unpack_pixels<T>);                                   \
    }

TRANSPOSE(1, uint8_t)
TRANSPOSE(2, uint16_t)
TRANSPOSE(4, uint32_t)
TRANSPOSE(8, uint64_t)
INTERLEAVE(1, uint8_t)
INTERLEAVE(2, uint16_t)
INTERLEAVE(4, uint32_t)
