/* The steps of an LSTM. Each task takes a batch through all of them. */
#include "dispatch/call/tasks.h"
#include "dispatch/convert/box.h"
#include "dispatch/ops/recurrent/lstm.h"
#include "dispatch/rows/elementwise.h"

enum { INPUT_GATE, OUTPUT_GATE, FORGET_GATE, CELL_GATE };

static const lw_output_kernel *const output_kernels[] = {LW_OUTPUT_KERNELS(LW_ROW)};

typedef struct runner {
    const lw_call *call;
    const lw_lstm *job;
    const lw_integer_kernel *integers;
    const lw_output_kernel *output;
} runner;

/* Sums one row in 64 bits, to the start of `room`. */
static __attribute__((noinline)) void sum_wide(const lw_lstm *job, size_t side, lw_int16_gemm_job row,
                                               int32_t *room) {
    int64_t *sums = (int64_t *)room;
    row.start = row.sums = room + 2 * job->row_step;
    for (size_t n = 0; n < row.columns; n++)
        sums[n] = side ? 0 : lw_lstm_bias(job, n);
    for (size_t k = 0; k < job->depths[side]; k += LW_INT16_STRETCH) {
        lw_int16_gemm_job stretch = row;
        stretch.input += 2 * k;
        stretch.panels += k * job->kernel->panel_columns;
        stretch.k = lw_min_size(LW_INT16_STRETCH, job->depths[side] - k);
        memset(row.sums, 0, 4 * job->row_step);
        job->kernel->multiply(&stretch);
        for (size_t n = 0; n < row.columns; n++)
            sums[n] += row.sums[n];
    }
}

/* Takes rows of centred int16 to their shares of the gates, which lie row_step apart. */
static void multiply(const runner *self, size_t side, const uint8_t *centred, size_t rows, int32_t *sums,
                     int16_t *gates) {
    const lw_lstm *job = self->job;
    const lw_lstm_side *with = &job->sides[side];
    const size_t depth = job->depths[side], step = job->row_step, columns = 4 * job->depths[1];
    const lw_stage stage = {.kind = job->views[LW_LSTM_INPUT].dtype == LW_INT16 ? LW_STAGE_SINGLE_ROUND
                                                                                : LW_STAGE_DOUBLE_ROUND,
                            .element_bytes = 2,
                            .shifts_left = with->shifts_left,
                            .scales = (const float *)with->start,
                            .float_bias = (const float *)with->start,
                            .multipliers = with->multipliers,
                            .exponents = with->exponents,
                            .low = INT16_MIN,
                            .high = INT16_MAX};
    lw_int16_gemm_job tile = {.input_stride = (ptrdiff_t)lw_centred_stride(depth),
                              .panel_bytes = with->panel_bytes,
                              .start = with->start,
                              .sums = sums,
                              .row_step = step,
                              .rows = rows,
                              .columns = columns};
    lw_results results = {sums, step, 0, (uint8_t *)gates, (ptrdiff_t)(2 * step), 0, 1, rows, columns};
    size_t k = 0;
    for (bool small = with->has_small_start; small && k < depth; k += tile.k) {
        tile.input = centred + 2 * k;
        tile.panels = with->panels + k * job->kernel->panel_columns;
        tile.k = lw_min_size(LW_INT16_STRETCH, depth - k);
        small = job->kernel->multiply(&tile);
        tile.start = sums;
        tile.start_step = step;
    }
    if (k == depth) {
        self->output->finish(&results, &stage);
        return;
    }
    tile.panels = with->panels;
    tile.rows = results.rows = 1;
    for (size_t row = 0; row < rows; row++, results.out += results.row_stride) {
        tile.input = centred + (ptrdiff_t)row * tile.input_stride;
        sum_wide(job, side, tile, sums);
        lw_output_wide.finish(&results, &stage);
    }
}

static void apply(const runner *self, const lw_integer_stage *stage, const void *a, const void *b, void *out,
                  size_t count) {
    self->integers->run(&(lw_block){{{.data = a}, {.data = b}}, out, .rows = 1, .columns = count}, stage);
}

/* The row of a tensor at this batch and, if it has that axis, this step. */
static void move_row(const runner *self, size_t tensor, size_t batch, size_t step, uint8_t *dense,
                     bool writing) {
    const lw_view *view = &self->job->views[tensor];
    const ptrdiff_t bytes = view->type->bytes, stride = (ptrdiff_t)view->strides[view->rank - 1];
    uint8_t *row = view->data + (int64_t)batch * view->strides[0] + (int64_t)step * view->strides[1];
    const size_t count = (size_t)view->sizes[view->rank - 1];
    if (stride == bytes)
        memcpy(writing ? row : dense, writing ? dense : row, count * (size_t)bytes);
    else
        lw_copy_runs(self->call->tiers, writing ? row : dense, writing ? stride : bytes,
                     writing ? dense : row, writing ? bytes : stride, count, (size_t)bytes);
}

static const lw_integer_stage on_int16 = {
    .in = {{LW_INT16, 0}, {LW_INT16, 0}}, .out = {LW_INT16, 0}, .bounds = {INT16_MIN, INT16_MAX}};

static void centre(const runner *self, size_t tensor, const uint8_t *stored, uint8_t *centred, size_t count) {
    const lw_view *view = &self->job->views[tensor];
    lw_integer_stage stage = on_int16;
    stage.kind = LW_INTEGER_COPY;
    stage.in[0] = (lw_integer_format){view->dtype, view->quant.zero_point};
    apply(self, &stage, stored, NULL, centred, count);
}

/* Doubling both terms makes multipliers of 1/2 exact. */
static void add(const runner *self, const int16_t *a, int16_t *sums, size_t count, lw_bounds bounds) {
    lw_integer_stage stage = on_int16;
    stage.kind = LW_INTEGER_SUM;
    stage.bounds = bounds;
    stage.headroom = stage.multipliers[2][1] = 1;
    stage.multipliers[0][0] = stage.multipliers[1][0] = stage.multipliers[2][0] = 1 << 30;
    apply(self, &stage, a, sums, sums, count);
}

/* Of inputs in units of 2^exponent. The tables take them in units of 2^-12 / 3. */
static void activate(const runner *self, lw_integer_kind kind, int32_t exponent, const int16_t *values,
                     int16_t *out, size_t count) {
    lw_integer_stage stage = on_int16;
    stage.kind = kind;
    stage.multipliers[0][0] = exponent > -12 ? 3 << (exponent + 12) : 3;
    stage.multipliers[0][1] = exponent > -12 ? 0 : -12 - exponent;
    apply(self, &stage, values, NULL, out, count);
}

static void scale_product(const runner *self, const int32_t multiplier[2], const int16_t *a, const int16_t *b,
                          size_t like, void *out) {
    const lw_view *view = &self->job->views[like];
    lw_integer_stage stage = on_int16;
    stage.kind = LW_INTEGER_PRODUCT;
    stage.out = (lw_integer_format){view->dtype, view->quant.zero_point};
    stage.bounds = (lw_bounds){(int32_t)view->type->min, (int32_t)view->type->max};
    memcpy(stage.multipliers[2], multiplier, sizeof stage.multipliers[2]);
    apply(self, &stage, a, b, out, self->job->depths[1]);
}

/* `gates` holds the input's share, and `hidden` is as it is stored. */
static void take_step(const runner *self, uint8_t *scratch, int16_t *gates, uint8_t *hidden) {
    static const int32_t by_gate[2] = {1 << 30, -14}; /* 2^-15 */
    const lw_lstm *job = self->job;
    const size_t h = job->depths[1];
    int16_t *cell = (int16_t *)(scratch + job->at.cell), *spare = (int16_t *)(scratch + job->at.spare);
    centre(self, LW_LSTM_HIDDEN, hidden, scratch + job->at.centred, h);
    multiply(self, 1, scratch + job->at.centred, 1, (int32_t *)(scratch + job->at.sums), spare);
    add(self, spare, gates, 4 * h, on_int16.bounds);
    activate(self, LW_INTEGER_SIGMOID, -12, gates, gates, CELL_GATE * h);
    activate(self, LW_INTEGER_TANH, -12, gates + CELL_GATE * h, spare, h);
    scale_product(self, job->to_cell, gates + INPUT_GATE * h, spare, LW_LSTM_CELL, spare);
    scale_product(self, by_gate, gates + FORGET_GATE * h, cell, LW_LSTM_CELL, cell);
    add(self, spare, cell, h,
        job->cell_clip > 0 ? (lw_bounds){-job->cell_bound, job->cell_bound} : on_int16.bounds);
    activate(self, LW_INTEGER_TANH, job->cell_exponent, cell, spare, h);
    scale_product(self, job->to_hidden, gates + OUTPUT_GATE * h, spare, LW_LSTM_HIDDEN, hidden);
}

static void run_batch(const void *argument, size_t task, size_t batch) {
    const runner *self = argument;
    const lw_lstm *job = self->job;
    uint8_t *scratch = self->call->scratch + job->constants_bytes + task * job->task_bytes;
    uint8_t *hidden = scratch, *stored = scratch + job->at.stored, *centred = scratch + job->at.centred;
    int16_t *gates = (int16_t *)(scratch + job->at.gates);
    const size_t steps = (size_t)job->views[LW_LSTM_INPUT].sizes[1];
    move_row(self, LW_LSTM_HIDDEN, batch, 0, hidden, false);
    move_row(self, LW_LSTM_CELL, batch, 0, scratch + job->at.cell, false);
    for (size_t first = 0; first < steps; first += job->steps) {
        const size_t count = lw_min_size(job->steps, steps - first);
        for (size_t i = 0; i < count; i++) {
            move_row(self, LW_LSTM_INPUT, batch, first + i, stored, false);
            centre(self, LW_LSTM_INPUT, stored, centred + i * lw_centred_stride(job->depths[0]),
                   job->depths[0]);
        }
        multiply(self, 0, centred, count, (int32_t *)(scratch + job->at.sums), gates);
        for (size_t i = 0; i < count; i++) {
            take_step(self, scratch, gates + i * job->row_step, hidden);
            move_row(self, LW_LSTM_OUTPUT, batch, first + i, hidden, true);
        }
    }
    move_row(self, LW_LSTM_HIDDEN, batch, 0, hidden, true);
    move_row(self, LW_LSTM_CELL, batch, 0, scratch + job->at.cell, true);
}

void lw_run_lstm(const lw_call *call, void *plan) {
    lw_lstm *job = plan;
    const lw_view *output = &job->views[LW_LSTM_OUTPUT];
    if (!output->elements)
        return;
    lw_zero_padding(output);
    if (!job->is_kept)
        (void)lw_make_lstm_sides(call, job, call->scratch);
    runner self = {call, job, lw_find_integer_kernel(call->tiers), NULL};
    LW_PICK(self.output, output_kernels, call->tiers);
    lw_run_items(call, job->tasks, (size_t)output->sizes[0], run_batch, &self);
}
