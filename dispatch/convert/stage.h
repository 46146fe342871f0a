/* A stage is one kernel with the loops that take it over a block. */
#ifndef LW_DISPATCH_CONVERT_STAGE_H
#define LW_DISPATCH_CONVERT_STAGE_H

#include "dispatch/convert/nest.h"
#include "kernels/convert.h"

/* Everything lies on the stack, so a microcontroller gets small blocks and hardly any shuffle tables. Define
 * LW_SMALL_STACK to have that anywhere. */
#if (UINTPTR_MAX > UINT32_MAX || defined(__linux__)) && !defined(LW_SMALL_STACK)
enum { LW_BUFFER_BYTES = 37248, LW_BUFFER_ALIGN = 64, LW_BLOCK_DIMS = 6, LW_MAX_PADDED_RUN = 64 };
enum { LW_SHUFFLE_VECTORS = 8, LW_PLAN_WINDOWS = 80, LW_MAX_STAGES = 8, LW_HAS_CACHES = 1 };
#else
enum { LW_BUFFER_BYTES = 384, LW_BUFFER_ALIGN = 4, LW_BLOCK_DIMS = 2, LW_MAX_PADDED_RUN = 0 };
enum { LW_SHUFFLE_VECTORS = 1, LW_PLAN_WINDOWS = 1, LW_MAX_STAGES = 6, LW_HAS_CACHES = 0 };
#endif

enum { LW_LINE_BYTES = 64 }; /* Of a cache. */

/* A block has two loops that may be cut short; factor 0 is always 1. */
enum { LW_FACTORS = 3 };

typedef struct lw_kernel {
    lw_convert_fn run; /* NULL if no tier has one. */
    lw_tier tier;
} lw_kernel;

lw_kernel lw_find_kernel(lw_tiers tiers, unsigned slot);

typedef enum lw_convert_stage_kind {
    LW_STAGE_COPY,
    LW_STAGE_STREAM,
    LW_STAGE_ZERO,
    LW_STAGE_SHUFFLE,
    LW_STAGE_INTERLEAVE,
    LW_STAGE_TRANSPOSE,
    LW_STAGE_CAST
} lw_convert_stage_kind;

/* A step of the shuffle takes `group` turns of loop `repeat`, and all of the loops below it. */
typedef struct lw_shuffle_plan {
    const lw_window *windows; /* Those of each vector in turn. */
    uint8_t repeat, group, vectors;
    uint8_t window_counts[LW_SHUFFLE_VECTORS];
    uint8_t last_offset; /* Of the last vector, which may overlap the one before. */
} lw_shuffle_plan;

typedef struct lw_convert_stage {
    lw_dim dims[LW_BLOCK_DIMS + 1]; /* The parameters are operand LW_FROM_PARAMS. */
    lw_dim run;                     /* What is contiguous: bytes, or in a cast elements. */
    uint8_t rank, kind;
    uint8_t from, to, params; /* Places; see plan.h. */
    uint8_t weight;           /* Its part of a block's time, beside the other stages. */
    bool follows_source;      /* It fills a buffer from a source that has only just been fetched. */
    bool takes_slivers;       /* A transposing kernel that no block is too small for. */
    lw_kernel kernel;
    union {
        lw_convert_fn copy; /* Of a move: for a block too small for the kernel. */
        lw_convert_fn
            stream; /* Of a cast: unless this is NULL, its results go through it, past the caches. */
    };
    union {
        lw_cast cast;
        lw_shuffle_plan shuffle;
    };
} lw_convert_stage;

enum { LW_SHUFFLE_ELEMENTS = 512 }; /* Fewer do not repay making the tables. */

/* What the moves of one plan share. */
typedef struct lw_mover {
    lw_tiers tiers;
    bool may_shuffle;
    unsigned windows_used;
    size_t factors[LW_FACTORS]; /* Of a whole block. */
    lw_window windows[LW_PLAN_WINDOWS];
} lw_mover;

/* These complete a stage whose loops are set. The first simplifies them, and takes out the run. */
void lw_find_run(lw_convert_stage *stage, size_t element_bytes);
void lw_plan_rows(lw_convert_stage *stage, const lw_mover *mover, lw_convert_stage_kind kind);
/* After every `filled` bytes of the target, the stage may write `padding` zeros. */
void lw_plan_move(lw_convert_stage *stage, lw_mover *mover, size_t filled, size_t padding);
bool lw_plan_shuffle(lw_convert_stage *stage, lw_mover *mover, size_t filled, size_t padding);
void lw_plan_cast(lw_convert_stage *stage, const lw_mover *mover, size_t source_bytes, size_t target_bytes);

typedef struct lw_operands {
    const uint8_t *source;
    uint8_t *target;
    const uint8_t *scales, *zero_points;
} lw_operands;

void lw_run_stage(const lw_convert_stage *stage, const size_t *factors, const lw_operands *operands);

/* One call of a stage's kernel, or with a `kind` of LW_STAGE_COPY of the one that stands in for it. */
void lw_run_rows(const lw_convert_stage *stage, unsigned kind, const lw_rows *rows,
                 const lw_operands *operands, ptrdiff_t param_offset);

/* Ignores the source. */
void lw_zero_rows(const lw_rows *rows, lw_convert_fn copy);

#endif
