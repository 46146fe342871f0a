/* Picks the kernel of a stage, and puts first the loops that the kernel takes. */
#include "dispatch/convert/stage.h"

static size_t turns(const lw_dim *dim, const lw_mover *mover) {
    return dim->count * mover->factors[dim->varies];
}

static void bring_forward(lw_convert_stage *stage, unsigned from, unsigned to) {
    for (; from > to; from--) {
        const lw_dim dim = stage->dims[from];
        stage->dims[from] = stage->dims[from - 1];
        stage->dims[from - 1] = dim;
    }
}

static void take_run(lw_convert_stage *stage, size_t unit) {
    stage->run.count = unit * stage->dims[0].count;
    stage->run.varies = stage->dims[0].varies;
    stage->rank--;
    for (unsigned d = 0; d < stage->rank; d++)
        stage->dims[d] = stage->dims[d + 1];
}

void lw_find_run(lw_convert_stage *stage, size_t element_bytes) {
    const ptrdiff_t *stride = stage->dims[0].stride;
    stage->rank = (uint8_t)lw_simplify(stage->dims, stage->rank);
    stage->run.count = element_bytes;
    stage->run.varies = 0;
    if (stage->rank && stride[LW_FROM] == (ptrdiff_t)element_bytes && stride[LW_TO] == stride[LW_FROM])
        take_run(stage, element_bytes);
}

/* The target is best written in order, unless that makes the kernel's calls too short. */
static void choose_rows(lw_convert_stage *stage, const lw_mover *mover, size_t worth_a_call) {
    enum { ENOUGH_ROWS = 32 };
    if (LW_HAS_CACHES && stage->follows_source)
        for (unsigned d = 1; d < stage->rank; d++) {
            unsigned place = d;
            while (place && lw_distance(stage->dims[place - 1].stride[LW_FROM]) >
                                lw_distance(stage->dims[d].stride[LW_FROM]))
                place--;
            bring_forward(stage, d, place);
        }
    unsigned best = 0;
    for (unsigned d = 1; d < stage->rank; d++) {
        const size_t rows = turns(&stage->dims[best], mover);
        if (rows < ENOUGH_ROWS && rows * turns(&stage->run, mover) < worth_a_call &&
            turns(&stage->dims[d], mover) > rows)
            best = d;
    }
    bring_forward(stage, best, 0);
}

void lw_plan_cast(lw_convert_stage *stage, const lw_mover *mover, size_t source_bytes, size_t target_bytes) {
    const ptrdiff_t *stride = stage->dims[0].stride;
    stage->kind = LW_STAGE_CAST;
    if (LW_HAS_CACHES) {
        stage->run.stride[LW_FROM] = (ptrdiff_t)source_bytes;
        stage->run.stride[LW_TO] = (ptrdiff_t)target_bytes;
    }
    stage->rank = (uint8_t)lw_simplify(stage->dims, stage->rank);
    stage->run.count = 1;
    stage->run.varies = 0;
    if (stage->rank && stride[LW_FROM] == (ptrdiff_t)source_bytes &&
        stride[LW_TO] == (ptrdiff_t)target_bytes &&
        (stride[LW_FROM_PARAMS] == 0 || stride[LW_FROM_PARAMS] == 4)) {
        stage->cast.per_element = stride[LW_FROM_PARAMS];
        take_run(stage, 1);
    }
    choose_rows(stage, mover, 1024);
    stage->cast.param_stride = stage->rank ? stride[LW_FROM_PARAMS] : 0;
}

void lw_plan_rows(lw_convert_stage *stage, const lw_mover *mover, lw_convert_stage_kind kind) {
    stage->kind = (uint8_t)kind;
    stage->kernel = lw_find_kernel(mover->tiers, kind == LW_STAGE_STREAM ? LW_SLOT_STREAM : LW_SLOT_COPY);
    choose_rows(stage, mover, 2048);
}

/* Whether a loop makes pixels of a few channels, that lie without gaps along another, longer one. */
static bool is_interleave(const lw_dim *channels, const lw_dim *pixels, unsigned side, size_t least_bytes,
                          const lw_mover *mover) {
    const size_t bytes = (size_t)channels->stride[side];
    return bytes <= 4 && !channels->varies && channels->count <= LW_MAX_INTERLEAVE &&
           pixels->stride[side] == (ptrdiff_t)(bytes * channels->count) &&
           turns(pixels, mover) * bytes >= least_bytes;
}

static bool plan_transpose(lw_convert_stage *stage, const lw_mover *mover) {
    const size_t bytes = stage->run.count;
    const lw_dim *rows = stage->dims;
    if (bytes > 8 || (bytes & (bytes - 1)) || rows->stride[LW_TO] != (ptrdiff_t)bytes)
        return false;
    /* Many short calls take longer than a shuffle. */
    const size_t least = LW_FIRMWARE || mover->may_shuffle ? 4 * LW_MIN_PLANE_BYTES : LW_MIN_PLANE_BYTES;
    for (unsigned d = 1; d < stage->rank; d++) {
        const lw_dim *columns = &stage->dims[d];
        if (columns->stride[LW_FROM] != (ptrdiff_t)bytes)
            continue;
        const bool few = is_interleave(rows, columns, LW_TO, least, mover) ||
                         is_interleave(columns, rows, LW_FROM, least, mover);
        if (!few && lw_min_size(turns(rows, mover), turns(columns, mover)) < LW_MIN_TRANSPOSE)
            continue;
        if (!LW_FIRMWARE)
            stage->takes_slivers = false;
        stage->kind = few ? LW_STAGE_INTERLEAVE : LW_STAGE_TRANSPOSE;
        stage->kernel = lw_find_kernel(mover->tiers, (few ? LW_SLOT_INTERLEAVE : LW_SLOT_TRANSPOSE) +
                                                         (unsigned)__builtin_ctz((unsigned)bytes));
        if (stage->kernel.run)
            bring_forward(stage, d, 1);
        return stage->kernel.run;
    }
    return false;
}

/* Transposes bytes with too few rows or columns for whole tiles. */
static bool plan_thin_transpose(lw_convert_stage *stage, const lw_mover *mover) {
    enum { WORTH_A_CALL = 48 };
    if (stage->run.count != 1 || stage->dims[0].stride[LW_TO] != 1)
        return false;
    for (unsigned d = 1; d < stage->rank; d++) {
        const size_t rows = turns(stage->dims, mover), columns = turns(&stage->dims[d], mover);
        if (stage->dims[d].stride[LW_FROM] != 1 || rows * columns < WORTH_A_CALL)
            continue;
        stage->kind = LW_STAGE_TRANSPOSE;
        stage->takes_slivers = true;
        stage->kernel = lw_find_kernel(mover->tiers, LW_SLOT_THIN_TRANSPOSE);
        if (stage->kernel.run)
            bring_forward(stage, d, 1);
        return stage->kernel.run;
    }
    return false;
}

/* A shuffle's tables take as long to make as a thin transposer takes for some thousand bytes. */
static bool prefers_thin_transpose(const lw_convert_stage *stage, const lw_mover *mover) {
    enum { MOST_BYTES = 2048 };
    size_t bytes = 1;
    for (unsigned d = 0; d < stage->rank; d++)
        bytes *= turns(&stage->dims[d], mover);
    return stage->rank <= 3 && bytes <= MOST_BYTES;
}

static bool plan_short_runs(lw_convert_stage *stage, lw_mover *mover, size_t filled, size_t padding) {
    if (plan_transpose(stage, mover))
        return true;
    if (LW_FIRMWARE)
        return false;
    return (prefers_thin_transpose(stage, mover) && plan_thin_transpose(stage, mover)) ||
           (mover->may_shuffle && lw_plan_shuffle(stage, mover, filled, padding)) ||
           plan_thin_transpose(stage, mover);
}

void lw_plan_move(lw_convert_stage *stage, lw_mover *mover, size_t filled, size_t padding) {
    const bool short_runs = stage->rank && !stage->run.varies && stage->run.count < LW_WINDOW_BYTES;
    if (!short_runs || !plan_short_runs(stage, mover, filled, padding)) {
        lw_plan_rows(stage, mover, LW_STAGE_COPY);
        return;
    }
    stage->copy = lw_find_kernel(mover->tiers, LW_SLOT_COPY).run;
}
