#include "kernels/preproc.h"

static int32_t times(int32_t value, int32_t fraction) {
    return (value * fraction + (1 << 14)) >> 15;
}

static uint8_t to_pixel(int32_t level) {
    const int32_t pixel = (level + (1 << (LW_LEVEL_BITS - 1))) >> LW_LEVEL_BITS;
    return (uint8_t)(pixel < 0 ? 0 : pixel > 255 ? 255 : pixel);
}

static void gather(const uint8_t *row, const lw_taps *taps, uint8_t *const *planes) {
    const lw_taps at = *taps;
    for (unsigned c = 0; c < at.channels; c++) {
        uint8_t *plane = planes[c];
        for (size_t i = 0; i < at.count; i++)
            plane[i] = row[(at.columns[i] >> at.shift) * at.stride + (ptrdiff_t)c * at.channel_step];
    }
}

static void yuv_to_rgb(uint8_t *const *planes, const lw_yuv_matrix *matrix, size_t count) {
    const lw_yuv_matrix m = *matrix;
    uint8_t *first = planes[0], *second = planes[1], *third = planes[2];
    for (size_t i = 0; i < count; i++) {
        const int32_t y = times(first[i] > m.black ? (first[i] - m.black) * 128 : 0, m.y);
        const int32_t u = (second[i] - 128) * 256, v = (third[i] - 128) * 256;
        first[i] = to_pixel(y + times(v, m.red_v));
        second[i] = to_pixel(y - times(u, m.green_u) - times(v, m.green_v));
        third[i] = to_pixel(y + times(u, m.blue_u));
    }
}

static void y_to_gray(uint8_t *plane, const lw_yuv_matrix *matrix, size_t count) {
    const lw_yuv_matrix m = *matrix;
    for (size_t i = 0; i < count; i++)
        plane[i] = to_pixel(times(plane[i] > m.black ? (plane[i] - m.black) * 128 : 0, m.y));
}

static void rgb_to_gray(uint8_t *const *planes, size_t count) {
    uint8_t *red = planes[0], *green = planes[1], *blue = planes[2];
    for (size_t i = 0; i < count; i++)
        red[i] = (uint8_t)times(red[i] * LW_GRAY_RED + green[i] * LW_GRAY_GREEN + blue[i] * LW_GRAY_BLUE, 1);
}

static void blend_across(const uint8_t *pairs, const int16_t *weights, int16_t *levels, size_t count) {
    for (size_t i = 0; i < count; i++) {
        const int32_t left = pairs[2 * i] << LW_LEVEL_BITS, right = pairs[2 * i + 1] << LW_LEVEL_BITS;
        levels[i] = (int16_t)(left + times(right - left, weights[i]));
    }
}

static void blend_down(const int16_t *upper, const int16_t *lower, int16_t weight, uint8_t *pixels,
                       size_t count) {
    for (size_t i = 0; i < count; i++)
        pixels[i] = to_pixel(upper[i] + times(lower[i] - upper[i], weight));
}

static void smooth_down(const lw_row_group *group, size_t from, size_t end, int32_t *sums, int16_t *levels) {
    for (size_t i = from; i < end; i++) {
        int32_t sum = group->is_first ? 1 << (LW_SMOOTH_DOWN_SHIFT - 1) : sums[i];
        for (size_t row = 0; row < group->count; row++)
            sum += group->weights[row] * group->rows[row][i];
        sums[i] = sum;
        levels[i] = (int16_t)(sum >> LW_SMOOTH_DOWN_SHIFT);
    }
}

static void smooth_across(const lw_column_weights *by, const int16_t *levels, int32_t *sums,
                          uint8_t *pixels) {
    for (size_t i = 0; i < by->count; i++) {
        int32_t sum = by->is_first ? 1 << (LW_SMOOTH_ACROSS_SHIFT - 1) : sums[i];
        for (size_t k = 0; k < by->taps; k++)
            sum += by->weights[i * by->taps + k] * levels[(size_t)by->starts[i] + k];
        sums[i] = sum;
        pixels[i] = (uint8_t)(sum >> LW_SMOOTH_ACROSS_SHIFT);
    }
}

static void add_offset(uint8_t *pixels, uint8_t offset, size_t count) {
    for (size_t i = 0; i < count; i++)
        pixels[i] = (uint8_t)(pixels[i] + offset);
}

static void interleave(uint8_t *const *planes, uint8_t *target, size_t count) {
    lw_interleave_from(planes, target, 0, count);
}

static void normalize(const uint8_t *pixels, const lw_normalization *by, uint8_t *target, size_t count) {
    lw_normalize_from(pixels, by, target, 0, count);
}

const lw_preproc_kernels lw_preproc_scalar = {LW_TIER_SCALAR, gather,       yuv_to_rgb, y_to_gray,
                                              rgb_to_gray,    blend_across, blend_down, smooth_down,
                                              smooth_across,  add_offset,   interleave, normalize};
