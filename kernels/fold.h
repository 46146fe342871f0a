/* Folds many elements into one, for REDUCE and for pools and softmax on int16. */
#ifndef LW_KERNELS_FOLD_H
#define LW_KERNELS_FOLD_H

#include "kernels/integers.h"

typedef enum lw_fold_kind {
    LW_FOLD_SUM,     /* Of integers, it wraps at 32 bits. Floats are added to +0 in the taps' order. */
    LW_FOLD_EXTREME, /* Without taps, it is the other end of int32's range, or of the finite floats'. */
    LW_FOLD_INDEX    /* The number of the first tap that has the extreme. There is at least one tap. */
} lw_fold_kind;

/* Each channel of each pixel folds the taps that start at it. Channels are contiguous. */
typedef struct lw_fold {
    lw_fold_kind kind;
    bool least;     /* The extreme is the least value, not the greatest. False for a sum. */
    uint32_t dtype; /* One of lw_integer_format's, or LW_FP32. */
    const uint8_t *in;
    ptrdiff_t pixel_step;
    size_t pixels, channels; /* At least 1. */
    unsigned rank;           /* The taps' axes, at least 1, innermost first. A line runs along the first. */
    size_t taps[LW_MAX_RANK];
    ptrdiff_t strides[LW_MAX_RANK];
    size_t lines; /* The product of the taps after the first axis. */
} lw_fold;

static inline ptrdiff_t lw_line_offset(const lw_fold *fold, size_t line) {
    ptrdiff_t offset = 0;
    unsigned axis = 1;
    for (; axis + 1 < fold->rank; line /= fold->taps[axis++])
        offset += (ptrdiff_t)(line % fold->taps[axis]) * fold->strides[axis];
    return offset + (ptrdiff_t)line * fold->strides[axis];
}

/* `totals` is [pixels, channels]. A sum or an extreme of floats is given as its bits. */
typedef struct lw_fold_kernel {
    lw_tier tier;
    void (*run)(const lw_fold *fold, int32_t *totals);
} lw_fold_kernel;

#define LW_FOLD_KERNELS(ROW)                                                                                 \
    ROW(HELIUM, lw_fold_helium)                                                                              \
    ROW(AVX512, lw_fold_avx512)                                                                              \
    ROW(AVX2, lw_fold_avx2)                                                                                  \
    ROW(NEON, lw_fold_neon)                                                                                  \
    ROW(SCALAR, lw_fold_scalar)
LW_DECLARE_KERNELS(lw_fold_kernel, LW_FOLD_KERNELS)

#endif
