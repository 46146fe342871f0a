/* The float microkernel, and the loop over its tiles. Include a tier's floats.h first, and define:
 *
 *     TILES(X)     X(rows, vectors) for each tile, by ascending rows. The last has LW_FLOAT_TILE_ROWS rows,
 * or
 *                  1. A tile has at most 24 sums, and is 16, 32 or 64 columns wide; none is wider than the
 * one before it. NARROW_ROWS  The rows of the tile of one vector, which takes the columns that are left. At
 * most 8. */
#include "kernels/float_layer.h"

/* Vectors of unknown size cannot lie in an array, so each sum is a variable. Those past a tile's count fold
 * away. */
#define EIGHT(F) F(0) F(1) F(2) F(3) F(4) F(5) F(6) F(7)
#define EACH_SUM(F)                                                                                          \
    EIGHT(F) F(8) F(9) F(10) F(11) F(12) F(13) F(14) F(15) F(16) F(17) F(18) F(19) F(20) F(21) F(22) F(23)

typedef struct tile {
    const uint8_t *input, *weights;
    uint8_t *sums;
    ptrdiff_t input_stride, k_stride, panel_stride, sums_stride;
    size_t rows, k;
    size_t lanes; /* Of the narrow tile's sums. */
    bool accumulate;
    uintptr_t ahead, ahead_step; /* One prefetch for each k. */
} tile;

LW_INLINE ptrdiff_t column_offset(size_t column, ptrdiff_t panel_stride, unsigned dtype) {
    return (ptrdiff_t)(column / LW_FLOAT_PANEL) * panel_stride +
           (ptrdiff_t)(column % LW_FLOAT_PANEL * (dtype == LW_FP32 ? 4 : 2));
}

/* A tile with fewer rows than it is made for repeats its last, and so stores the same sums twice. */
LW_INLINE void multiply_tile(const tile *t, size_t rows, size_t vectors, unsigned dtype) {
    const size_t lanes = vectors == 1 ? t->lanes : LANES, k = t->k, last = t->rows - 1;
    const ptrdiff_t k_stride = t->k_stride, panel_stride = t->panel_stride;
    const uint8_t *inputs[8];
    uint8_t *sums[8];
    LW_UNROLL
    for (size_t row = 0; row < rows; row++) {
        inputs[row] = t->input + (ptrdiff_t)lw_min_size(row, last) * t->input_stride;
        sums[row] = t->sums + (ptrdiff_t)lw_min_size(row, last) * t->sums_stride;
    }
#define DECLARE(i) floats sum##i = spread(0);
#define LOAD(i)                                                                                              \
    if ((i) < rows * vectors)                                                                                \
        sum##i = load_floats(sums[(i) / vectors] + (i) % vectors * 4 * LANES, lanes);
#define STEP(i)                                                                                              \
    if ((i) < rows * vectors)                                                                                \
        sum##i = multiply_add(                                                                               \
            spread(lw_load_f32(inputs[(i) / vectors] + 4 * at)),                                             \
            load_as(dtype, weights + column_offset((i) % vectors * LANES, panel_stride, dtype), LANES),      \
            sum##i);
#define STORE(i)                                                                                             \
    if ((i) < rows * vectors)                                                                                \
        store_floats(sums[(i) / vectors] + (i) % vectors * 4 * LANES, sum##i, lanes);
    EACH_SUM(DECLARE)
    if (t->accumulate) {
        EACH_SUM(LOAD)
    }
    uintptr_t ahead = t->ahead;
    const uintptr_t ahead_step = t->ahead_step;
    for (size_t at = 0; at < k; at++, ahead += ahead_step) {
        const uint8_t *weights = t->weights + (ptrdiff_t)at * k_stride;
        __builtin_prefetch((const void *)ahead, 0, 2); // NOLINT(performance-no-int-to-ptr)
        EACH_SUM(STEP)
    }
    EACH_SUM(STORE)
#undef DECLARE
#undef LOAD
#undef STEP
#undef STORE
}

#define DEFINE_TILE(name, rows, vectors, dtype)                                                              \
    static __attribute__((noinline)) void name(const tile *t) {                                              \
        multiply_tile(t, rows, vectors, dtype);                                                              \
    }
#define DEFINE_TILES(rows, vectors)                                                                          \
    DEFINE_TILE(bf16_##rows##x##vectors, rows, vectors, LW_BF16)                                             \
    DEFINE_TILE(fp16_##rows##x##vectors, rows, vectors, LW_FP16)                                             \
    DEFINE_TILE(fp32_##rows##x##vectors, rows, vectors, LW_FP32)
TILES(DEFINE_TILES)
DEFINE_TILE(narrow_tile, NARROW_ROWS, 1, LW_FP32)

typedef struct tile_shape {
    size_t rows, vectors;
    void (*run[3])(const tile *t); /* By dtype, from LW_BF16 on. */
} tile_shape;

#define SHAPE(rows, vectors)                                                                                 \
    {rows, vectors, {bf16_##rows##x##vectors, fp16_##rows##x##vectors, fp32_##rows##x##vectors}},
static const tile_shape shapes[] = {TILES(SHAPE)};

/* The smallest tile that has the rows and is not too wide, or else the last. */
static const tile_shape *pick_shape(size_t rows, size_t columns) {
    const tile_shape *shape = shapes;
    while (shape + 1 < shapes + LW_COUNT_OF(shapes) &&
           (shape->rows < rows || shape->vectors * LANES > columns))
        shape++;
    return shape;
}

/* Columns that fill no wide tile. Unless they are a whole vector of FP32, they are made one first. */
static __attribute__((noinline)) void multiply_narrow(const lw_float_gemm_job *job, tile *t, size_t column) {
    enum { STAGED_K = 128 };
    float staged[STAGED_K * MOST_LANES];
    const lw_float_panels *weights = &job->weights;
    const uint8_t *first = weights->data + column_offset(column, weights->panel_stride, weights->dtype);
    t->lanes = lw_min_size(LANES, weights->columns - column);
    const bool stages = t->lanes < LANES || weights->dtype != LW_FP32;
    t->weights = stages ? (const uint8_t *)staged : first;
    t->k_stride = stages ? (ptrdiff_t)(4 * (size_t)LANES) : weights->k_stride;
    for (size_t done = 0; done < job->k; done += t->k) {
        t->k = stages ? lw_min_size(STAGED_K, job->k - done) : job->k;
        t->accumulate = job->accumulate || done;
        for (size_t at = 0; stages && at < t->k; at++)
            store_floats(
                staged + at * LANES,
                load_as(weights->dtype, first + (ptrdiff_t)(done + at) * weights->k_stride, t->lanes), LANES);
        for (size_t row = 0; row < job->rows; row += NARROW_ROWS) {
            t->input = job->input + (ptrdiff_t)row * job->input_stride + 4 * done;
            t->sums = job->sums + (ptrdiff_t)row * job->sums_stride + 4 * column;
            t->rows = job->rows - row;
            narrow_tile(t);
        }
    }
}

static void multiply_panels(const lw_float_gemm_job *job) {
    const lw_float_panels *weights = &job->weights, *ahead = &job->ahead;
    tile t = {job->input,
              weights->data,
              job->sums,
              job->input_stride,
              weights->k_stride,
              weights->panel_stride,
              job->sums_stride,
              job->rows,
              job->k,
              LANES,
              job->accumulate,
              0,
              0};
    size_t column = 0, fetched = 0;
    for (;;) {
        const size_t width = pick_shape(job->rows, weights->columns - column)->vectors * LANES;
        if (width > weights->columns - column)
            break;
        t.weights = weights->data + column_offset(column, weights->panel_stride, weights->dtype);
        for (size_t row = 0; row < job->rows; fetched += LW_FLOAT_PANEL) {
            t.rows = job->rows - row;
            /* A last tile of one or two rows would wait for its chains. */
            const tile_shape *shape = pick_shape(t.rows == 7 || t.rows == 8 ? 4 : t.rows, width);
            const bool fetches = fetched < ahead->columns;
            t.input = job->input + (ptrdiff_t)row * job->input_stride;
            t.sums = job->sums + (ptrdiff_t)row * job->sums_stride + 4 * column;
            t.ahead = (uintptr_t)(fetches ? ahead->data + column_offset(fetched, ahead->panel_stride, LW_FP32)
                                          : t.input);
            t.ahead_step = fetches ? (uintptr_t)ahead->k_stride : 0;
            shape->run[weights->dtype - LW_BF16](&t);
            row += shape->rows;
        }
        column += width;
    }
    t.ahead = (uintptr_t)job->input;
    t.ahead_step = 0;
    for (; column < weights->columns; column += LANES)
        multiply_narrow(job, &t, column);
}
