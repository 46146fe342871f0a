/* Padding and resizing. Along each axis, an index of the result reads one index of the input, a blend of two,
 * or none. */
#include "loops.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

bool ep_find_pads(ep_list pads, ep_list axes, int rank, int axis, int64_t *before, int64_t *after) {
    const int count = axes.count ? axes.count : rank;
    *before = *after = 0;
    for (int i = 0; pads.count == 2 * count && i < count; i++) {
        const int padded = ep_resolve_axis(ep_entry(axes, i, i), rank);
        if (padded == NONE)
            return false;
        *before = padded == axis ? pads.at[i] : *before;
        *after = padded == axis ? pads.at[count + i] : *after;
    }
    return pads.count == 2 * count;
}

static bool is_padding(const ep_step *step) {
    return step->function <= EP_PAD_REFLECT;
}

/* Negative pads cut the input before the others extend it. */
static int64_t left_after_cuts(int64_t size, int64_t before, int64_t after) {
    return size + (before < 0 ? before : 0) + (after < 0 ? after : 0);
}

/* The result's size, or a negative number. */
static int64_t resampled_size(const ep_step *step, const ep_shape *a, int axis) {
    const int64_t size = a->sizes[axis];
    int64_t before = 0, after = 0;
    if (size > INT64_MAX / 4)
        return NONE;
    if (step->function == EP_SPREAD) {
        if (a->rank != step->lists[0].count + 2)
            return NONE;
        return axis < 2           ? size
               : size > INT32_MAX ? NONE
                                  : (size - 1) * step->lists[0].at[axis - 2] + 1 +
                                        step->lists[1].at[axis - 2] + step->lists[2].at[axis - 2];
    }
    if (is_padding(step))
        return ep_find_pads(step->lists[0], step->lists[1], a->rank, axis, &before, &after)
                   ? size + before + after
                   : NONE;
    if (step->lists[0].count != a->rank)
        return NONE;
    if (!step->factors)
        return step->lists[0].at[axis];
    const float scaled = step->factors[axis] * (float)size;
    return scaled < 0x1p62F ? (int64_t)scaled : NONE;
}

bool ep_infer_resample(const ep_tensors *tensors, const ep_step *step, ep_shape *y) {
    const ep_shape *a = &tensors->shapes[step->a.value];
    const int given = step->b.value;
    if ((given != NONE && tensors->contents[given].count != a->rank) ||
        (step->function == EP_LINEAR && a->rank > EP_MOST_LINEAR_AXES))
        return false;
    y->rank = a->rank;
    for (int i = 0; i < a->rank; i++)
        y->sizes[i] = given != NONE ? tensors->contents[given].at[i] : resampled_size(step, a, i);
    const int64_t count = ep_element_count(y);
    return count == 0 ||
           (count > 0 && (ep_element_count(a) > 0 || is_padding(step) || step->function == EP_SPREAD));
}

typedef struct tap {
    int64_t low, high; /* Indices of the input. `low` is NONE where the result is the step's fill. */
    float weight;      /* Of `high`. */
} tap;

static int64_t padded_index(const ep_step *step, int64_t index, int64_t size, int64_t before, int64_t after) {
    const int64_t cut = before < 0 ? -before : 0, left = left_after_cuts(size, before, after);
    const int64_t at = index - before - cut, period = 2 * (left - 1);
    if (at >= 0 && at < left)
        return cut + at;
    if (step->function == EP_PAD_CONSTANT || left < 1)
        return NONE;
    if (step->function == EP_PAD_EDGE || left == 1)
        return at < 0 ? cut : cut + left - 1;
    const int64_t phase = llabs(at) % period;
    return cut + (phase < left ? phase : period - phase);
}

/* In floats, as ONNX Runtime does it, since a nearest index can depend on the rounding. */
static tap resized_tap(const ep_step *step, int64_t index, int64_t in, int64_t out, float factor) {
    const float x = (float)index;
    float at = (x + 0.5F) / factor - 0.5F;
    if (step->grid == EP_ASYMMETRIC)
        at = x / factor;
    else if (step->grid != EP_HALF_PIXEL && out == 1)
        at = 0;
    else if (step->grid == EP_ALIGN_CORNERS)
        at = x * (float)(in - 1) / (float)(out - 1);
    at = fminf(fmaxf(at, 0), (float)(in - 1));
    const float whole = floorf(at), rest = at - whole;
    const int64_t low = (int64_t)whole < in ? (int64_t)whole : in - 1, high = low + 1 < in ? low + 1 : low;
    const bool up[] = {[EP_NEAREST_HALF_DOWN] = rest > 0.5F,
                       [EP_NEAREST_HALF_UP] = rest >= 0.5F,
                       [EP_NEAREST_UP] = rest > 0,
                       [EP_LINEAR] = false};
    return (tap){up[step->function] ? high : low, high, step->function == EP_LINEAR ? rest : 0};
}

/* Returns whether the axis stays as it is. */
static bool fill_taps(const ep_step *step, const ep_shape *a, const ep_shape *y, int axis, tap *taps) {
    const int64_t in = a->sizes[axis], out = y->sizes[axis];
    const float factor = step->factors ? step->factors[axis] : (float)out / (float)in;
    int64_t before = 0, after = 0;
    bool same = in == out;
    if (is_padding(step))
        ep_find_pads(step->lists[0], step->lists[1], a->rank, axis, &before, &after);
    for (int64_t i = 0; i < out; i++) {
        taps[i] = (tap){i, i, 0};
        if (is_padding(step)) {
            taps[i].low = padded_index(step, i, in, before, after);
        } else if (step->function != EP_SPREAD) {
            if (factor != 1 && !ep_same_shape(a, y))
                taps[i] = resized_tap(step, i, in, out, factor);
        } else if (axis >= 2) {
            const int64_t at = i - step->lists[1].at[axis - 2], stride = step->lists[0].at[axis - 2];
            taps[i].low = at >= 0 && at % stride == 0 && at / stride < in ? at / stride : NONE;
        }
        same &= taps[i].low == i && taps[i].weight == 0;
    }
    return same;
}

/* The result is lines of pixels, each of `bytes` that are contiguous in both tensors. */
typedef struct job {
    const ep_step *step;
    ep_view y, a;
    const tap *taps[EP_MAX_RANK];
    int axis; /* The one along a line. */
    int64_t bytes;
    int64_t straight[2]; /* The pixels from the first up to the second are one copy. */
    bool doubles;        /* A line is the input's with each byte twice. */
} job;

/* A line of the input, with its share in a line of the result. */
typedef struct source {
    const uint8_t *data;
    float weight;
} source;

/* Returns the number of sources: 0 for a line of padding, and 1 unless the step blends. */
static int find_line(const job *self, int64_t line, uint8_t **y, source *sources) {
    int count = self->a.data != NULL;
    *y = self->y.data;
    sources[0] = (source){self->a.data, 1};
    for (int axis = self->axis - 1; axis >= 0; axis--) {
        const int64_t index = line % self->y.shape.sizes[axis], stride = self->a.strides[axis];
        const tap at = self->taps[axis][index];
        line /= self->y.shape.sizes[axis];
        *y += index * self->y.strides[axis];
        count = at.low == NONE ? 0 : count;
        for (int i = count - 1; i >= 0; i--) {
            const source old = sources[i];
            sources[i] = (source){old.data + at.low * stride, old.weight * (1 - at.weight)};
            if (at.weight != 0)
                sources[count++] = (source){old.data + at.high * stride, old.weight * at.weight};
        }
    }
    return count;
}

EP_INLINE void copy_bytes(uint8_t *to, const uint8_t *from, size_t bytes) {
    enum { PIECE = 16, FEW = 128 };
    if (bytes < PIECE || bytes > FEW) {
        memcpy(to, from, bytes);
        return;
    }
    for (size_t i = 0; i + PIECE < bytes; i += PIECE)
        memcpy(to + i, from + i, PIECE);
    memcpy(to + bytes - PIECE, from + bytes - PIECE, PIECE);
}

/* The pixels from `first` up to `end`, one by one. */
EP_INLINE void copy_pixels(const job *self, const uint8_t *from, uint8_t *to, int64_t first, int64_t end,
                           size_t bytes) {
    const tap *taps = self->taps[self->axis];
    const int64_t in_step = self->a.strides[self->axis], out_step = self->y.strides[self->axis];
    for (int64_t i = first; i < end; i++)
        if (from && taps[i].low != NONE)
            copy_bytes(to + i * out_step, from + taps[i].low * in_step, bytes);
        else
            memset(to + i * out_step, self->step->fill, bytes);
}

EP_WIDE static void copy_line(const job *self, const uint8_t *restrict from, uint8_t *restrict to) {
    const int64_t pixels = self->y.shape.sizes[self->axis], bytes = self->bytes;
    if (from && self->doubles) {
        for (int64_t i = 0; i < pixels / 2; i++)
            to[2 * i] = to[2 * i + 1] = from[i];
        return;
    }
    const int64_t first = self->straight[0], end = from ? self->straight[1] : first;
    if (end > first)
        memcpy(to + first * bytes, from + self->taps[self->axis][first].low * bytes,
               (size_t)((end - first) * bytes));
    for (int side = 0; side < 2; side++) {
        const int64_t start = side ? end : 0, stop = side ? pixels : first;
        if (bytes == 1)
            copy_pixels(self, from, to, start, stop, 1);
        else if (bytes == 3)
            copy_pixels(self, from, to, start, stop, 3);
        else
            copy_pixels(self, from, to, start, stop, (size_t)bytes);
    }
}

/* Finds the shortcuts that lines without gaps allow. */
static void study_line(job *self) {
    const tap *taps = self->taps[self->axis];
    const int64_t pixels = self->y.shape.sizes[self->axis];
    if (self->a.strides[self->axis] != self->bytes || self->y.strides[self->axis] != self->bytes)
        return;
    self->doubles = self->bytes == 1 && pixels % 2 == 0;
    for (int64_t first = 0, i = 0; i < pixels; i++) {
        self->doubles &= taps[i].low == i / 2;
        first = i && taps[i - 1].low != NONE && taps[i].low == taps[i - 1].low + 1 ? first : i;
        if (i > first && i + 1 - first > self->straight[1] - self->straight[0]) {
            self->straight[0] = first;
            self->straight[1] = i + 1;
        }
    }
}

static bool copy_lines(const void *argument, int64_t first, int64_t end) {
    const job *self = argument;
    const bool dense = self->y.strides[self->axis] == self->bytes;
    const uint8_t *last_from = NULL, *last_to = NULL;
    for (int64_t line = first; line < end; line++) {
        source found;
        uint8_t *to = NULL;
        const uint8_t *from = find_line(self, line, &to, &found) ? found.data : NULL;
        if (dense && last_to && from == last_from)
            memcpy(to, last_to, (size_t)(self->y.shape.sizes[self->axis] * self->bytes));
        else
            copy_line(self, from, to);
        last_from = from;
        last_to = to;
    }
    return true;
}

EP_INLINE void add_weighted(float *restrict sums, const uint8_t *restrict from, int64_t count, float weight,
                            uint8_t flip, int32_t zero) {
    for (int64_t i = 0; i < count; i++)
        sums[i] += weight * (float)((from[i] ^ flip) - zero);
}

EP_INLINE void round_all(uint8_t *restrict to, const float *restrict steps, int64_t count, uint8_t flip,
                         int32_t zero) {
    for (int64_t i = 0; i < count; i++)
        to[i] = ep_round_to_byte(steps[i], zero) ^ flip;
}

EP_INLINE void blend_pixels(float *restrict to, const float *restrict from, const tap *taps, int64_t pixels,
                            int64_t bytes) {
    for (int64_t i = 0; i < pixels; i++) {
        const float *low = from + taps[i].low * bytes, *high = from + taps[i].high * bytes,
                    weight = taps[i].weight;
        for (int64_t j = 0; j < bytes; j++)
            to[i * bytes + j] = low[j] + weight * (high[j] - low[j]);
    }
}

/* Lines are blended first, and then the pixels of that blend. Each is in steps of the result. */
EP_WIDE static bool blend_lines(const void *argument, int64_t first, int64_t end) {
    const job *self = argument;
    const ep_step *step = self->step;
    const int64_t bytes = self->bytes, in = self->a.shape.sizes[self->axis],
                  out = self->y.shape.sizes[self->axis], in_step = self->a.strides[self->axis],
                  out_step = self->y.strides[self->axis];
    /* Pixels without gaps between them are read, or written, as one. */
    const int64_t in_run = in_step == bytes ? in : 1, out_run = out_step == bytes ? out : 1;
    const uint8_t in_flip = ep_flip_of(self->a.dtype), out_flip = ep_flip_of(self->y.dtype);
    float *const blend = malloc((size_t)((in + out) * bytes) * sizeof *blend);
    if (!blend)
        return false;
    float *const results = blend + in * bytes;
    for (int64_t line = first; line < end; line++) {
        source sources[1 << EP_MOST_LINEAR_AXES];
        uint8_t *to = NULL;
        const int count = find_line(self, line, &to, sources);
        memset(blend, 0, (size_t)(in * bytes) * sizeof *blend);
        for (const source *from = sources; from < sources + count; from++)
            for (int64_t i = 0; i < in; i += in_run)
                add_weighted(blend + i * bytes, from->data + i * in_step, in_run * bytes,
                             from->weight * (step->a.scale / step->y.scale), in_flip,
                             step->a.zero_point + in_flip);
        if (bytes == 1)
            blend_pixels(results, blend, self->taps[self->axis], out, 1);
        else
            blend_pixels(results, blend, self->taps[self->axis], out, bytes);
        for (int64_t i = 0; i < out; i += out_run)
            round_all(to + i * out_step, results + i * bytes, out_run * bytes, out_flip,
                      step->y.zero_point + out_flip);
    }
    free(blend);
    return true;
}

OrtStatus *ep_run_resample(const ep_tensors *tensors, const lw_context *context, const ep_step *step) {
    const ep_shape *a = &tensors->shapes[step->a.value], *y = &tensors->shapes[step->y.value];
    ep_view views[] = {ep_view_of(tensors, step->y.value), ep_view_of(tensors, step->a.value)};
    int order[EP_MAX_RANK];
    ep_sort_axes(views, 2, order);
    job self = {step, views[0], views[1], .axis = y->rank - 1, .bytes = 1};
    if (y->rank == 0) {
        *self.y.data = *self.a.data;
        return NULL;
    }
    self.a.data = ep_element_count(a) ? self.a.data : NULL;
    size_t count = 0;
    for (int i = 0; i < y->rank; i++)
        count += (size_t)y->sizes[i];
    tap *const taps = calloc(count + 1, sizeof *taps), *next = taps;
    if (!taps)
        return ep_no_memory();
    bool same = false;
    for (int i = 0; i < y->rank; next += y->sizes[order[i++]]) {
        self.taps[i] = next;
        same = fill_taps(step, a, y, order[i], next);
    }
    if (same && self.axis && self.a.strides[self.axis] == 1 && self.y.strides[self.axis] == 1)
        self.bytes = self.y.shape.sizes[self.axis--];
    study_line(&self);
    const int64_t elements = ep_element_count(y),
                  lines = elements / self.bytes / self.y.shape.sizes[self.axis];
    OrtStatus *status = step->function == EP_LINEAR
                            ? ep_share(context, elements, lines, blend_lines, &self)
                            : ep_share(context, elements / 8, lines, copy_lines, &self);
    free(taps);
    return status;
}
