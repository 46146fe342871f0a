/* Takes a stage's kernel over one block. */
#include "dispatch/convert/kernel_call.h"
#include "dispatch/convert/slices.h"

static size_t turns(const lw_convert_stage *stage, unsigned d, const size_t *factors) {
    return d < stage->rank ? stage->dims[d].count * factors[stage->dims[d].varies] : 1;
}

/* Whether a block at an edge is too small for the transposing kernel. */
static bool is_sliver(const lw_convert_stage *stage, size_t rows, size_t columns) {
    if (stage->kind == LW_STAGE_TRANSPOSE)
        return lw_min_size(rows, columns) < LW_MIN_TRANSPOSE && (LW_FIRMWARE || !stage->takes_slivers);
    return (rows > columns ? rows : columns) * stage->run.count < LW_MIN_PLANE_BYTES;
}

LW_INLINE void run_stage(const lw_convert_stage *stage, const size_t *factors, const lw_operands *operands,
                         lw_cold_run *cold) {
    unsigned kind = stage->kind, row_dim = 0;
    lw_rows rows = {.count = stage->run.count * factors[stage->run.varies]};
    if (kind == LW_STAGE_SHUFFLE) {
        const size_t count = turns(stage, stage->shuffle.repeat, factors);
        if (count < stage->shuffle.group) {
            kind = LW_STAGE_COPY;
        } else {
            rows.count = count;
            row_dim = stage->shuffle.repeat + 1U;
        }
    }
    rows.rows = turns(stage, row_dim, factors);
    if (row_dim < stage->rank) {
        rows.source_stride = stage->dims[row_dim].stride[LW_FROM];
        rows.target_stride = stage->dims[row_dim].stride[LW_TO];
    }
    unsigned outer = row_dim + 1;
    if (kind == LW_STAGE_TRANSPOSE || kind == LW_STAGE_INTERLEAVE) {
        if (is_sliver(stage, rows.rows, turns(stage, 1, factors))) {
            kind = LW_STAGE_COPY;
        } else {
            rows.count = turns(stage, 1, factors);
            rows.target_stride = stage->dims[outer++].stride[LW_TO];
        }
    }

    lw_dim loops[LW_BLOCK_DIMS];
    size_t index[LW_BLOCK_DIMS];
    unsigned rank = 0;
    size_t calls = 1;
    for (; outer < stage->rank; outer++, rank++) {
        loops[rank] = stage->dims[outer];
        loops[rank].count = turns(stage, outer, factors);
        index[rank] = 0;
        calls *= loops[rank].count;
    }
    if (cold)
        lw_pace(stage, cold, calls);
    ptrdiff_t offset[LW_OPERANDS] = {0};
    do {
        rows.source = operands->source + offset[LW_FROM];
        rows.target = operands->target + offset[LW_TO];
        if (!cold) {
            lw_run_rows_inline(stage, kind, &rows, operands, offset[LW_FROM_PARAMS]);
        } else if (cold->left) {
            cold->left--;
            lw_run_rows(stage, kind, &rows, operands, offset[LW_FROM_PARAMS]);
        } else {
            lw_run_slices(stage, kind, &rows, operands, offset[LW_FROM_PARAMS], cold);
        }
    } while (lw_advance(loops, rank, index, offset));
}

void lw_run_stage(const lw_convert_stage *stage, const size_t *factors, const lw_operands *operands) {
    run_stage(stage, factors, operands, NULL);
}

void lw_run_cold_stage(const lw_convert_stage *stage, const size_t *factors, const lw_operands *operands,
                       lw_cold_run *cold) {
    run_stage(stage, factors, operands, cold);
}
