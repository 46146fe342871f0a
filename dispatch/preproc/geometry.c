/* Where the crop lands on the output, and which pixels each output pixel reads. */
#include "dispatch/preproc/preproc.h"

#include "abi/base/checked.h"
#include "kernels/preproc.h"

static const char *const extents[] = {"width", "height"};

static lw_status take_crop(const lw_preproc_params *params, unsigned axis, lw_span *span,
                           const lw_report *report) {
    const int start = (int)params->crop_start[axis], size = (int)params->crop_size[axis],
              whole = (int)span->whole;
    if (start < 0 || start >= whole)
        return LW_REFUSE(report, "crop_%c is %d, but must be from 0 to %d, as the frame's %s is %d",
                         "xy"[axis], start, whole - 1, extents[axis], whole);
    if (size < 0 || size > whole - start)
        return LW_REFUSE(report,
                         "crop_%s is %d, but must be from 0 to %d, as crop_%c is %d and the frame's %s %d",
                         extents[axis], size, whole - start, "xy"[axis], start, extents[axis], whole);
    span->start = start;
    span->size = size ? size : whole - start;
    return LW_OK;
}

lw_status lw_place_picture(const lw_preproc_params *params, lw_span spans[2], const lw_report *report) {
    int64_t box[2];
    for (unsigned axis = 0; axis < 2; axis++) {
        LW_TRY(take_crop(params, axis, &spans[axis], report));
        if (params->resize[axis] < 0)
            return LW_REFUSE(report, "resize_%s is %d, but must not be negative", extents[axis],
                             (int)params->resize[axis]);
        box[axis] = params->resize[axis] ? params->resize[axis] : spans[axis].target;
    }
    if (params->fit != LW_FIT_STRETCH) {
        const bool width_scales_less = box[LW_X] * spans[LW_Y].size < box[LW_Y] * spans[LW_X].size;
        const unsigned kept = width_scales_less == (params->fit == LW_FIT_LETTERBOX) ? LW_X : LW_Y;
        const int64_t size = spans[kept].size;
        box[!kept] = lw_max(1, (2 * box[kept] * spans[!kept].size + size) / (2 * size));
    }
    for (unsigned axis = 0; axis < 2; axis++) {
        if (box[axis] > LW_MAX_PICTURE_SIDE)
            return LW_FAIL(
                report, LW_UNSUPPORTED,
                "by fit, resize_width and resize_height the picture's %s becomes %lld, but the most "
                "is 2^22",
                extents[axis], (long long)box[axis]);
        spans[axis].resized = (int32_t)box[axis];
        spans[axis].lead = (spans[axis].target - spans[axis].resized) / 2;
    }
    return LW_OK;
}

lw_sample lw_sample_at(const lw_span *span, uint32_t interpolation, int32_t resized) {
    const int32_t last = span->size - 1;
    if (interpolation == LW_RESIZE_NEAREST) {
        /* OpenCV's roundings, which decide the pixel wherever the exact product is a whole number. */
        const double zoom = (double)span->resized / span->size, step = 1 / zoom;
        const double place = resized * step;
        const int32_t pixel = span->start + (int32_t)lw_min((int32_t)place, last);
        return (lw_sample){pixel, pixel, 0};
    }
    /* Centre to centre. With sizes up to 2^22 the product is below 2^59. */
    const int64_t twice = (2 * (int64_t)resized + 1) * span->size - span->resized;
    const int64_t place = lw_min(lw_max(twice, 0) * (1 << 14) / span->resized, (int64_t)last << 15);
    const int32_t first = span->start + (int32_t)(place >> 15);
    const int16_t weight = (int16_t)(place & 0x7fff);
    return (lw_sample){first, first + (weight != 0), weight};
}

/* The weights before pixel `end`, as two arithmetic series. With sizes up to 2^22 the sum is below 2^47. */
static int64_t weight_before(const lw_filter *filter, int64_t end) {
    const int64_t turn = lw_min(end, filter->middle);
    const int64_t rising = filter->radius - filter->centre + (filter->first + turn) * filter->resized;
    const int64_t falling = filter->radius + filter->centre - (turn + end) * filter->resized;
    return (turn - filter->first) * rising + (end - turn) * falling;
}

lw_filter lw_filter_at(const lw_span *span, int32_t resized) {
    const int64_t half = span->resized, step = 2 * half; /* One pixel of the crop. */
    lw_filter filter = {.resized = span->resized,
                        .centre = (2 * (int64_t)resized + 1) * span->size,
                        .radius = 2 * lw_max(span->size, span->resized)};
    filter.first = (int32_t)(lw_max(filter.centre - filter.radius + half, 0) / step);
    filter.middle = (int32_t)((filter.centre + half - 1) / step);
    filter.end = (int32_t)lw_min((filter.centre + filter.radius + half - 1) / step, span->size);
    filter.total = weight_before(&filter, filter.end);
    return filter;
}

int32_t lw_widest_filter(const lw_span *span) {
    return (int32_t)lw_min(lw_ceil_div(2 * lw_max(span->size, span->resized), span->resized), span->size);
}

static int64_t share_before(const lw_filter *filter, int32_t end) {
    return ((weight_before(filter, end) << (LW_SMOOTH_BITS + 1)) + filter->total) / (2 * filter->total);
}

/* The running sum is rounded, and not each weight, so the errors of a wide filter do not add up. */
void lw_filter_weights(const lw_filter *filter, int32_t first, int32_t end, int16_t *weights) {
    int64_t before = share_before(filter, first);
    for (int32_t pixel = first; pixel < end; pixel++) {
        const int64_t after = share_before(filter, pixel + 1);
        *weights++ = (int16_t)(after - before);
        before = after;
    }
}
