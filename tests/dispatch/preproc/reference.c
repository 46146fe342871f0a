#include "tests/dispatch/preproc/reference.h"

#include <math.h>
#include <stdlib.h>

/* Every value here is a whole number far below 2^53, or one over a power of two. */
static double rounded(double value) {
    return floor(value + 0.5);
}

static double saturated(double value) {
    return fmin(fmax(value, 0), 255);
}

static double stored(const operand *plane, int64_t frame, int64_t y, int64_t x, int64_t channel) {
    const int64_t *sizes = plane->sizes;
    return plane->values[((frame * sizes[1] + y) * sizes[2] + x) * sizes[3] + channel];
}

static double from_yuv(const lw_preproc_command *command, bool hd, double y, double u, double v,
                       int64_t rgb) {
    const bool full = command->yuv_range == LW_YUV_FULL;
    const double red = hd ? 0.2126 : 0.299, blue = hd ? 0.0722 : 0.114, green = 1 - red - blue;
    const double luma_gain = rounded(16384 * (full ? 1 : 255.0 / 219)),
                 gain = 16384 * (full ? 1 : 255.0 / 224);
    const double luma = rounded(fmax(y - (full ? 0 : 16), 0) * luma_gain / 256);
    const double terms[] = {rounded((v - 128) * rounded(gain * (1 - red)) / 128),
                            -rounded((u - 128) * rounded(gain * (1 - blue) * blue / green) / 128) -
                                rounded((v - 128) * rounded(gain * (1 - red) * red / green) / 128),
                            rounded((u - 128) * rounded(gain * (1 - blue)) / 128)};
    return saturated(rounded((luma + terms[rgb]) / 64));
}

static double colored(const lw_preproc_command *command, const frames *input, point at) {
    const operand *planes = input->planes;
    const bool gray = command->color_out == LW_COLOR_GRAY8, nv12 = input->color == LW_COLOR_NV12;
    const int64_t rgb = command->color_out == LW_COLOR_BGR ? 2 - at.channel : at.channel;
    if (input->color == LW_COLOR_RGB || input->color == LW_COLOR_BGR) {
        double values[3];
        for (int64_t c = 0; c < 3; c++)
            values[input->color == LW_COLOR_BGR ? 2 - c : c] = stored(planes, at.frame, at.y, at.x, c);
        return gray ? rounded((9798 * values[0] + 19235 * values[1] + 3735 * values[2]) / 32768)
                    : values[rgb];
    }
    const double y = stored(planes, at.frame, at.y, at.x, 0);
    if (input->color == LW_COLOR_GRAY8 || (gray && command->yuv_gray == LW_GRAY_AS_STORED))
        return y;
    const bool hd = command->yuv_matrix == LW_YUV_BY_SIZE ? planes->sizes[1] > 576 || planes->sizes[2] >= 1280
                                                          : command->yuv_matrix == LW_YUV_BT709;
    if (gray)
        return from_yuv(command, hd, y, 128, 128, 0);
    return from_yuv(command, hd, y, stored(&planes[1], at.frame, at.y / 2, at.x / 2, 0),
                    stored(&planes[nv12 ? 1 : 2], at.frame, at.y / 2, at.x / 2, nv12), rgb);
}

typedef struct taps {
    int64_t first, second;
    double share;
} taps;

static taps find_taps(const lw_preproc_command *command, int64_t start, double size, double resized,
                      double at) {
    double place = floor(32768 * (((2 * at + 1) * size - resized) / (2 * resized))) / 32768;
    if (command->interpolation == LW_RESIZE_NEAREST)
        place = floor(at * (1 / (resized / size)));
    place = fmin(fmax(place, 0), size - 1);
    return (taps){start + (int64_t)floor(place), start + (int64_t)ceil(place), place - floor(place)};
}

static double resized_pixel(const lw_preproc_command *command, const frames *input, point at, taps xs,
                            taps ys) {
    double rows[2];
    for (int i = 0; i < 2; i++) {
        at.y = i ? ys.second : ys.first;
        at.x = xs.first;
        const double left = 64 * colored(command, input, at);
        at.x = xs.second;
        rows[i] = left + rounded((64 * colored(command, input, at) - left) * xs.share);
    }
    return rounded((rows[0] + rounded((rows[1] - rows[0]) * ys.share)) / 64);
}

/* The antialiased weights of one resized pixel, for the crop's pixels from `first` up to `end`. */
typedef struct triangle {
    int64_t first, end;
    double *weights;
} triangle;

static triangle find_triangle(double size, double resized, double at) {
    const double centre = (at + 0.5) * size / resized, radius = fmax(size / resized, 1);
    triangle made = {(int64_t)fmax(centre - radius - 1, 0), (int64_t)fmin(centre + radius + 2, size), NULL};
    const int64_t count = made.end - made.first;
    double total = 0, sum = 0, before = 0;
    made.weights = calloc((size_t)count, sizeof *made.weights);
    for (int64_t i = 0; i < count; i++) {
        const double distance = fabs((double)(2 * (made.first + i) + 1) * resized - (2 * at + 1) * size);
        total += made.weights[i] = fmax(2 * fmax(size, resized) - distance, 0);
    }
    for (int64_t i = 0; i < count; i++) {
        sum += made.weights[i];
        made.weights[i] = rounded(16384 * sum / total) - before;
        before += made.weights[i];
    }
    return made;
}

static double smoothed_pixel(const lw_preproc_command *command, const frames *input, point at, triangle xs,
                             triangle ys) {
    double across = 0;
    for (int64_t x = xs.first; x < xs.end; x++) {
        double down = 0;
        for (int64_t y = ys.first; y < ys.end; y++) {
            at.x = command->crop_x + x;
            at.y = command->crop_y + y;
            down += ys.weights[y - ys.first] * colored(command, input, at);
        }
        across += xs.weights[x - xs.first] * rounded(down / 256);
    }
    free(xs.weights);
    free(ys.weights);
    return rounded(across / (1 << 20));
}

static double or_else(int32_t given, int64_t usual) {
    return (double)(given ? given : usual);
}

float reference_preproc(const lw_preproc_command *command, const frames *input, int64_t width, int64_t height,
                        point at) {
    const double crop_w = or_else(command->crop_width, input->planes[0].sizes[2] - command->crop_x);
    const double crop_h = or_else(command->crop_height, input->planes[0].sizes[1] - command->crop_y);
    double w = or_else(command->resize_width, width), h = or_else(command->resize_height, height);
    if (command->fit != LW_FIT_STRETCH) {
        double (*const pick)(double, double) = command->fit == LW_FIT_LETTERBOX ? fmin : fmax;
        const double fitted_w = fmax(1, rounded(pick(w, h * crop_w / crop_h)));
        h = fmax(1, rounded(pick(h, w * crop_h / crop_w)));
        w = fitted_w;
    }
    const double x = (double)at.x - trunc(((double)width - w) / 2),
                 y = (double)at.y - trunc(((double)height - h) / 2);
    double pixel = command->fill[at.channel];
    const bool shown = x >= 0 && x < w && y >= 0 && y < h;
    if (shown && command->interpolation == LW_RESIZE_ANTIALIASED && (w < crop_w || h < crop_h))
        pixel = smoothed_pixel(command, input, at, find_triangle(crop_w, w, x), find_triangle(crop_h, h, y));
    else if (shown)
        pixel = resized_pixel(command, input, at, find_taps(command, command->crop_x, crop_w, w, x),
                              find_taps(command, command->crop_y, crop_h, h, y));
    const float scale = command->normalize_scale[at.channel];
    const float scaled = (float)pixel * (scale == 0 ? 1 : scale);
    return scaled + command->normalize_bias[at.channel];
}
