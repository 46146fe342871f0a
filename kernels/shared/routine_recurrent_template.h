/* A part of routines_template.h: SVDF and LSTM. */

/* Shifting the whole state by one element moves every filter's memory on, and leaves room for its feature. */
LW_INLINE void step_svdf(const lw_svdf_args *args, ptrdiff_t batch, uint32_t dtype) {
    enum { UNITS = 32 };
    const lw_dense_args *dense = &args->dense;
    const ptrdiff_t bytes = (ptrdiff_t)lw_integer_bytes(dtype), memory = args->memory * bytes,
                    all = args->filters * memory;
    const int32_t zero = dense->input_zero, k = dense->k;
    const uint8_t *feature = (const uint8_t *)dense->at.input + batch * dense->input_stride;
    const int8_t *weights = dense->at.second;
    const rescaler to_output = rescaler_of(dense->at.scales);
    int8_t *state = args->state + batch * all;
    shift_down(state, bytes, all - bytes);
    for (ptrdiff_t end = memory; end <= all; end += memory, feature += bytes)
        lw_store_integer(dtype, (uint8_t *)state + end - bytes, lw_load_integer(dtype, feature) + zero);
    for (int32_t first = 0; first < dense->columns; first += UNITS) {
        const int32_t count = dense->columns - first < UNITS ? dense->columns - first : UNITS;
        const int32_t *offsets = dense->at.offsets + first;
        int32_t sums[UNITS];
        for (int32_t i = 0; i < count; i++, state += k * bytes, weights += k * bytes)
            sums[i] = dot(dtype, offsets[i], state, weights, k);
        for (int32_t i = 0; i < count; i += LANES) {
            const lanes live = first_lanes(count - i);
            const ints result =
                add_saturating(rescale(load(LW_INT32, sums + i, live), to_output), dense->zero_point);
            store(LW_INT8, dense->at.output + batch * dense->output_stride + first + i,
                  clamped(result, INT8_MIN, INT8_MAX), live);
        }
    }
}

void OF_TIER(lw_svdf_routine)(const void *given, void *scratch) {
    const lw_svdf_args *args = given;
    (void)scratch;
    for (ptrdiff_t batch = 0; batch < args->dense.rows; batch++) {
        if (args->dense.input_shift)
            step_svdf(args, batch, LW_INT16);
        else
            step_svdf(args, batch, LW_INT8);
    }
}

enum { INPUT_GATE, OUTPUT_GATE, FORGET_GATE, CELL_GATE, GATES };

/* Replaces the first `count` shares with the function of their sums with the recurrent ones. */
LW_INLINE void open_gates(int16_t *shares, const int16_t *recurrent, int32_t count, bool is_tanh) {
    for (int32_t i = 0; i < count; i += LANES) {
        const lanes live = first_lanes(count - i);
        const ints sum = within_int16(load(LW_INT16, shares + i, live) + load(LW_INT16, recurrent + i, live));
        store(LW_INT16, shares + i, sigmoid_or_tanh(sum * 3, is_tanh), live);
    }
}

static __attribute__((noinline)) void update_cell(const lw_lstm_args *args, int16_t *gates, int8_t *cell) {
    const ptrdiff_t h = args->dense.columns;
    const rescaler to_cell = rescaler_of(args->to_cell);
    const int32_t low = args->cell_bounds[0], high = args->cell_bounds[1];
    open_gates(gates, gates + GATES * h, (int32_t)(CELL_GATE * h), false);
    open_gates(gates + CELL_GATE * h, gates + (GATES + CELL_GATE) * h, (int32_t)h, true);
    for (ptrdiff_t i = 0; i < h; i += LANES) {
        const lanes live = first_lanes((int32_t)(h - i));
        const ints added = load(LW_INT16, gates + INPUT_GATE * h + i, live) *
                           load(LW_INT16, gates + CELL_GATE * h + i, live);
        /* These are the two roundings of a rescaling by 2^-15. The gate is below 1, so the result fits. */
        const ints half =
            (load(LW_INT16, gates + FORGET_GATE * h + i, live) * load(LW_INT16, cell + 2 * i, live) + 1) >> 1;
        const ints kept = (half + (half >> 31) + (1 << 13)) >> 14;
        store(LW_INT16, cell + 2 * i, clamped(within_int16(rescale(added, to_cell)) + kept, low, high), live);
    }
}

static __attribute__((noinline)) void update_hidden(const lw_lstm_args *args, const int16_t *gate,
                                                    const int8_t *cell, int8_t *hidden, int8_t *output) {
    const int32_t multiplier = args->cell_multiplier[0], shift = args->cell_multiplier[1],
                  zero = args->hidden_zero;
    const rescaler to_hidden = rescaler_of(args->to_hidden);
    const bool is_int16 = args->dense.input_shift;
    for (ptrdiff_t i = 0, h = args->dense.columns; i < h; i += LANES) {
        const lanes live = first_lanes((int32_t)(h - i));
        const ints squashed =
            sigmoid_or_tanh(in_table_units(load(LW_INT16, cell + 2 * i, live), multiplier, shift), true);
        const ints value =
            add_saturating(rescale(load(LW_INT16, gate + i, live) * squashed, to_hidden), zero);
        if (is_int16) {
            store(LW_INT16, hidden + 2 * i, within_int16(value), live);
            store(LW_INT16, output + 2 * i, within_int16(value), live);
        } else {
            store(LW_INT8, hidden + i, clamped(value, INT8_MIN, INT8_MAX), live);
            store(LW_INT8, output + i, clamped(value, INT8_MIN, INT8_MAX), live);
        }
    }
}

/* Works out one side's shares of the four gates, and leaves `gate` at the place of the next ones. */
static void multiply_side(const lw_lstm_args *args, lw_dense_args *gate, void *scratch) {
    lw_finish_job job = {scratch, NULL, NULL, gate->columns, 0, 0, 1, 0, 0, INT16_MIN, INT16_MAX};
    for (int i = 0; i < GATES; i++) {
        if (gate->input_shift || gate->columns > LW_WIDE_SUMS || gate->at.scales[1] >= 0) {
            OF_TIER(lw_wide_dense_routine)(gate, scratch);
        } else { /* The usual gate is small, and needs no tiles. */
            OF_TIER(lw_sum_columns)(gate, gate->at.input, 0, gate->columns, scratch);
            job.pairs = gate->at.scales;
            job.output = gate->at.output;
            finish_rows(&job, false);
        }
        gate->at.output += 2 * (ptrdiff_t)gate->columns;
        gate->at.second += (ptrdiff_t)gate->columns * gate->k;
        gate->at.offsets += args->gate_offsets;
        gate->at.scales += LW_GATE_SCALES;
    }
}

void OF_TIER(lw_lstm_routine)(const void *given, void *scratch) {
    const lw_lstm_args *args = given;
    const lw_dense_args *whole = &args->dense;
    const ptrdiff_t h = whole->columns;
    int16_t *gates = (int16_t *)((int32_t *)scratch + LW_WIDE_SUMS);
    lw_dense_args gate = *whole;
    for (ptrdiff_t batch = 0; batch < args->batches; batch++) {
        int8_t *hidden = args->hidden + ((batch * h) << whole->input_shift),
               *cell = args->cell + 2 * batch * h;
        for (ptrdiff_t step = 0; step < args->steps; step++) {
            gate.at = whole->at;
            gate.at.input += batch * args->input_batch_step + step * whole->input_stride;
            gate.at.output = (int8_t *)gates;
            gate.k = whole->k;
            gate.input_zero = whole->input_zero;
            multiply_side(args, &gate, scratch);
            gate.at.input = hidden;
            gate.at.second = args->recurrent_weights;
            gate.k = (int32_t)h;
            gate.input_zero = args->hidden_zero;
            multiply_side(args, &gate, scratch);
            update_cell(args, gates, cell);
            update_hidden(args, gates + OUTPUT_GATE * h, cell, hidden,
                          whole->at.output + batch * args->output_batch_step + step * whole->output_stride);
        }
    }
}
