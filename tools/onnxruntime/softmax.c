/* Softmax of 8-bit tensors, with any scale for the result. */
#include "loops.h"

#include <float.h>
#include <math.h>
#include <string.h>

typedef struct softmax {
    float weights[LW_TABLE_BYTES]; /* The last is that of a row's greatest element. */
    float steps;                   /* Of the result, from 0 to 1. */
    int32_t zero;
    uint8_t in_flip, out_flip;
} softmax;

/* A row's weights are added in order, so several rows go side by side: in the lanes of vectors if they are
 * short, and otherwise to hide the additions' latency. */
enum { SHORT_ROWS = 32, LONGEST_SHORT_ROW = 128, LONG_ROWS = 4 };

EP_INLINE uint8_t share_of(const softmax *self, float weight, float sum) {
    return ep_round_to_byte(weight * self->steps / sum, self->zero) ^ self->out_flip;
}

EP_INLINE void copy_rows(uint8_t *to, int64_t to_step, const uint8_t *from, int64_t from_step, int64_t rows) {
    if (to_step == 1 && from_step == 1 && rows == SHORT_ROWS)
        memcpy(to, from, SHORT_ROWS);
    else
        for (int64_t row = 0; row < rows; row++)
            to[row * to_step] = from[row * from_step];
}

EP_WIDE static void run_short_rows(const ep_block *part, const void *detail) {
    const softmax *restrict self = detail;
    const ep_block at = *part;
    uint8_t bytes[LONGEST_SHORT_ROW][SHORT_ROWS], greatest[SHORT_ROWS] = {0};
    float weights[LONGEST_SHORT_ROW][SHORT_ROWS], sums[SHORT_ROWS] = {0};
    for (int64_t i = 0; i < at.columns; i++) {
        memset(bytes[i], 0, SHORT_ROWS);
        copy_rows(bytes[i], 1, at.data[EP_A] + i * at.steps[EP_A], at.row_strides[EP_A], at.rows);
        for (int row = 0; row < SHORT_ROWS; row++) {
            bytes[i][row] ^= self->in_flip;
            greatest[row] = bytes[i][row] > greatest[row] ? bytes[i][row] : greatest[row];
        }
    }
    for (int64_t i = 0; i < at.columns; i++)
        for (int row = 0; row < SHORT_ROWS; row++) {
            weights[i][row] = self->weights[UINT8_MAX - greatest[row] + bytes[i][row]];
            sums[row] += weights[i][row];
        }
    for (int64_t i = 0; i < at.columns; i++) {
        for (int row = 0; row < SHORT_ROWS; row++)
            bytes[i][row] = share_of(self, weights[i][row], sums[row]);
        copy_rows(at.data[EP_Y] + i * at.steps[EP_Y], at.row_strides[EP_Y], bytes[i], 1, at.rows);
    }
}

EP_INLINE uint8_t greatest_of(const uint8_t *x, int64_t count, int64_t step, uint8_t flip) {
    uint8_t greatest = 0;
    for (int64_t i = 0; i < count; i++) {
        const uint8_t counted = x[i * step] ^ flip;
        greatest = counted > greatest ? counted : greatest;
    }
    return greatest;
}

/* A row has at most 256 different results. */
EP_WIDE static void run_long_rows(const ep_block *part, const void *detail) {
    const softmax *restrict self = detail;
    const ep_block at = *part;
    const int64_t step = at.steps[EP_A];
    const uint8_t flip = self->in_flip, *x[LONG_ROWS];
    const float *weights[LONG_ROWS];
    float sums[LONG_ROWS] = {0};
    for (int row = 0; row < LONG_ROWS; row++) {
        x[row] = at.data[EP_A] + (row < at.rows ? row : 0) * at.row_strides[EP_A];
        weights[row] = self->weights + UINT8_MAX -
                       (step == 1 ? greatest_of(x[row], at.columns, 1, flip)
                                  : greatest_of(x[row], at.columns, step, flip));
    }
    for (int64_t i = 0; i < at.columns; i++)
        for (int row = 0; row < LONG_ROWS; row++)
            sums[row] += weights[row][x[row][i * step] ^ flip];
    for (int row = 0; row < at.rows; row++) {
        uint8_t results[LW_TABLE_BYTES], *y = at.data[EP_Y] + row * at.row_strides[EP_Y];
        for (int64_t i = 0; i < self->weights + LW_TABLE_BYTES - weights[row]; i++)
            results[i] = share_of(self, weights[row][i], sums[row]);
        for (int64_t i = 0; i < at.columns; i++)
            y[i * at.steps[EP_Y]] = results[x[row][i * step] ^ flip];
    }
}

/* The next two are within a few units in the last place of a double. libm's own depend on the CPU. */

#define LN2_HIGH 0x1.62e42feep-1 /* Its product with an exponent is exact. */
#define LN2_LOW 0x1.a39ef35793c76p-33

/* For x below 700, by Taylor's series around the nearest power of 2. */
static double exponential(double x) {
    enum { TERMS = 14 };
    if (x < -700)
        return 0;
    const double power = rint(x / (LN2_HIGH + LN2_LOW)), rest = x - power * LN2_HIGH - power * LN2_LOW;
    double sum = 1;
    for (int i = TERMS; i > 0; i--)
        sum = 1 + sum * (rest * (1.0 / i));
    return ldexp(sum, (int)power);
}

/* For x of at least 1, by Halley's method from its exponent. */
static double logarithm(double x) {
    double y = ilogb(x) * LN2_HIGH;
    for (int i = 0; i < 4; i++) {
        const double power = exponential(y);
        y += 2 * (x - power) / (x + power);
    }
    return y;
}

/* The arithmetic is that of ONNX Runtime's QLinearSoftmax, which makes the weights as large as their sum
 * allows. Where its product with the result's steps would overflow, they are made smaller. */
OrtStatus *ep_run_softmax(const ep_tensors *tensors, const lw_context *context, const ep_step *step) {
    ep_sweep self = {{ep_view_of(tensors, step->y.value), ep_view_of(tensors, step->a.value)},
                     .count = EP_VIEWS};
    ep_view *views = self.views;
    const int last = views->shape.rank - 1, axis = ep_resolve_axis(step->axis, last + 1);
    self.columns = views->shape.sizes[axis];
    self.rows = self.columns > LONGEST_SHORT_ROW ? LONG_ROWS : SHORT_ROWS;
    self.run = self.columns > LONGEST_SHORT_ROW ? run_long_rows : run_short_rows;
    softmax with = {.steps = fminf(floorf(1 / step->y.scale), FLT_MAX),
                    .zero = step->y.zero_point + ep_flip_of(views[EP_Y].dtype),
                    .in_flip = ep_flip_of(views[EP_A].dtype),
                    .out_flip = ep_flip_of(views[EP_Y].dtype)};
    double top = fmax(0, logarithm((double)(FLT_MAX / (float)self.columns)) - 5);
    top = exponential(top) * with.steps < FLT_MAX ? top : 0;
    const double scale = step->a.scale, shift = top / scale;
    for (int i = 0; i < LW_TABLE_BYTES; i++)
        with.weights[i] = (float)exponential((i - UINT8_MAX + shift) * scale);
    self.detail = &with;

    for (int i = EP_Y; i <= EP_A; i++) {
        ep_move_view_axis(&views[i], axis, last);
        views[i].shape.rank--;
    }
    ep_sort_axes(views, 2, (int[EP_MAX_RANK]){0});
    views[EP_Y].shape.rank = views[EP_A].shape.rank = last + 1;
    views[EP_B] = views[EP_A];
    ep_join_axes(views, EP_VIEWS, 1);
    return ep_run_sweep(context, &self);
}
