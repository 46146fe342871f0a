/* Takes plans over their blocks, on one thread or several. */
#include "dispatch/call/tasks.h"
#include "dispatch/convert/plan.h"
#include "dispatch/convert/slices.h"

enum { ITEMS_PER_TASK = 8, BYTES_PER_NANOSECOND = 32 };

/* One thread's way through the blocks. */
typedef struct worker {
    const lw_convert_plan *plan;
    uint8_t *buffers;
    ptrdiff_t offset[LW_OPERANDS];
    size_t factors[LW_FACTORS];
    /* The offset at which each side's parameters were last spread out over a whole block, or -1. */
    ptrdiff_t spread_at[2];
} worker;

static uint8_t *buffer_at(const worker *at, unsigned place) {
    return at->buffers + at->plan->buffer_start[place - LW_FIRST_BUFFER];
}

static size_t half_buffer(const worker *at, unsigned place) {
    return (size_t)(buffer_at(at, place + 1) - buffer_at(at, place)) / 2;
}

static void find_params(const worker *at, unsigned place, lw_operands *operands) {
    if (place >= LW_FIRST_BUFFER) {
        operands->scales = buffer_at(at, place);
        operands->zero_points = operands->scales + half_buffer(at, place);
        return;
    }
    const lw_view_quant *quant = &at->plan->conversion->view[place - LW_FROM_PARAMS]->quant;
    if (quant->scales) {
        operands->scales = quant->scales + at->offset[place];
        operands->zero_points = quant->zero_points ? quant->zero_points + at->offset[place] : NULL;
    } else {
        operands->scales = (const uint8_t *)&quant->scale;
        operands->zero_points = quant->zero_point ? (const uint8_t *)&quant->zero_point : NULL;
    }
}

static void spread_params(worker *at, const lw_convert_stage *stage) {
    ptrdiff_t *spread_at = &at->spread_at[stage->from - LW_FROM_PARAMS];
    if (*spread_at == at->offset[stage->from])
        return;
    lw_operands operands = {.target = buffer_at(at, stage->to)};
    find_params(at, stage->from, &operands);
    operands.source = operands.scales;
    lw_run_stage(stage, at->factors, &operands);
    operands.source = operands.zero_points;
    operands.target += half_buffer(at, stage->to);
    if (operands.source)
        lw_run_stage(stage, at->factors, &operands);
    else
        memset(operands.target, 0, half_buffer(at, stage->to));
    const bool whole = memcmp(at->factors, at->plan->blocks.take, sizeof at->factors) == 0;
    *spread_at = whole ? at->offset[stage->from] : -1;
}

static void run_block(worker *at, lw_cold_run *cold) {
    const lw_convert_plan *plan = at->plan;
    const uint8_t *source = plan->conversion->source + at->offset[LW_FROM];
    uint8_t *target = plan->conversion->target + at->offset[LW_TO];
    for (const lw_convert_stage *stage = plan->stages; stage < plan->stages + plan->stage_count; stage++) {
        if (stage->from == LW_FROM_PARAMS || stage->from == LW_TO_PARAMS) {
            spread_params(at, stage);
            continue;
        }
        lw_operands operands = {stage->from < LW_FIRST_BUFFER ? source : buffer_at(at, stage->from),
                                stage->to < LW_FIRST_BUFFER ? target : buffer_at(at, stage->to), NULL, NULL};
        if (stage->kind == LW_STAGE_CAST)
            find_params(at, stage->params, &operands);
        if (!LW_HAS_CACHES || !cold) {
            lw_run_stage(stage, at->factors, &operands);
            continue;
        }
        for (unsigned side = 0; side < 2; side++)
            cold->lines[side] = (cold->next[side].lines * stage->weight + plan->weight - 1) / plan->weight;
        lw_run_cold_stage(stage, at->factors, &operands, cold);
    }
}

static void find_factors(const lw_convert_plan *plan, unsigned rank, const size_t *index, size_t *factors) {
    for (unsigned d = 0; d < rank; d++) {
        const unsigned f = plan->piece.dims[d].varies;
        factors[f] = index[d] + 1 == plan->piece.dims[d].count ? plan->blocks.last[f] : plan->blocks.take[f];
    }
}

static void find_footprint(const worker *at, unsigned side, const uint8_t *order, lw_footprint *footprint) {
    const lw_convert_plan *plan = at->plan;
    const lw_conversion *conversion = plan->conversion;
    const size_t bytes = conversion->bytes[side], planes = (size_t)plan->piece.planes[side];
    uintptr_t start =
        (uintptr_t)(side == LW_FROM ? conversion->source : conversion->target) + (uintptr_t)at->offset[side];
    for (unsigned d = 0; d < plan->blocks.rank; d++) {
        const lw_dim *dim = &plan->blocks.dims[order[d]];
        struct lw_footprint_loop *loop = &footprint->loops[d];
        loop->count = dim->count * at->factors[dim->varies];
        loop->stride = lw_distance(dim->stride[side]);
        start -= dim->stride[side] < 0 ? (loop->count - 1) * loop->stride : 0;
    }
    const lw_convert_stage *last = &plan->stages[plan->stage_count - 1];
    const bool streamed = side == LW_TO && (last->kind == LW_STAGE_STREAM || lw_casts_and_streams(last));
    const size_t padded = side == LW_TO && plan->piece.padding ? plan->piece.padding : 0;
    lw_start_footprint(footprint, plan->blocks.rank, start,
                       (planes ? (bytes - 1) * planes + 1 : bytes) + padded, streamed);
}

/* Not inlined: blocks in cache need no stack for footprints. */
static __attribute__((noinline)) void run_cold_blocks(worker *at, unsigned rank, size_t *index,
                                                      size_t count) {
    const lw_convert_plan *plan = at->plan;
    uint8_t source_order[LW_BLOCK_DIMS];
    lw_source_order(plan->blocks.dims, plan->blocks.rank, source_order);
    lw_cold_run cold;
    cold.results = lw_casts_and_streams(&plan->stages[plan->stage_count - 1])
                       ? buffer_at(at, plan->place_count - 1)
                       : NULL;
    worker next = *at;
    find_factors(plan, rank, index, next.factors);
    for (; count; count--) {
        memcpy(at->offset, next.offset, sizeof at->offset);
        memcpy(at->factors, next.factors, sizeof at->factors);
        lw_advance(plan->piece.dims, rank, index, next.offset);
        find_factors(plan, rank, index, next.factors);
        find_footprint(&next, LW_FROM, source_order, &cold.next[LW_FROM]);
        find_footprint(&next, LW_TO, lw_target_order, &cold.next[LW_TO]);
        /* Hardware prefetchers keep up with one stage that goes straight through both tensors. */
        const bool straight = plan->place_count == LW_FIRST_BUFFER && cold.next[LW_FROM].runs_left == 1 &&
                              cold.next[LW_TO].runs_left == 1 && !cold.next[LW_TO].ends_only;
        /* After the last block comes another task's, or none. */
        for (unsigned side = 0; side < 2 && (straight || count == 1); side++)
            cold.next[side].runs_left = cold.next[side].lines = 0;
        run_block(at, &cold);
    }
    lw_find_kernel(plan->conversion->tiers, LW_SLOT_FENCE).run(NULL, NULL);
}

static void run_blocks(const lw_convert_plan *plan, size_t first, size_t count, uint8_t *buffers) {
    const lw_piece *piece = &plan->piece;
    worker at = {plan, NULL, {0}, {1, 1, 1}, {-1, -1}};
    at.buffers = buffers;
    const unsigned rank = piece->rank;
    size_t index[LW_PIECE_DIMS];
    memcpy(at.offset, piece->offset, sizeof at.offset);
    for (unsigned d = 0; d < rank; d++) {
        index[d] = first % piece->dims[d].count;
        first /= piece->dims[d].count;
        for (unsigned operand = 0; operand < LW_OPERANDS; operand++)
            at.offset[operand] += (ptrdiff_t)index[d] * piece->dims[d].stride[operand];
    }
    if (LW_HAS_CACHES && plan->conversion->stream) {
        run_cold_blocks(&at, rank, index, count);
        return;
    }
    for (; count; count--) {
        find_factors(plan, rank, index, at.factors);
        run_block(&at, NULL);
        lw_advance(piece->dims, rank, index, at.offset);
    }
}

/* Not inlined, so that a plan without buffers takes no stack for them. */
static __attribute__((noinline)) void run_buffered(const lw_convert_plan *plan, size_t first, size_t count) {
    _Alignas(LW_BUFFER_ALIGN) uint8_t buffers[LW_BUFFER_BYTES];
    run_blocks(plan, first, count, buffers);
}

typedef struct job {
    lw_convert_plan plan;
    size_t blocks_per_item;
} job;

static void run_item(const void *argument, size_t task, size_t item) {
    (void)task;
    const job *work = argument;
    const size_t first = item * work->blocks_per_item;
    const size_t count = lw_min_size(work->blocks_per_item, work->plan.blocks.count - first);
    if (work->plan.place_count > LW_FIRST_BUFFER)
        run_buffered(&work->plan, first, count);
    else
        run_blocks(&work->plan, first, count, NULL);
}

static void cast_one_side(const lw_conversion *conversion, unsigned side, const lw_rows *run) {
    const lw_view *view = conversion->view[side];
    const unsigned slot = side == LW_FROM ? LW_TO_FLOAT(view->dtype) : LW_FROM_FLOAT(view->dtype);
    lw_cast cast = lw_describe_cast(conversion, slot);
    cast.scales = (const uint8_t *)&view->quant.scale;
    cast.zero_points = (const uint8_t *)&view->quant.zero_point;
    lw_find_kernel(conversion->tiers, slot).run(run, &cast);
}

void lw_cast_run(const lw_conversion *conversion, const uint8_t *source, uint8_t *floats, uint8_t *target,
                 size_t count) {
    const lw_view *input = conversion->view[LW_FROM], *output = conversion->view[LW_TO];
    if (input->dtype != LW_FP32) {
        uint8_t *middle = output->dtype == LW_FP32 ? target : floats;
        cast_one_side(conversion, LW_FROM, &(lw_rows){source, middle, .rows = 1, .count = count});
        source = middle;
    }
    if (output->dtype != LW_FP32)
        cast_one_side(conversion, LW_TO, &(lw_rows){source, target, .rows = 1, .count = count});
}

/* A plan would take longer than one short, contiguous run with one scale. False for any other piece. */
static __attribute__((noinline)) bool convert_short_run(const lw_conversion *conversion,
                                                        const lw_piece *piece) {
    uint8_t floats[LW_HAS_CACHES ? 1024 : 64];
    const lw_dim *dim = piece->dims;
    if (piece->rank != 1 || dim->count > sizeof floats / 4 ||
        dim->stride[LW_FROM] != conversion->bytes[LW_FROM] ||
        dim->stride[LW_TO] != conversion->bytes[LW_TO] || piece->padding || piece->planes[LW_FROM] ||
        piece->planes[LW_TO])
        return false;
    const uint8_t *source = conversion->source + piece->offset[LW_FROM];
    uint8_t *target = conversion->target + piece->offset[LW_TO];
    if (conversion->route == LW_ROUTE_BITS) {
        memcpy(target, source, dim->count * conversion->bytes[LW_TO]);
        return true;
    }
    if (!lw_has_one_pair(conversion))
        return false;
    lw_cast_run(conversion, source, floats, target, dim->count);
    return true;
}

void lw_run_conversion(const lw_call *call, const lw_conversion *conversion, lw_walk *walk,
                       lw_convert_stage *stages) {
    job work;
    work.plan.stages = stages;
    const lw_blocks *blocks = &work.plan.blocks;
    for (bool more = true; more;) {
        more = lw_next_piece(walk, &work.plan.piece);
        if (convert_short_run(conversion, &work.plan.piece))
            continue;
        lw_plan_piece(&work.plan, conversion);
        const int64_t bytes = (int64_t)(blocks->elements * blocks->count) *
                              (conversion->bytes[LW_FROM] + conversion->bytes[LW_TO]);
        const size_t tasks =
            call && blocks->count > 1 ? lw_task_count(call, bytes / BYTES_PER_NANOSECOND) : 1;
        if (tasks == 1) {
            work.blocks_per_item = blocks->count;
            run_item(&work, 0, 0);
        } else {
            work.blocks_per_item = (blocks->count - 1) / (tasks * ITEMS_PER_TASK) + 1;
            lw_run_items(call, tasks, (blocks->count - 1) / work.blocks_per_item + 1, run_item, &work);
        }
    }
}

void lw_name_conversion(const lw_conversion *conversion, lw_walk *walk, lw_convert_stage *stages,
                        lw_info *info) {
    static const char *const names[] = {"copy", "copy", "zero", "shuffle", "interleave", "transpose", "cast"};
    lw_convert_plan plan;
    plan.stages = stages;
    lw_next_piece(walk, &plan.piece);
    lw_plan_piece(&plan, conversion);
    /* The last cast, and the last move of elements; the one that does more than copy counts. */
    const lw_convert_stage *cast = NULL, *move = NULL;
    for (const lw_convert_stage *stage = plan.stages; stage < plan.stages + plan.stage_count; stage++) {
        if (stage->kind == LW_STAGE_CAST)
            cast = stage;
        else if (stage->kind != LW_STAGE_ZERO && stage->from != LW_FROM_PARAMS &&
                 stage->from != LW_TO_PARAMS && (!move || stage->kind > move->kind))
            move = stage;
    }
    const lw_tier tier = cast ? cast->kernel.tier : move ? move->kernel.tier : LW_TIER_SCALAR;
    if (cast && move && move->kind == LW_STAGE_STREAM)
        move = NULL;
    lw_format(info->kernel, sizeof info->kernel, "convert_%s%s%s%s", move ? names[move->kind] : "",
              move ? "_" : "", cast ? "cast_" : "", lw_tier_name(tier));
}
