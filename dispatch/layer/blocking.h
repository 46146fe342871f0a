/* The blocks and threads of every matrix product: 8-bit, Winograd, float and block-quantized. An item of work
 * is a block of rows times a part of one section's columns. A task loads a block once for all its parts. */
#ifndef LW_DISPATCH_LAYER_BLOCKING_H
#define LW_DISPATCH_LAYER_BLOCKING_H

#include "dispatch/layer/weights.h"

/* The rows that a task has loaded. It starts the task's scratch. Winograd's rows are tiles. */
typedef struct lw_loaded_rows {
    int64_t first, section;
    size_t count;
} lw_loaded_rows;

typedef struct lw_blocking {
    const void *job;
    int64_t runs, run_rows; /* No block leaves its run of rows, such as those that share a matrix. */
    int64_t sections;       /* Usually the groups. */
    size_t block_rows, section_columns, part_columns;
    uint8_t *scratch;
    size_t tasks, task_bytes;
    /* Each gets a task's scratch. `start` may be NULL, and the columns are counted across the sections. */
    void (*start)(const void *job, uint8_t *scratch);
    void (*load)(const void *job, uint8_t *scratch);
    void (*multiply)(const void *job, uint8_t *scratch, size_t first_column, size_t end_column);
} lw_blocking;

void lw_run_many_blocks(const lw_call *call, const lw_blocking *blocking);

/* A small layer is one item. This is inlined, so that such a layer takes three direct calls and no division.
 */
LW_INLINE void lw_run_blocks(const lw_call *call, const lw_blocking blocking) {
    if (LW_FIRMWARE || blocking.runs > 1 || blocking.sections > 1 ||
        blocking.run_rows > (int64_t)blocking.block_rows ||
        blocking.part_columns < blocking.section_columns) {
        const lw_blocking copy = blocking;
        lw_run_many_blocks(call, &copy);
        return;
    }
    if (blocking.start)
        blocking.start(blocking.job, blocking.scratch);
    *(lw_loaded_rows *)blocking.scratch = (lw_loaded_rows){0, 0, (size_t)blocking.run_rows};
    blocking.load(blocking.job, blocking.scratch);
    blocking.multiply(blocking.job, blocking.scratch, 0, blocking.section_columns);
}

static inline size_t lw_matrix_at_row(const lw_layer *layer, int64_t row) {
    return layer->matrices == 1 ? 0 : lw_matrix_of(layer, row / layer->axis[LW_X].out);
}

/* Rounds down, but not to 0. */
static inline size_t lw_whole_tiles(size_t count, size_t tile) {
    return count <= tile ? tile : count - count % tile;
}

/* A scratch budget first halves the blocks, and then the tasks. Returns false if neither can shrink. */
static inline bool lw_shrink_blocks(unsigned *halvings, unsigned most_halvings, size_t *tasks) {
    if (*halvings < most_halvings)
        ++*halvings;
    else if (*tasks > 1)
        *tasks /= 2;
    else
        return false;
    return true;
}

#endif
