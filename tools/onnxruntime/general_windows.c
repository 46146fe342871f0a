/* Pools and convolutions over any number of axes, one window at a time. */
#include "general.h"

#include <math.h>

/* The taps of one window that lie in the input: along the channels of a group, then along each spatial axis.
 */
typedef struct taps {
    int axes;
    int64_t counts[EP_MAX_RANK], strides[EP_MAX_RANK], weights_strides[EP_MAX_RANK];
    int64_t offset, weights_offset;
    double inside, padded; /* The window's positions in the input, and in the padded input. */
} taps;

typedef struct scan {
    const ep_step *step;
    ep_view input, weights;
    ep_axis axes[EP_MAX_RANK];
    int channel_axis;
} scan;

static void begin_scan(scan *self, const ep_tensors *tensors, const ep_step *step) {
    *self = (scan){.step = step, .input = ep_view_of(tensors, step->a.value)};
    self->channel_axis = step->window.first_axis == 1 ? self->input.shape.rank - 1 : 1;
    for (int i = 0; i < self->input.shape.rank - 2; i++)
        self->axes[i] = ep_window_axis(step, tensors->shapes, i);
}

/* How many of a window's taps come before a position, if the first is at 0. */
static int64_t taps_before(const ep_axis *axis, int64_t position) {
    const int64_t count = position <= 0        ? 0
                          : axis->dilation > 1 ? (position - 1) / axis->dilation + 1
                                               : position;
    return count < axis->kernel ? count : axis->kernel;
}

static void find_taps(const scan *self, const int64_t *output, int64_t channel, int64_t channels,
                      taps *found) {
    const ep_view *input = &self->input;
    found->axes = input->shape.rank - 1;
    found->counts[0] = channels;
    found->strides[0] = input->strides[self->channel_axis];
    found->weights_strides[0] = self->weights.strides[1];
    found->offset = output[0] * input->strides[0] + channel * found->strides[0];
    found->weights_offset = output[self->channel_axis] * self->weights.strides[0];
    found->inside = found->padded = (double)channels;
    for (int i = 1; i < found->axes; i++) {
        const ep_axis *axis = &self->axes[i - 1];
        const int place = self->step->window.first_axis + i - 1;
        const int64_t start = output[place] * axis->stride - axis->before,
                      skipped = taps_before(axis, -start);
        found->counts[i] = taps_before(axis, axis->in - start) - skipped;
        found->strides[i] = found->counts[i] > 1 ? axis->dilation * input->strides[place] : 0;
        found->weights_strides[i] = self->weights.strides[1 + i];
        found->offset += found->counts[i] ? (start + skipped * axis->dilation) * input->strides[place] : 0;
        found->weights_offset += skipped * found->weights_strides[i];
        found->inside *= (double)found->counts[i];
        found->padded *= (double)taps_before(axis, axis->in + axis->after - start);
    }
}

/* A pool's weights are all 1. */
static double reduce(const scan *self, const taps *window, int32_t zero_point, int32_t weights_zero) {
    const bool greatest = self->step->kind == EP_POOL && self->step->function == LW_POOL_MAX;
    const int last = window->axes - 1;
    int64_t row[EP_MAX_RANK], sum = 0;
    int32_t most = INT32_MIN;
    for (int i = 0; i < last; i++)
        row[i] = 0;
    for (bool more = window->inside > 0; more; more = ep_next_index(row, window->counts, last)) {
        int64_t at = window->offset, weights_at = window->weights_offset;
        for (int i = 0; i < last; i++) {
            at += row[i] * window->strides[i];
            weights_at += row[i] * window->weights_strides[i];
        }
        for (int64_t i = 0; i < window->counts[last]; i++) {
            const int32_t x =
                ep_integer_at(self->input.dtype, self->input.data, at + i * window->strides[last]);
            const int32_t weight = self->weights.data
                                       ? ep_integer_at(self->weights.dtype, self->weights.data,
                                                       weights_at + i * window->weights_strides[last])
                                       : 1;
            sum += (x - zero_point) * (weight - weights_zero);
            most = x > most ? x : most;
        }
    }
    return greatest ? most : (double)sum;
}

void ep_reduce_windows(const ep_tensors *tensors, const ep_step *step, int32_t zero_point, double *totals,
                       double *counts) {
    const ep_shape *result = &tensors->shapes[step->y.value];
    int64_t output[EP_MAX_RANK] = {0};
    scan self;
    taps window;
    begin_scan(&self, tensors, step);
    do {
        find_taps(&self, output, output[self.channel_axis], 1, &window);
        *totals++ = reduce(&self, &window, zero_point, 0);
        *counts++ = fmax(step->function == LW_POOL_AVERAGE_PADDED ? window.padded : window.inside, 1);
    } while (ep_next_index(output, result->sizes, result->rank));
}

void ep_convolve(const ep_tensors *tensors, const ep_step *step, int32_t zero_point,
                 const int32_t *weights_zeros, double *sums) {
    const ep_shape *result = &tensors->shapes[step->y.value];
    int64_t output[EP_MAX_RANK] = {0};
    scan self;
    taps window;
    begin_scan(&self, tensors, step);
    self.weights = ep_view_of(tensors, step->b.value);
    const int64_t inputs = self.weights.shape.sizes[1], outputs = result->sizes[self.channel_axis];
    do {
        const int64_t channel = output[self.channel_axis];
        find_taps(&self, output, channel * step->groups / outputs * inputs, inputs, &window);
        *sums++ = reduce(&self, &window, zero_point, weights_zeros[channel]);
    } while (ep_next_index(output, result->sizes, result->rank));
}
