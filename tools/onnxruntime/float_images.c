/* Pools and batch normalization of floats. They keep a network's channels last between its convolutions, so
 * they are taken only where all of those are: in a reproducible session. */
#include "float_steps.h"
#include "loops.h"

#include <float.h>
#include <math.h>

static bool is_wanted(const ep_match *match) {
    for (int i = 1; i < match->node->output_count; i++)
        if (ep_output(match->node, i) != NONE)
            return false;
    return match->graph->reproducible && ep_are_fp32(match, match->node->inputs, match->node->input_count);
}

/* The step as one of 8-bit values, whose shapes follow the same rules. */
static ep_step plain_pool(const ep_step *step) {
    ep_step pool = *step;
    pool.kind = EP_POOL;
    pool.a = ep_bytes(step->values.at[0]);
    pool.y = ep_bytes(step->values.at[1]);
    return pool;
}

static OrtStatus *infer_pool(const ep_tensors *tensors, const ep_step *step, ep_shape *shapes) {
    const ep_step pool = plain_pool(step);
    return ep_infer(tensors, &pool, shapes, &(int64_t){0});
}

enum { CHANNELS = 64 }; /* At a time. */

typedef struct pooling {
    ep_view input, result;
    ep_axis axes[EP_MAX_RANK];
    int spatial;
    uint32_t function;
} pooling;

/* The taps of one window that lie inside the input. */
typedef struct window {
    int64_t offset, counts[EP_MAX_RANK];
    double taps, divisor;
} window;

/* How many of a window's taps lie before a place. */
static int64_t taps_before(const ep_axis *axis, int64_t start, int64_t place) {
    const int64_t taps = place > start ? (place - start + axis->dilation - 1) / axis->dilation : 0;
    return taps < axis->kernel ? taps : axis->kernel;
}

static void find_window(const pooling *self, const int64_t *pixel, window *found) {
    found->offset = 0;
    found->taps = found->divisor = 1;
    for (int i = 0; i < self->spatial; i++) {
        const ep_axis *axis = &self->axes[i];
        const int64_t start = pixel[i] * axis->stride - axis->before, first = taps_before(axis, start, 0);
        found->counts[i] = taps_before(axis, start, axis->in) - first;
        found->offset += found->counts[i] ? (start + first * axis->dilation) * self->input.strides[2 + i] : 0;
        found->taps *= (double)found->counts[i];
        found->divisor *= (double)(self->function == LW_POOL_AVERAGE_PADDED
                                       ? taps_before(axis, start, axis->in + axis->after)
                                       : found->counts[i]);
    }
}

/* Sums are doubles, in the order of the taps. A maximum passes over NaNs. */
EP_INLINE void pool_channels(const pooling *self, const window *taps, const uint8_t *first, int64_t stride,
                             int64_t count, float *results) {
    double sums[CHANNELS];
    int64_t tap[EP_MAX_RANK];
    const bool is_maximum = self->function == LW_POOL_MAX;
    memset(tap, 0, (size_t)self->spatial * sizeof *tap);
    for (int64_t i = 0; i < count; i++)
        results[i] = taps->taps > 0 ? -INFINITY : -FLT_MAX;
    for (int64_t i = 0; !is_maximum && i < count; i++)
        sums[i] = 0;
    for (bool more = taps->taps > 0; more; more = ep_next_index(tap, taps->counts, self->spatial)) {
        const uint8_t *place = first + taps->offset;
        for (int i = 0; i < self->spatial; i++)
            place += tap[i] * self->axes[i].dilation * self->input.strides[2 + i];
        const float *x = (const float *)place;
        for (int64_t i = 0; is_maximum && i < count; i++)
            results[i] = x[i * stride] > results[i] ? x[i * stride] : results[i];
        for (int64_t i = 0; !is_maximum && i < count; i++)
            sums[i] += x[i * stride];
    }
    for (int64_t i = 0; !is_maximum && i < count; i++)
        results[i] = taps->divisor > 0 ? (float)(sums[i] / taps->divisor) : 0;
}

EP_WIDE static bool pool_pixels(const void *job, int64_t first, int64_t end) {
    const pooling *self = job;
    const ep_shape *shape = &self->result.shape;
    const int64_t stride = self->input.strides[1] / (int64_t)sizeof(float),
                  result_stride = self->result.strides[1] / (int64_t)sizeof(float);
    int64_t index[EP_MAX_RANK] = {0};
    for (int64_t item = first; item < end; item++) {
        int64_t rest = item;
        for (int i = shape->rank - 1; i > 1; rest /= shape->sizes[i--])
            index[i] = rest % shape->sizes[i];
        index[0] = rest;
        window taps;
        find_window(self, index + 2, &taps);
        for (index[1] = 0; index[1] < shape->sizes[1]; index[1] += CHANNELS) {
            const int64_t left = shape->sizes[1] - index[1], count = left < CHANNELS ? left : CHANNELS;
            const uint8_t *channels = ep_address(&self->input, index, 2);
            float results[CHANNELS], *to = (float *)ep_address(&self->result, index, shape->rank);
            if (stride == 1 && count == CHANNELS)
                pool_channels(self, &taps, channels, 1, CHANNELS, results);
            else
                pool_channels(self, &taps, channels, stride, count, results);
            for (int64_t i = 0; i < count; i++)
                to[i * result_stride] = results[i];
        }
    }
    return true;
}

static OrtStatus *run_pool(const ep_tensors *tensors, const ep_step *step, const lw_instruction_call *call) {
    const ep_step pool = plain_pool(step);
    pooling self = {ep_view_of(tensors, pool.a.value), ep_view_of(tensors, pool.y.value),
                    .function = step->function};
    for (; self.spatial < self.input.shape.rank - 2; self.spatial++)
        self.axes[self.spatial] = ep_window_axis(&pool, tensors->shapes, self.spatial);
    return ep_share(call->context, ep_element_count(&self.input.shape),
                    ep_element_count(&self.result.shape) / self.result.shape.sizes[1], pool_pixels, &self);
}

static const ep_step_type pool_type = {.infer = infer_pool, .run = run_pool};

bool ep_match_float_pool(ep_match *match) {
    if (!is_wanted(match))
        return false;
    ep_step *step =
        ep_add_typed_step(match, &pool_type, EP_VALUES(ep_input(match->node, 0)), EP_VALUES(match->y.value));
    step->dense_rows = UINT32_MAX;
    if (ep_int(match->node, "count_include_pad", 0))
        step->function = LW_POOL_AVERAGE_PADDED;
    return ep_read_window(match, &step->window);
}

/* The temporary has each channel's factor and offset. */
enum { INPUT, GAIN, SHIFT, MEAN, VARIANCE, RESULT, PAIRS };

static OrtStatus *infer_normalization(const ep_tensors *tensors, const ep_step *step, ep_shape *shapes) {
    const ep_shape *input = ep_shape_at(tensors, step, INPUT);
    const int64_t channels = input->rank > 1 ? input->sizes[1] : 1;
    for (int entry = GAIN; entry <= VARIANCE; entry++)
        if (ep_element_count(ep_shape_at(tensors, step, entry)) != channels)
            return ep_fail(ORT_INVALID_ARGUMENT,
                           "%s: input %d does not have one element for each of %lld channels", step->name,
                           entry, (long long)channels);
    shapes[step->values.at[RESULT]] = *input;
    shapes[step->values.at[PAIRS]] = (ep_shape){2, {ep_element_count(input) ? channels : 0, 2}};
    return NULL;
}

EP_INLINE void normalize_rows(const ep_block *part, int64_t step, int64_t input_step, int64_t pair_step) {
    for (int64_t row = 0; row < part->rows; row++) {
        float *y = (float *)(part->data[EP_Y] + row * part->row_strides[EP_Y]);
        const float *x = (const float *)(part->data[EP_A] + row * part->row_strides[EP_A]),
                    *pairs = (const float *)(part->data[EP_B] + row * part->row_strides[EP_B]);
        for (int64_t i = 0; i < part->columns; i++)
            y[i * step] = x[i * input_step] * pairs[i * pair_step] + pairs[i * pair_step + 1];
    }
}

EP_WIDE static void normalize_block(const ep_block *part, const void *detail) {
    const int64_t size = sizeof(float), *steps = part->steps;
    const bool is_dense = steps[EP_Y] == size && steps[EP_A] == size;
    (void)detail;
    if (is_dense && steps[EP_B] == 0)
        normalize_rows(part, 1, 1, 0);
    else if (is_dense && steps[EP_B] == 2 * size)
        normalize_rows(part, 1, 1, 2);
    else
        normalize_rows(part, steps[EP_Y] / size, steps[EP_A] / size, steps[EP_B] / size);
}

static OrtStatus *run_normalization(const ep_tensors *tensors, const ep_step *step,
                                    const lw_instruction_call *call) {
    enum { BLOCK_ELEMENTS = 1 << 14 };
    const float *gain = ep_data_at(tensors, step, GAIN), *shift = ep_data_at(tensors, step, SHIFT),
                *mean = ep_data_at(tensors, step, MEAN), *variance = ep_data_at(tensors, step, VARIANCE);
    float(*pairs)[2] = ep_data_at(tensors, step, PAIRS);
    ep_shape placed = {1, {ep_shape_at(tensors, step, PAIRS)->sizes[0]}};
    for (int64_t i = 0; i < placed.sizes[0]; i++) {
        pairs[i][0] = 1 / sqrtf(variance[i] + *(const float *)step->detail) * gain[i];
        pairs[i][1] = shift[i] - mean[i] * pairs[i][0];
    }
    while (placed.rank < ep_shape_at(tensors, step, INPUT)->rank - 1)
        placed.sizes[placed.rank++] = 1;
    ep_sweep self = {{ep_view_of(tensors, step->values.at[RESULT]),
                      ep_view_of(tensors, step->values.at[INPUT]), ep_dense_view(LW_FP32, pairs, &placed)},
                     EP_VIEWS,
                     .run = normalize_block};
    self.views[EP_B].strides[0] = sizeof *pairs;
    ep_cut_sweep(&self, BLOCK_ELEMENTS);
    return ep_run_sweep(call->context, &self);
}

const ep_step_type ep_batch_norm_type = {.infer = infer_normalization, .run = run_normalization};

bool ep_match_batch_norm(ep_match *match) {
    const ep_node *node = match->node;
    const float epsilon = ep_float(node, "epsilon", 1e-5F);
    if (node->input_count != RESULT || !is_wanted(match) || ep_int(node, "training_mode", 0) ||
        !ep_int(node, "spatial", 1))
        return false;
    const int pairs = ep_add_value(match->graph, LW_FP32, (ep_shape){.rank = NONE});
    ep_step *step =
        ep_add_typed_step(match, &ep_batch_norm_type, node->inputs, RESULT, EP_VALUES(match->y.value, pairs));
    step->any_strides = 1U << INPUT | 1U << RESULT;
    step->detail = ep_copy(match->graph, &epsilon, sizeof epsilon);
    return step->detail != NULL;
}
