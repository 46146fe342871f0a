/* A checked POOL command. */
#ifndef LW_DISPATCH_ROWS_POOL_H
#define LW_DISPATCH_ROWS_POOL_H

#include "dispatch/rows/folding.h"
#include "kernels/pool.h"

/* Every pool has these five axes. A spatial one that the command lacks has size 1. */
enum { LW_POOL_N, LW_POOL_D, LW_POOL_H, LW_POOL_W, LW_POOL_C, LW_POOL_AXES };

/* The batch and the channels have a window of 1. */
typedef struct lw_pool_axis {
    int64_t in, out, window, stride, dilation, pad;
    uint8_t own[2]; /* The output's and the input's number for it, or LW_MAX_RANK. */
} lw_pool_axis;

typedef struct lw_pool {
    const lw_call *call;
    lw_view views[2]; /* The output and the input. */
    lw_pool_axis axes[LW_POOL_AXES];
    int32_t positions;   /* In a whole window. */
    bool counts_padding; /* A mean is over all of them. */
    lw_pool_stage stage;
    lw_folding folding; /* For int16, in place of the kernel. */

    /* How it is cut into blocks. */
    const lw_pool_kernel *kernel;
    bool staged[2], planes;
    int64_t take[LW_POOL_AXES]; /* A block's size in the output. */
    int64_t bytes[2];           /* Staged for one block. */
    size_t tasks;
    int64_t blocks;
} lw_pool;

static inline bool lw_is_int16_pool(const lw_pool *pool) {
    return LW_HAS_INTEGER_FUNCTIONS && pool->views[1].dtype == LW_INT16;
}

static inline ptrdiff_t lw_pool_element_bytes(const lw_pool *pool) {
    return lw_is_int16_pool(pool) ? 2 : 1;
}

/* The stride of the output (side 0) or the input (side 1) along one of the five axes. */
ptrdiff_t lw_pool_stride(const lw_pool *pool, unsigned side, unsigned axis);

/* How far the windows of `count` outputs reach. */
int64_t lw_pool_reach(const lw_pool_axis *axis, int64_t count);

/* Chooses the kernel and the blocks for the stage. */
lw_status lw_plan_pool(lw_pool *pool);

/* The last step of an operation whose plan starts with a pool. */
void lw_run_pool(const lw_call *call, void *pool);

#endif
