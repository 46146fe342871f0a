/* A part of routines_template.h: the stages of integers.h that models use most, and reductions. */

/* R0(x), or where x is negative R2(x * y), with one y. The dtypes are constants or the stage's. */
LW_INLINE void rescale_row_of(const lw_integer_args *args, const int8_t *a, int32_t y, int8_t *output,
                              uint32_t from, uint32_t to) {
    const lw_integer_stage *stage = &args->stage;
    const bool is_prelu = stage->kind == LW_INTEGER_PRELU;
    const rescaler first = rescaler_of(stage->multipliers[0]), last = rescaler_of(stage->multipliers[2]);
    const int32_t zero = stage->in[0].zero_point, zero_point = stage->out.zero_point;
    const lw_bounds bounds = stage->bounds;
    const size_t step = LANES * lw_integer_bytes(from), output_step = LANES * lw_integer_bytes(to);
    int32_t left = args->columns.count;
    do {
        const lanes live = first_lanes(left);
        const ints x = wrapping_difference(load(from, a, live), spread(zero));
        const ints product = wrapping_product(x, spread(y));
        const ints result =
            is_prelu ? where_negative(x, rescale(product, last), rescale(x, first)) : rescale(product, last);
        store(to, output, clamped(add_saturating(result, zero_point), bounds.low, bounds.high), live);
    } while ((left -= LANES) > 0 && (a += step, output += output_step, true));
}

static void rescale_row(const lw_integer_args *args, const int8_t *a, const int8_t *b, int8_t *output) {
    const lw_integer_stage *stage = &args->stage;
    const int32_t y = (int32_t)((uint32_t)lw_load_integer(stage->in[1].dtype, (const uint8_t *)b) -
                                (uint32_t)stage->in[1].zero_point);
    if (stage->in[0].dtype == LW_INT16 && stage->out.dtype == LW_INT16)
        rescale_row_of(args, a, y, output, LW_INT16, LW_INT16);
    else
        rescale_row_of(args, a, y, output, stage->in[0].dtype, stage->out.dtype);
}

void OF_TIER(lw_rescale_routine)(const void *args, void *scratch) {
    (void)scratch;
    lw_map_rows(args, rescale_row);
}

LW_INLINE ints centred(lw_integer_format format, const int8_t *row, ptrdiff_t column, int32_t stride,
                       lanes live) {
    const ints stored = LANES > 1 && !stride ? spread(lw_load_integer(format.dtype, (const uint8_t *)row))
                                             : load(format.dtype, row + column * stride, live);
    return wrapping_difference(stored, spread(format.zero_point));
}

/* Extremes of signed values that lie side by side need none of the other steps. */
static void pick_row(const lw_integer_args *args, const int8_t *a, const int8_t *b, int8_t *output) {
    pick(a, b, output, args->columns.count * args->columns.output_stride, args->stage.out.dtype,
         args->stage.kind == LW_INTEGER_GREATER);
}

/* From LW_INTEGER_SUM to LW_INTEGER_LESSER. */
static void combine_row(const lw_integer_args *args, const int8_t *a, const int8_t *b, int8_t *output) {
    const lw_integer_stage *stage = &args->stage;
    const lw_integer_axis columns = args->columns;
    const lw_integer_kind kind = stage->kind;
    const rescaler first = rescaler_of(stage->multipliers[0]), second = rescaler_of(stage->multipliers[1]),
                   last = rescaler_of(stage->multipliers[2]);
    const int32_t raised = 1 << stage->headroom;
    for (ptrdiff_t i = 0; i < columns.count; i += LANES) {
        const lanes live = first_lanes((int32_t)(columns.count - i));
        const ints x = centred(stage->in[0], a, i, columns.a_stride, live),
                   y = centred(stage->in[1], b, i, columns.b_stride, live);
        ints result;
        if (kind >= LW_INTEGER_GREATER) {
            result = kind == LW_INTEGER_GREATER ? greater(x, y) : lesser(x, y);
        } else if (kind >= LW_INTEGER_PRODUCT) {
            result = rescale(wrapping_product(x, y), last);
            if (kind == LW_INTEGER_PRELU)
                result = where_negative(x, result, rescale(x, first));
        } else {
            const ints term = rescale(x * raised, first), other = rescale(y * raised, second);
            result = kind == LW_INTEGER_SUM ? term + other : term - other;
            result = rescale(
                kind == LW_INTEGER_SQUARED_DIFFERENCE ? wrapping_product(result, result) : result, last);
        }
        store(stage->out.dtype, output + i * columns.output_stride,
              clamped(add_saturating(result, stage->out.zero_point), stage->bounds.low, stage->bounds.high),
              live);
    }
}

void OF_TIER(lw_combine_routine)(const void *given, void *scratch) {
    const lw_integer_args *args = given;
    const lw_integer_stage *stage = &args->stage;
    const int32_t bytes = args->columns.output_stride, most = bytes == 1 ? INT8_MAX : INT16_MAX;
    const bool picks = stage->kind >= LW_INTEGER_GREATER && stage->bounds.low == ~most &&
                       stage->bounds.high == most && args->columns.a_stride && args->columns.b_stride &&
                       args->columns.count >= 4;
    (void)scratch;
    lw_map_rows(args, picks ? pick_row : combine_row);
}

/* Of a value in the table's units. A sigmoid's last results are those of the step before the table's end. */
LW_INLINE ints sigmoid_or_tanh(ints scaled, bool is_tanh) {
    const int bits = is_tanh ? 8 : 9;
    const ints size = lesser(greater(scaled, -scaled), spread((255 << bits) - !is_tanh)),
               index = size >> bits;
    const ints base = look_up_halves(lw_sigmoid_table, index);
    const ints above =
        (base << bits) + (size & ((1 << bits) - 1)) * (look_up_halves(lw_sigmoid_table + 1, index) - base);
    const ints value = where_negative(scaled, (65536 << bits) - 1 - above, above);
    return is_tanh ? ((value + 128) >> 8) - 32768 : (value + 512) >> 10;
}

LW_INLINE ints in_table_units(ints x, int32_t multiplier, int32_t shift) {
    return (x * multiplier + (int32_t)(1U << shift >> 1)) >> shift;
}

LW_INLINE void sigmoid_row_of(const lw_integer_args *args, const int8_t *a, int8_t *output, bool is_tanh) {
    const int32_t multiplier = args->stage.multipliers[0][0], shift = args->stage.multipliers[0][1];
    for (ptrdiff_t i = 0, count = args->columns.count; i < count; i += LANES) {
        const lanes live = first_lanes((int32_t)(count - i));
        const ints scaled = in_table_units(load(LW_INT16, a + 2 * i, live), multiplier, shift);
        store(LW_INT16, output + 2 * i, sigmoid_or_tanh(scaled, is_tanh), live);
    }
}

static void sigmoid_row(const lw_integer_args *args, const int8_t *a, const int8_t *b, int8_t *output) {
    (void)b;
    if (args->stage.kind == LW_INTEGER_TANH)
        sigmoid_row_of(args, a, output, true);
    else
        sigmoid_row_of(args, a, output, false);
}

void OF_TIER(lw_sigmoid_routine)(const void *args, void *scratch) {
    (void)scratch;
    lw_map_rows(args, sigmoid_row);
}

LW_INLINE ints sum_down(uint32_t dtype, const int8_t *input, const lw_integer_axis *rows, lanes live) {
    const ptrdiff_t stride = rows->a_stride;
    ints sum = spread(0);
    for (int32_t left = rows->count; sum = wrapping_difference(sum, load(dtype, input, live)), --left;)
        input += stride;
    return wrapping_difference(spread(0), sum);
}

static ints fold_rows(const lw_integer_args *args, const int8_t *input, lanes live) {
    const lw_integer_stage *stage = &args->stage;
    const uint32_t dtype = stage->in[0].dtype;
    if (stage->kind == LW_INTEGER_RESCALE) {
        const ints sum = dtype == LW_INT8 ? sum_down(LW_INT8, input, &args->rows, live)
                                          : sum_down(LW_INT16, input, &args->rows, live);
        return rescale(wrapping_difference(sum, spread(stage->in[0].zero_point)),
                       rescaler_of(stage->multipliers[2]));
    }
    ints extreme = load(dtype, input, live);
    for (ptrdiff_t row = 1; row < args->rows.count; row++) {
        const ints next = load(dtype, input + row * args->rows.a_stride, live);
        extreme = stage->kind == LW_INTEGER_GREATER ? greater(extreme, next) : lesser(extreme, next);
    }
    return extreme;
}

/* Of int8 or int16. */
void OF_TIER(lw_reduce_routine)(const void *given, void *scratch) {
    const lw_integer_args *args = given;
    const lw_integer_stage *stage = &args->stage;
    (void)scratch;
    for (ptrdiff_t plane = 0; plane < args->planes.count; plane++) {
        for (ptrdiff_t i = 0; i < args->columns.count; i += LANES) {
            const lanes live = first_lanes((int32_t)(args->columns.count - i));
            const ints result = fold_rows(
                args, args->at.input + plane * args->planes.a_stride + i * args->columns.a_stride, live);
            store(
                stage->out.dtype,
                args->at.output + plane * args->planes.output_stride + i * args->columns.output_stride,
                clamped(add_saturating(result, stage->out.zero_point), stage->bounds.low, stage->bounds.high),
                live);
        }
    }
}
