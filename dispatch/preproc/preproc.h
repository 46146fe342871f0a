/* A PREPROC command once it is checked. */
#ifndef LW_DISPATCH_PREPROC_PREPROC_H
#define LW_DISPATCH_PREPROC_PREPROC_H

#include "dispatch/call/call.h"

#include <lanewise/preproc.h>

/* The axes of a picture. The first two also index its spans. */
enum { LW_X, LW_Y, LW_CHANNEL, LW_FRAME, LW_PICTURE_AXES, LW_NOT_AN_AXIS = LW_MAX_RANK };

typedef struct lw_picture {
    lw_view view;
    uint8_t axis[LW_PICTURE_AXES]; /* In the view, or LW_NOT_AN_AXIS. */
} lw_picture;

static inline int64_t lw_picture_size(const lw_picture *picture, unsigned which) {
    return picture->axis[which] == LW_NOT_AN_AXIS ? 1 : picture->view.sizes[picture->axis[which]];
}

/* Only a strided picture has strides. */
static inline ptrdiff_t lw_picture_stride(const lw_picture *picture, unsigned which) {
    return picture->axis[which] == LW_NOT_AN_AXIS ? 0
                                                  : (ptrdiff_t)picture->view.strides[picture->axis[which]];
}

/* Of the frame's `whole` pixels along an axis, `size` from `start` become `resized`. The first of those falls
 * on pixel `lead` of the output's `target`, or if that is negative, before them. */
typedef struct lw_span {
    int32_t whole, start, size, resized, lead, target;
} lw_span;

/* The block from crop_x up to chroma. */
typedef struct lw_preproc_params {
    int32_t crop_start[2], crop_size[2], resize[2];
    uint32_t color_in, color_out;
    float scales[4], biases[4];
    uint32_t interpolation, fit, yuv_matrix, yuv_range;
    uint8_t fill[4];
    uint32_t round_mode, yuv_gray, reserved;
} lw_preproc_params;

typedef struct lw_preproc {
    lw_picture inputs[3]; /* The input and two of chroma. */
    lw_picture output;
    unsigned input_count;
    unsigned channels; /* The output's. */
    lw_span spans[2];
    lw_preproc_params params; /* With defaults filled in, but for the sizes. */
} lw_preproc;

static inline bool lw_is_yuv(uint32_t color) {
    return color == LW_COLOR_NV12 || color == LW_COLOR_I420;
}

/* Checks all that can be checked without addresses. */
lw_status lw_open_preproc(const lw_call *call, lw_preproc *preproc);

/* Checks the crop and the resize against spans that have `whole` and `target`, and completes them. */
lw_status lw_place_picture(const lw_preproc_params *params, lw_span spans[2], const lw_report *report);

/* The pixels of the frame that a resized one blends, and the second's share, with 15 fraction bits. */
typedef struct lw_sample {
    int32_t first, second;
    int16_t weight;
} lw_sample;

lw_sample lw_sample_at(const lw_span *span, uint32_t interpolation, int32_t resized);

/* The antialiased filter of a resized pixel: a triangle over the crop's pixels from `first` up to `end`.
 * Pixel j weighs radius - |(2 j + 1) * resized - centre|, and from `middle` on that difference is not
 * negative. */
typedef struct lw_filter {
    int32_t first, middle, end, resized;
    int64_t centre, radius, total;
} lw_filter;

lw_filter lw_filter_at(const lw_span *span, int32_t resized);
int32_t lw_widest_filter(const lw_span *span);

/* The weights of the filter's pixels from `first` up to `end`. Those of all its pixels add up to exactly 1,
 * with LW_SMOOTH_BITS fraction bits. */
void lw_filter_weights(const lw_filter *filter, int32_t first, int32_t end, int16_t *weights);

#endif
