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
    size_t rows, columns, k;
    uint32_t dtype;
    bool accumulate;
    uintptr_t ahead, ahead_step; /* What is prefetched at the first k, and how that moves on. */
} tile;

LW_INLINE ptrdiff_t column_offset(size_t column, ptrdiff_t panel_stride, unsigned dtype) {
    return (ptrdiff_t)(column / LW_FLOAT_PANEL) * panel_stride +
           (ptrdiff_t)(column % LW_FLOAT_PANEL * (dtype == LW_FP32 ? 4 : 2));
}

/* Hides a value, or compilers keep an address for every row and panel, and spill them. */
#define HIDE(value) __asm__("" : "+r"(value))

#ifdef FIXED_LANES
enum { VECTORS_PER_PREFETCH = LW_FLOAT_PANEL / LANES };
#else
enum { VECTORS_PER_PREFETCH = 1 };
#endif

/* Where each vector of a tile's weights lies. GCC would work those that are no constants out at every step.
 */
LW_INLINE void find_vectors(ptrdiff_t *offsets, size_t vectors, ptrdiff_t panel_stride, unsigned dtype) {
    LW_UNROLL
    for (size_t vector = 0; vector < vectors; vector++) {
        offsets[vector] = column_offset(vector * LANES, panel_stride, dtype);
#ifndef FIXED_LANES
        if (vector)
            HIDE(offsets[vector]);
#endif
    }
}

LW_INLINE void prefetch_vectors(uintptr_t first, const ptrdiff_t *offsets, size_t vectors, bool into_l1) {
    LW_UNROLL
    for (size_t vector = 0; vector < vectors; vector += VECTORS_PER_PREFETCH) {
        // NOLINTNEXTLINE(performance-no-int-to-ptr): it may lie outside the weights
        const void *line = (const void *)(first + (uintptr_t)offsets[vector]);
        if (into_l1)
            __builtin_prefetch(line, 0, 3);
        else
            __builtin_prefetch(line, 0, 2);
    }
}

/* Sum i is vector i % vectors of row i / vectors. */
#define HAS(i) ((i) < rows * vectors)
#define ROW(starts, i, stride) ((starts)[(i) / vectors / half] + (ptrdiff_t)((i) / vectors % half) * (stride))
#define PLACE(i) (ROW(sums, i, sums_stride) + (i) % vectors * 4 * LANES)
#define DECLARE(i) floats sum##i = spread(0);
#define LOAD(i)                                                                                              \
    if (HAS(i))                                                                                              \
        sum##i = load_floats(PLACE(i), lanes);
#define STORE(i)                                                                                             \
    if (HAS(i))                                                                                              \
        store_floats(PLACE(i), sum##i, lanes);
#define STEP(i)                                                                                              \
    if (HAS(i))                                                                                              \
        sum##i = multiply_add(                                                                               \
            spread(lw_load_f32(ROW(inputs, i, input_stride))),                                               \
            load_as(dtype, weights + offsets[(i) % vectors], MASKED_LOADS ? lanes : LANES), sum##i);
#define ALL_STEPS(of_dtype)                                                                                  \
    find_vectors(offsets, vectors, panel_stride, of_dtype);                                                  \
    for (const unsigned dtype = of_dtype;; weights += k_stride, ahead += ahead_step) {                       \
        HIDE(inputs[0]);                                                                                     \
        HIDE(inputs[1]);                                                                                     \
        HIDE(weights);                                                                                       \
        HIDE(ahead);                                                                                         \
        prefetch_vectors(ahead, offsets, vectors, rows == 1);                                                \
        EACH_SUM(STEP)                                                                                       \
        inputs[0] += 4;                                                                                      \
        inputs[1] += 4;                                                                                      \
        if (inputs[0] == end)                                                                                \
            break;                                                                                           \
    }

/* Runs along the columns, for as many whole tiles as they hold, and at least one. A tile is an upper and a
 * lower half. With fewer rows than it is made for, the halves overlap, and some sums are stored twice. There
 * are rows enough for a half, or else only one. */
LW_INLINE void multiply_tiles(const tile *t, size_t rows, size_t vectors) {
    const size_t lanes = vectors == 1 ? t->columns : LANES, width = vectors * LANES, half = (rows + 1) / 2;
    const ptrdiff_t down = t->rows >= half, lower = down ? (ptrdiff_t)(t->rows - half) : 0;
    const ptrdiff_t input_stride = down * t->input_stride, k_stride = t->k_stride,
                    panel_stride = t->panel_stride;
    const uintptr_t ahead_step = t->ahead_step;
    size_t first = 0;
    do {
        const ptrdiff_t sums_stride = down * t->sums_stride,
                        offset = (ptrdiff_t)(first / LW_FLOAT_PANEL) * panel_stride;
        uint8_t *sums[] = {t->sums + 4 * first, t->sums + 4 * first + lower * sums_stride};
        EACH_SUM(DECLARE)
        if (t->accumulate) {
            EACH_SUM(LOAD)
        }
        const uint8_t *inputs[] = {t->input, t->input + lower * input_stride}, *end = t->input + 4 * t->k;
        const uint8_t *weights = t->weights + offset;
        uintptr_t ahead = t->ahead + (uintptr_t)offset;
        ptrdiff_t offsets[8];
        if (t->dtype == LW_FP32 || (vectors == 1 && !MASKED_LOADS)) {
            ALL_STEPS(LW_FP32)
        } else if (t->dtype == LW_BF16) {
            ALL_STEPS(LW_BF16)
        } else {
            ALL_STEPS(LW_FP16)
        }
        HIDE(sums[0]);
        HIDE(sums[1]);
        EACH_SUM(STORE)
        first += width;
    } while (vectors > 1 && first + width <= t->columns);
}

#undef HAS
#undef ROW
#undef PLACE
#undef DECLARE
#undef LOAD
#undef STORE
#undef STEP
#undef ALL_STEPS

#define DEFINE_TILE(name, rows, vectors)                                                                     \
    static __attribute__((noinline)) void name(const tile *t) {                                              \
        multiply_tiles(t, rows, vectors);                                                                    \
    }
#define DEFINE_WIDE_TILE(rows, vectors) DEFINE_TILE(tile_##rows##x##vectors, rows, vectors)
TILES(DEFINE_WIDE_TILE)
DEFINE_TILE(narrow_tile, NARROW_ROWS, 1)
DEFINE_TILE(short_narrow_tile, 2, 1)

typedef struct tile_shape {
    size_t rows, vectors;
    void (*run)(const tile *t);
} tile_shape;

#define SHAPE(rows, vectors) {rows, vectors, tile_##rows##x##vectors},
static const tile_shape shapes[] = {TILES(SHAPE)};

/* The smallest tile that has the rows and is not too wide, or else the last. */
static const tile_shape *pick_shape(size_t rows, size_t columns) {
    const tile_shape *shape = shapes;
    while (shape + 1 < shapes + LW_COUNT_OF(shapes) &&
           (shape->rows < rows || shape->vectors * LANES > columns))
        shape++;
    return shape;
}

LW_INLINE bool has_dense_panels(const tile *t) {
    return (uintptr_t)t->k_stride <= LW_FLOAT_PANEL * sizeof(float);
}

/* One row has little to do but wait for its own weights, so it fetches those just ahead, into L1. More rows
 * fetch the next weights into L2. Up to four tiles share that out, so that the requests come evenly. */
static void aim_prefetch(const lw_float_gemm_job *job, size_t row, tile *t) {
    const size_t index = (row + LW_FLOAT_TILE_ROWS - 1) / LW_FLOAT_TILE_ROWS;
    const unsigned shift =
        has_dense_panels(t) ? (job->rows > LW_FLOAT_TILE_ROWS) + (job->rows > 3 * (size_t)LW_FLOAT_TILE_ROWS)
                            : 0;
    t->ahead = (uintptr_t)t->weights;
    t->ahead_step = index >> shift ? 0 : (uintptr_t)t->k_stride >> shift;
    if (job->rows == 1 && has_dense_panels(t))
        t->ahead += 128;
    else if (!job->ahead.data)
        t->ahead_step = 0;
    else if (t->ahead_step)
        t->ahead +=
            (uintptr_t)job->ahead.data - (uintptr_t)job->weights.data + index * job->k * t->ahead_step;
}

/* Columns that fill no wide tile. Without masked loads, anything but a whole vector of FP32 is made one
 * first. */
static __attribute__((noinline)) void multiply_narrow(const lw_float_gemm_job *job, tile *t, size_t column) {
    enum { STAGED_K = 128 };
    float staged[STAGED_K * MOST_LANES];
    const lw_float_panels *weights = &job->weights;
    const uint8_t *first = weights->data + column_offset(column, weights->panel_stride, weights->dtype);
    t->columns = lw_min_size(LANES, weights->columns - column);
    const bool stages = !MASKED_LOADS && (t->columns < LANES || weights->dtype != LW_FP32);
    t->weights = stages ? (const uint8_t *)staged : first;
    t->k_stride = stages ? (ptrdiff_t)(4 * (size_t)LANES) : weights->k_stride;
    for (size_t done = 0; done < job->k; done += t->k) {
        t->k = stages ? lw_min_size(STAGED_K, job->k - done) : job->k;
        t->accumulate = job->accumulate || done;
        for (size_t at = 0; stages && at < t->k; at++)
            store_floats(
                staged + at * LANES,
                load_as(weights->dtype, first + (ptrdiff_t)(done + at) * weights->k_stride, t->columns),
                LANES);
        for (size_t row = 0; row < job->rows; row += t->rows) {
            t->input = job->input + (ptrdiff_t)row * job->input_stride + 4 * done;
            t->sums = job->sums + (ptrdiff_t)row * job->sums_stride + 4 * column;
            const bool tall = job->rows - row >= NARROW_ROWS / 2 && NARROW_ROWS > 2;
            t->rows = lw_min_size(job->rows - row, tall ? NARROW_ROWS : 2);
            aim_prefetch(job, row, t);
            if (stages)
                t->ahead_step = 0;
            (tall ? narrow_tile : short_narrow_tile)(t);
        }
    }
}

/* A tile cannot start before it has its sums, nor end before it owns their lines. GCC would drop the call of
 * a function that only prefetches. */
LW_INLINE void prefetch_sums(const lw_float_gemm_job *job, size_t first_row) {
    const size_t end = lw_min_size(first_row + LW_FLOAT_TILE_ROWS, job->rows);
    const size_t last = 4 * (lw_min_size(job->weights.columns, LW_FLOAT_STRIP) - 1);
    for (size_t row = first_row; row < end; row++) {
        const uint8_t *sums = job->sums + (ptrdiff_t)row * job->sums_stride;
        LW_UNROLL
        for (size_t at = 0; at <= LW_FLOAT_STRIP * sizeof(float); at += 64)
            __builtin_prefetch(sums + lw_min_size(at, last), 1);
    }
}

LW_INLINE bool waits_for_memory(const lw_float_gemm_job *job, const tile *t) {
    return job->rows <= 4 && t->dtype == LW_FP32 && job->ahead.data && has_dense_panels(t) &&
           t->columns > LW_FLOAT_PANEL;
}

/* Memory delivers several streams faster than one, so a tile of one panel takes a few k of each in turn. */
static void run_in_turns(const tile_shape *shape, tile t) {
    enum { TURN = 12 };
    for (size_t left = t.k;; t.accumulate = true) {
        t.k = lw_min_size(TURN, left);
        shape->run(&t);
        left -= t.k;
        if (!left)
            return;
        t.input += 4 * t.k;
        t.weights += (ptrdiff_t)t.k * t.k_stride;
        t.ahead += t.k * t.ahead_step;
    }
}

static void multiply_panels(const lw_float_gemm_job *job) {
    const lw_float_panels *weights = &job->weights;
    const size_t most_rows = shapes[LW_COUNT_OF(shapes) - 1].rows,
                 least_width = shapes[LW_COUNT_OF(shapes) - 1].vectors * LANES;
    const size_t wide = weights->columns - weights->columns % least_width;
    tile t = {job->input,
              weights->data,
              job->sums,
              job->input_stride,
              weights->k_stride,
              weights->panel_stride,
              job->sums_stride,
              job->rows,
              0,
              job->k,
              weights->dtype,
              job->accumulate,
              0,
              0};
    /* The tile of one row prefetches into L1, which row-major weights that lie far ahead would only clog. */
    const bool two_for_one = job->rows == 1 && job->ahead.data && !has_dense_panels(&t);
    for (size_t row = 0; wide && row < job->rows; row += t.rows) {
        const size_t left = job->rows - row;
        /* A last tile of one or two rows would wait for its chains. */
        t.rows = lw_min_size(left == 7 || left == 8 ? 4 : left, most_rows);
        t.input = job->input + (ptrdiff_t)row * job->input_stride;
        if (job->cold_sums)
            prefetch_sums(job, row + t.rows);
        for (size_t column = 0; column < wide;) {
            const tile_shape *shape = pick_shape(t.rows + two_for_one, wide - column);
            t.weights = weights->data + column_offset(column, weights->panel_stride, weights->dtype);
            t.sums = job->sums + (ptrdiff_t)row * job->sums_stride + 4 * column;
            t.columns = (wide - column) & -(shape->vectors * LANES);
            aim_prefetch(job, row, &t);
            if (shape->vectors * LANES == LW_FLOAT_PANEL && waits_for_memory(job, &t))
                run_in_turns(shape, t);
            else
                shape->run(&t);
            column += t.columns;
        }
    }
    for (size_t column = wide; column < weights->columns; column += LANES)
        multiply_narrow(job, &t, column);
}
