/* The arithmetic of float weights. K is cut into stretches, so that a strip of weights stays in L2 while
 * the rows pass it. The sums pass through memory between stretches, which changes no bit. */
#include "abi/base/checked.h"
#include "dispatch/layer/floats/weights.h"
#include "dispatch/layer/phases.h"

enum {
    STRETCH = 1024,
    COPIED_STRETCH = 512,
    ROW_MAJOR_STRETCH = 256,
    SMALL_MATRIX_BYTES = 256 << 10,
    CACHED_OUTPUTS = 128 << 10,
    ROWS_WORTH_A_COPY = 32,
    PAGE_BYTES = 4096
};

/* One matrix times a block of rows. */
typedef struct product {
    const lw_layer *layer; /* The whole one, if the job's is a phase. */
    const lw_product_job *job;
    const lw_float_layer_kernel *kernel;
    size_t matrix;
    const uint8_t *input;
    bool accumulate;
} product;

/* How the weights are walked: by spans of columns, in those by stretches of K, and in those by strips. */
typedef struct walk {
    size_t span, stretch, strip;
    bool copies;
} walk;

static size_t strip_bytes(const lw_layer *layer, size_t k) {
    return k * LW_FLOAT_STRIP * layer->weights.view.type->bytes;
}

/* Many rows stay in cache while all strips pass them. Few rows follow the weights in the order of memory. */
static walk choose_walk(const product *p) {
    const lw_product_job *job = p->job;
    const lw_weights_part first = {p->matrix, job->first_column, 1, 0, 1};
    const lw_float_panels found = lw_find_float_panels(p->layer, &first);
    const int64_t k_stride = lw_magnitude(found.k_stride), rows = (int64_t)job->rows->count;
    const size_t span = rows <= LW_FLOAT_TILE_ROWS ? LW_FLOAT_STRIP : job->columns;
    const size_t strip = rows <= LW_FLOAT_TILE_ROWS ? job->columns : LW_FLOAT_STRIP;
    const size_t fitting = job->work_bytes / strip_bytes(p->layer, 1);
    /* A copy reads the fewest streams of memory if it takes one panel at a time. */
    if (!found.columns && rows <= LW_FLOAT_TILE_ROWS)
        return (walk){LW_FLOAT_PANEL, fitting, LW_FLOAT_PANEL, true};
    if (!found.columns)
        return (walk){span, fitting, LW_FLOAT_STRIP, true};
    if (k_stride <= (int64_t)strip_bytes(p->layer, 1))
        return (walk){span, STRETCH, LW_FLOAT_STRIP, false};
    if (lw_product(k_stride, p->layer->k) <= SMALL_MATRIX_BYTES)
        return (walk){job->columns, (size_t)p->layer->k, strip, false};
    /* The weights are row-major, and each k is far from the last. A narrow tile would stall at every one,
     * and the fewer the rows, the fewer of those streams may be open at once. */
    if (rows > ROWS_WORTH_A_COPY && p->kernel->tile_columns < LW_FLOAT_STRIP)
        return (walk){span, fitting, LW_FLOAT_STRIP, true};
    const int64_t least = rows <= LW_FLOAT_TILE_ROWS ? 8 : lw_min(4 * rows, ROW_MAJOR_STRETCH);
    return (walk){job->columns, (size_t)lw_max(SMALL_MATRIX_BYTES / 4 / k_stride, least), strip, false};
}

/* Rows of weights are copied whole, and columns a panel at a time. */
static lw_float_panels copy_strip(const lw_layer *layer, const lw_weights_part *part, uint8_t *work) {
    const size_t bytes = layer->weights.view.type->bytes;
    const size_t step = lw_find_float_panels(layer, part).columns ? LW_FLOAT_STRIP : LW_FLOAT_PANEL;
    const size_t panel_stride = LW_FLOAT_PANEL * bytes * (step == LW_FLOAT_PANEL ? part->k : 1);
    lw_weights_part piece = *part;
    for (size_t column = 0; column < part->columns; column += step) {
        piece.first_column = part->first_column + column;
        piece.columns = lw_min_size(step, part->columns - column);
        lw_copy_float_weights(layer, &piece, work + column * part->k * bytes, step * bytes);
    }
    return (lw_float_panels){work, (ptrdiff_t)(step * bytes), (ptrdiff_t)panel_stride, part->columns,
                             layer->weights.view.dtype};
}

/* The strip that comes after `part` in the span [first, end), or else the first after the span. */
static lw_weights_part next_strip(const lw_layer *layer, const walk *how, lw_weights_part part, size_t first,
                                  size_t end) {
    const size_t k = (size_t)layer->k;
    part.first_column += part.columns;
    if (part.first_column == end) {
        part.first_k = part.first_k + part.k < k ? part.first_k + part.k : 0;
        part.first_column = part.first_k ? first : end;
    }
    part.k = lw_min_size(how->stretch, k - part.first_k);
    part.columns = lw_min_size(how->strip, (size_t)layer->n - part.first_column);
    return part;
}

/* A loop stalls at each page whose address the CPU has to look up, but a burst of prefetches looks many up at
 * once. They lie a line further into each page, so that they do not compete for one place in the cache. */
LW_INLINE void touch_pages(const lw_float_panels *panels, size_t k) {
    const size_t bytes = panels->dtype == LW_FP32 ? 4 : 2;
    const bool by_panels = (size_t)panels->k_stride <= LW_FLOAT_PANEL * bytes;
    const size_t runs = by_panels ? (panels->columns + LW_FLOAT_PANEL - 1) / LW_FLOAT_PANEL : k;
    const size_t length = by_panels ? k * (size_t)panels->k_stride : panels->columns * bytes;
    const ptrdiff_t stride = by_panels ? panels->panel_stride : panels->k_stride;
    for (size_t run = 0; length >= PAGE_BYTES && run < runs; run++)
        for (size_t at = 0; at < length; at += PAGE_BYTES + 64)
            __builtin_prefetch(panels->data + (ptrdiff_t)run * stride + at, 0, 2);
}

static void multiply_span(const product *p, const walk *how, size_t first, size_t end) {
    const lw_layer *layer = p->layer;
    const lw_product_job *job = p->job;
    lw_float_gemm_job tiles = {.input_stride = job->rows->stride,
                               .sums_stride = job->sums_stride,
                               .rows = job->rows->count,
                               .cold_sums = layer->output.view.elements > CACHED_OUTPUTS};
    lw_weights_part part = {.matrix = p->matrix};
    for (; part.first_k < (size_t)layer->k; part.first_k += part.k) {
        tiles.k = part.k = lw_min_size(how->stretch, (size_t)layer->k - part.first_k);
        tiles.input = p->input + 4 * part.first_k;
        tiles.accumulate = p->accumulate || part.first_k;
        for (part.first_column = first; part.first_column < end; part.first_column += part.columns) {
            part.columns = lw_min_size(how->strip, end - part.first_column);
            tiles.weights =
                how->copies ? copy_strip(layer, &part, job->work) : lw_find_float_panels(layer, &part);
            tiles.sums = job->sums + 4 * (part.first_column - job->first_column);
            tiles.ahead.data = NULL;
            part.columns = tiles.weights.columns;
            const lw_weights_part next = next_strip(layer, how, part, first, end);
            if (!how->copies && next.columns) {
                tiles.ahead = lw_find_float_panels(layer, &next);
                touch_pages(&tiles.ahead, next.k);
            }
            p->kernel->multiply(&tiles);
        }
    }
}

static void multiply_matrix(const product *p) {
    const walk how = choose_walk(p);
    const size_t end = p->job->first_column + p->job->columns;
    for (size_t first = p->job->first_column; first < end; first += how.span)
        multiply_span(p, &how, first, lw_min_size(first + how.span, end));
}

static const lw_float_layer_kernel *kernel_for(const lw_layer *layer) {
    return layer->params.requant ? &lw_float_layer_unfused : lw_find_layer_kernel(layer->call->tiers);
}

static void multiply(const lw_product_job *job) {
    const lw_layer *layer = job->layer;
    const lw_float_layer_kernel *kernel = kernel_for(layer);
    if (LW_HAS_TRANSPOSED_CONV && layer->phase) {
        for (int64_t tap = 0; tap * layer->group_channels < layer->k; tap++)
            multiply_matrix(&(product){layer->phase->whole, job, kernel, lw_phase_matrix(layer->phase, tap),
                                       job->rows->data + 4 * tap * layer->group_channels, tap > 0});
    } else {
        multiply_matrix(&(product){layer, job, kernel, job->matrix, job->rows->data, false});
    }
}

lw_arithmetic lw_gemm_arithmetic(const lw_layer *layer) {
    const lw_float_layer_kernel *kernel = kernel_for(layer);
    return (lw_arithmetic){.name = kernel->gemm_name,
                           .tile_rows = LW_FLOAT_TILE_ROWS,
                           .tile_columns = LW_FLOAT_STRIP,
                           .macs_per_ns = kernel->macs_per_ns,
                           .fetch_rows = 4,
                           .most_rows = 258,
                           .block_bytes = 512 << 10,
                           .work_bytes = strip_bytes(layer, (size_t)lw_min(layer->k, COPIED_STRETCH)),
                           .least_work_bytes = strip_bytes(layer, 1),
                           .multiply = multiply};
}
