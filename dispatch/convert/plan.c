/* Lays out the buffers of a piece, and chains its stages. */
#include "dispatch/convert/plan.h"

#include "dispatch/convert/slices.h"

/* A block in one place. */
typedef struct layout {
    ptrdiff_t stride[LW_BLOCK_DIMS];
    ptrdiff_t planes;
    size_t bytes; /* Per element. */
    uint8_t place;
} layout;

static void operand_layout(const lw_convert_plan *plan, unsigned operand, layout *block) {
    for (unsigned d = 0; d < plan->blocks.rank; d++)
        block->stride[d] = plan->blocks.dims[d].stride[operand];
    block->planes = operand <= LW_TO ? plan->piece.planes[operand] : 0;
    block->bytes = operand <= LW_TO ? plan->conversion->bytes[operand] : 4;
    block->place = (uint8_t)operand;
}

static uint8_t new_buffer(lw_convert_plan *plan, size_t bytes) {
    uint16_t *start = &plan->buffer_start[plan->place_count - LW_FIRST_BUFFER];
    start[1] = (uint16_t)(start[0] + ((bytes + LW_BUFFER_ALIGN - 1) & -(size_t)LW_BUFFER_ALIGN));
    return (uint8_t)plan->place_count++;
}

/* Lays a block out densely, with `padding` bytes after every `filled`. Returns its size. */
static size_t lay_out(const lw_convert_plan *plan, const uint8_t *order, size_t filled, size_t padding,
                      layout *block) {
    const unsigned side = order == lw_target_order ? LW_TO : LW_FROM;
    size_t size = block->bytes, gap = LW_ROW_GAP;
    for (unsigned i = 0;; i++) {
        size += size == filled ? padding : 0;
        if (i == plan->blocks.rank)
            return size;
        const lw_dim *dim = &plan->blocks.dims[order[i]];
        /* Only where the tensor has a gap too, so that no run gets shorter. */
        if (size % LW_ALIASING == 0 &&
            lw_distance(dim->stride[side]) * block->bytes != size * plan->conversion->bytes[side]) {
            size += gap;
            gap = 0;
        }
        block->stride[order[i]] = (ptrdiff_t)size;
        size *= dim->count * plan->blocks.take[dim->varies];
    }
}

static void buffer_layout(lw_convert_plan *plan, const uint8_t *order, size_t bytes, size_t copies,
                          layout *block) {
    block->planes = 0;
    block->bytes = bytes;
    block->place = new_buffer(plan, copies * lay_out(plan, order, 0, 0, block));
}

static lw_convert_stage *new_stage(lw_convert_plan *plan, const layout *from, const layout *to,
                                   const layout *params) {
    lw_convert_stage *stage = &plan->stages[plan->stage_count++];
    stage->from = from->place;
    stage->to = to->place;
    stage->follows_source =
        LW_HAS_CACHES && plan->conversion->stream && from->place == LW_FROM && to->place >= LW_FIRST_BUFFER;
    stage->weight = (uint8_t)(from->bytes + to->bytes);
    plan->weight += from->place == LW_FROM_PARAMS || from->place == LW_TO_PARAMS ? 0 : stage->weight;
    stage->params = params ? params->place : LW_FROM_PARAMS;
    stage->rank = (uint8_t)plan->blocks.rank;
    for (unsigned d = 0; d < stage->rank; d++) {
        const lw_dim *dim = &plan->blocks.dims[d];
        stage->dims[d] = (lw_dim){
            dim->count, {from->stride[d], to->stride[d], params ? params->stride[d] : 0, 0}, dim->varies};
    }
    return stage;
}

static void add_move(lw_convert_plan *plan, const layout *from, const layout *to, size_t padding) {
    lw_convert_stage *stage = new_stage(plan, from, to, NULL);
    const bool planes = from->planes || to->planes;
    if (planes)
        stage->dims[stage->rank++] =
            (lw_dim){from->bytes, {from->planes ? from->planes : 1, to->planes ? to->planes : 1, 0, 0}, 0};
    lw_find_run(stage, planes ? 1 : from->bytes);
    lw_plan_move(stage, &plan->mover, plan->piece.filled, padding);
}

/* A stage over whole runs of the target with their padding. */
static void add_padded_rows(lw_convert_plan *plan, const layout *from, const layout *to,
                            lw_convert_stage_kind kind) {
    const lw_piece *piece = &plan->piece;
    lw_convert_stage *stage = new_stage(plan, from, to, NULL);
    if (piece->filled > to->bytes)
        stage->dims[0].count = 1;
    lw_find_run(stage, piece->padding ? piece->filled + piece->padding : to->bytes);
    lw_plan_rows(stage, &plan->mover, kind);
}

static void add_cast(lw_convert_plan *plan, unsigned slot, const layout *from, const layout *to,
                     const layout *params) {
    lw_convert_stage *stage = new_stage(plan, from, to, params);
    stage->kernel = lw_find_kernel(plan->conversion->tiers, slot);
    stage->stream = NULL;
    stage->cast = lw_describe_cast(plan->conversion, slot);
    lw_plan_cast(stage, &plan->mover, from->bytes, to->bytes);
}

/* One side's cast to or from float32, after spreading its parameters if need be. */
static void add_half(lw_convert_plan *plan, const uint8_t *order, unsigned side, bool spread,
                     const layout *from, const layout *to) {
    const uint32_t dtype = plan->conversion->view[side]->dtype;
    layout stored, spread_out;
    operand_layout(plan, LW_FROM_PARAMS + side, &stored);
    if (spread) {
        buffer_layout(plan, order, 4, 2, &spread_out);
        add_move(plan, &stored, &spread_out, 0);
    }
    add_cast(plan, side == LW_FROM ? LW_TO_FLOAT(dtype) : LW_FROM_FLOAT(dtype), from, to,
             spread ? &spread_out : &stored);
}

static void add_casts(lw_convert_plan *plan, const lw_stage_needs *need, const layout *source,
                      const layout *target) {
    const lw_conversion *conversion = plan->conversion;
    uint8_t source_order[LW_BLOCK_DIMS];
    lw_source_order(plan->blocks.dims, plan->blocks.rank, source_order);
    const uint8_t *order = need->source_order ? source_order : lw_target_order;
    layout gathered, floats, results;
    const layout *from = need->buffered[LW_FROM] ? &gathered : source;
    const layout *to = need->buffered[LW_TO] ? &results : target;
    if (from != source) {
        buffer_layout(plan, order, source->bytes, 1, &gathered);
        add_move(plan, source, from, 0);
    }
    if (to != target)
        buffer_layout(plan, order, target->bytes, 1, &results);
    if (conversion->route == LW_ROUTE_EXACT) {
        add_cast(plan, LW_SLOT_EXACT, from, to, NULL);
    } else if (lw_has_float_buffer(conversion)) {
        buffer_layout(plan, order, 4, 1, &floats);
        add_half(plan, order, LW_FROM, need->spread[LW_FROM], from, &floats);
        add_half(plan, order, LW_TO, need->spread[LW_TO], &floats, to);
    } else {
        const unsigned side = conversion->view[LW_FROM]->dtype == LW_FP32 ? LW_TO : LW_FROM;
        add_half(plan, order, side, need->spread[side], from, to);
    }
    if (to != target)
        add_move(plan, to, target, plan->piece.padding);
}

void lw_plan_piece(lw_convert_plan *plan, const lw_conversion *conversion) {
    const lw_piece *piece = &plan->piece;
    plan->conversion = conversion;
    plan->weight = plan->stage_count = plan->buffer_start[0] = 0;
    plan->place_count = LW_FIRST_BUFFER;
    lw_stage_needs need;
    lw_find_needs(plan, &need);
    lw_cut_blocks(conversion, &plan->piece, need.budget, &plan->blocks);

    lw_mover *mover = &plan->mover;
    mover->tiers = conversion->tiers;
    /* A window reads bytes beside the block, which in place another thread may be writing. */
    mover->may_shuffle =
        !conversion->in_place && plan->blocks.elements * plan->blocks.count >= LW_SHUFFLE_ELEMENTS;
    mover->windows_used = 0;
    memcpy(mover->factors, plan->blocks.take, sizeof mover->factors);

    layout source, target, staged;
    operand_layout(plan, LW_FROM, &source);
    operand_layout(plan, LW_TO, &target);
    if (need.streams_directly) {
        add_padded_rows(plan, &source, &target, LW_STAGE_STREAM);
        return;
    }
    const layout *to = need.stream ? &staged : &target;
    if (need.stream) {
        staged = target;
        staged.place =
            new_buffer(plan, lay_out(plan, lw_target_order, piece->filled, piece->padding, &staged));
    }
    if (piece->padding)
        add_padded_rows(plan, to, to, LW_STAGE_ZERO);
    if (conversion->route == LW_ROUTE_BITS)
        add_move(plan, &source, to, piece->padding);
    else
        add_casts(plan, &need, &source, to);
    if (LW_HAS_CACHES && need.streams_casts) {
        plan->stages[plan->stage_count - 1].stream = lw_find_kernel(conversion->tiers, LW_SLOT_STREAM).run;
        new_buffer(plan, LW_SLICE_BYTES);
    }
    if (need.stream)
        add_padded_rows(plan, to, &target, LW_STAGE_STREAM);
}
