/* Decides which stages a piece needs, and chains them. */
#include "dispatch/convert/plan.h"

enum {
    SHORT_RUN = 32,         /* Elements. Shorter runs are gathered before a cast, or scattered after it. */
    SHORT_PARAM_RUN = 16,   /* If the scale changes sooner, the scales are spread out to one per element. */
    SHUFFLE_ELEMENTS = 512, /* Fewer do not repay making the tables. */
    STREAM_RUN = 256,       /* Bytes. Shorter runs leave too many lines partly written. */
    CACHED_BYTES = 16384,
    /* Rows of a buffer that are a multiple of ALIASING long get a line between them, or they would compete
     * for a few sets of the cache. That and the buffers' alignment take the rest of the room. */
    ALIASING = 512,
    LINE = LW_HAS_CACHES ? 64 : 0,
    BUFFER_ROOM =
        (LW_BUFFER_BYTES - (LW_PLACES - LW_FIRST_BUFFER) * LW_BUFFER_ALIGN) * ALIASING / (ALIASING + LINE),
    UNBUFFERED_BYTES = 1 << 17
};

typedef struct needs {
    bool source_order; /* The casts run in the source's order, not the target's. */
    bool buffered[2];  /* The source is gathered; the target is scattered. */
    bool spread[2];
    bool stream;
} needs;

/* A block in one place. */
typedef struct layout {
    ptrdiff_t stride[LW_BLOCK_DIMS];
    ptrdiff_t planes;
    size_t bytes; /* Per element. */
    uint8_t place;
} layout;

static const uint8_t target_order[LW_PIECE_DIMS] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11};

/* How many elements, in this order, lie `unit` bytes apart in an operand. SIZE_MAX if all do. */
static size_t run_length(const lw_piece *piece, const uint8_t *order, unsigned operand, size_t unit) {
    size_t run = 1;
    for (unsigned i = 0; i < piece->rank; i++) {
        const lw_dim *dim = &piece->dims[order[i]];
        if (dim->stride[operand] != (ptrdiff_t)(run * unit))
            return run;
        run *= dim->count;
    }
    return SIZE_MAX;
}

static bool is_direct(const lw_plan *plan, const uint8_t *order, unsigned side) {
    return !plan->piece.planes[side] &&
           run_length(&plan->piece, order, side, plan->conversion->bytes[side]) >= SHORT_RUN;
}

static void find_cast_needs(const lw_plan *plan, needs *need) {
    const lw_piece *piece = &plan->piece;
    const uint8_t *bytes = plan->conversion->bytes;
    uint8_t source_order[LW_PIECE_DIMS];
    lw_source_order(piece->dims, piece->rank, source_order);
    /* Rearranging is cheapest on the side with the narrower elements. */
    const bool source_direct = is_direct(plan, source_order, LW_FROM);
    const bool target_direct = is_direct(plan, target_order, LW_TO);
    need->source_order = source_direct && (!target_direct || bytes[LW_TO] <= bytes[LW_FROM]);
    const uint8_t *order = need->source_order ? source_order : target_order;
    for (unsigned side = 0; side < 2; side++) {
        need->buffered[side] = !is_direct(plan, order, side);
        need->spread[side] = plan->conversion->view[side]->quant.count > 1 &&
                             run_length(piece, order, LW_FROM_PARAMS + side, 0) < SHORT_PARAM_RUN &&
                             run_length(piece, order, LW_FROM_PARAMS + side, 4) < 4 * SHORT_PARAM_RUN;
    }
}

static bool has_float_buffer(const lw_conversion *conversion) {
    return conversion->route == LW_ROUTE_FLOAT && conversion->view[LW_FROM]->dtype != LW_FP32 &&
           conversion->view[LW_TO]->dtype != LW_FP32;
}

/* A plain copy of long runs, which needs no buffer even to stream. */
static bool is_plain(const lw_plan *plan) {
    const lw_piece *piece = &plan->piece;
    const size_t bytes = plan->conversion->bytes[LW_FROM];
    return plan->conversion->route == LW_ROUTE_BITS && !piece->planes[LW_FROM] && !piece->planes[LW_TO] &&
           !piece->padding && run_length(piece, target_order, LW_FROM, bytes) >= 1024 / bytes;
}

static size_t block_budget(const lw_plan *plan, const needs *need) {
    const lw_conversion *conversion = plan->conversion;
    const lw_piece *piece = &plan->piece;
    const size_t from = conversion->bytes[LW_FROM];
    size_t to = conversion->bytes[LW_TO];
    const size_t buffers = from * need->buffered[LW_FROM] + to * need->buffered[LW_TO] +
                           4U * has_float_buffer(conversion) + 8U * (need->spread[0] + need->spread[1]);
    if (piece->padding)
        to += (to * piece->padding + piece->filled - 1) / piece->filled;
    const size_t widest = from > to ? from : to;
    if (conversion->route == LW_ROUTE_BITS ? is_plain(plan)
                                           : buffers == 0 && !need->stream && !piece->padding)
        return UNBUFFERED_BYTES / widest;
    const size_t buffered = buffers + to * need->stream;
    size_t cached = (buffered ? 2 * CACHED_BYTES : CACHED_BYTES) / widest;
    if (!LW_HAS_CACHES || (conversion->stream && buffered))
        cached = UNBUFFERED_BYTES;
    return buffered * cached <= BUFFER_ROOM ? cached : BUFFER_ROOM / buffered;
}

static void operand_layout(const lw_plan *plan, unsigned operand, layout *block) {
    for (unsigned d = 0; d < plan->blocks.rank; d++)
        block->stride[d] = plan->blocks.dims[d].stride[operand];
    block->planes = operand <= LW_TO ? plan->piece.planes[operand] : 0;
    block->bytes = operand <= LW_TO ? plan->conversion->bytes[operand] : 4;
    block->place = (uint8_t)operand;
}

static uint8_t new_buffer(lw_plan *plan, size_t bytes) {
    uint16_t *start = &plan->buffer_start[plan->place_count - LW_FIRST_BUFFER];
    start[1] = (uint16_t)(start[0] + ((bytes + LW_BUFFER_ALIGN - 1) & -(size_t)LW_BUFFER_ALIGN));
    return (uint8_t)plan->place_count++;
}

/* Lays a block out densely, with `padding` bytes after every `filled`. Returns its size. */
static size_t lay_out(const lw_plan *plan, const uint8_t *order, size_t filled, size_t padding,
                      layout *block) {
    const unsigned side = order == target_order ? LW_TO : LW_FROM;
    size_t size = block->bytes, gap = LINE;
    for (unsigned i = 0;; i++) {
        size += size == filled ? padding : 0;
        if (i == plan->blocks.rank)
            return size;
        const lw_dim *dim = &plan->blocks.dims[order[i]];
        /* Only where the tensor has a gap too, so that no run gets shorter. */
        if (size % ALIASING == 0 &&
            lw_distance(dim->stride[side]) / plan->conversion->bytes[side] != size / block->bytes) {
            size += gap;
            gap = 0;
        }
        block->stride[order[i]] = (ptrdiff_t)size;
        size *= dim->count * plan->blocks.take[dim->varies];
    }
}

static void buffer_layout(lw_plan *plan, const uint8_t *order, size_t bytes, size_t copies, layout *block) {
    block->planes = 0;
    block->bytes = bytes;
    block->place = new_buffer(plan, copies * lay_out(plan, order, 0, 0, block));
}

static lw_stage *new_stage(lw_plan *plan, const layout *from, const layout *to, const layout *params) {
    lw_stage *stage = &plan->stages[plan->stage_count++];
    stage->from = from->place;
    stage->to = to->place;
    stage->cold = plan->conversion->stream && from->place == LW_FROM;
    stage->params = params ? params->place : LW_FROM_PARAMS;
    stage->rank = (uint8_t)plan->blocks.rank;
    for (unsigned d = 0; d < stage->rank; d++) {
        const lw_dim *dim = &plan->blocks.dims[d];
        stage->dims[d] = (lw_dim){
            dim->count, {from->stride[d], to->stride[d], params ? params->stride[d] : 0, 0}, dim->varies};
    }
    return stage;
}

static void add_move(lw_plan *plan, const layout *from, const layout *to, size_t padding) {
    lw_stage *stage = new_stage(plan, from, to, NULL);
    const bool planes = from->planes || to->planes;
    if (planes)
        stage->dims[stage->rank++] =
            (lw_dim){from->bytes, {from->planes ? from->planes : 1, to->planes ? to->planes : 1, 0, 0}, 0};
    lw_find_run(stage, planes ? 1 : from->bytes);
    lw_plan_move(stage, &plan->mover, plan->piece.filled, padding);
}

/* A stage over whole runs of the target with their padding. */
static void add_padded_rows(lw_plan *plan, const layout *from, const layout *to, lw_stage_kind kind) {
    const lw_piece *piece = &plan->piece;
    lw_stage *stage = new_stage(plan, from, to, NULL);
    if (piece->filled > to->bytes)
        stage->dims[0].count = 1;
    lw_find_run(stage, piece->padding ? piece->filled + piece->padding : to->bytes);
    lw_plan_rows(stage, &plan->mover, kind);
}

static void add_cast(lw_plan *plan, unsigned slot, const layout *from, const layout *to,
                     const layout *params) {
    lw_stage *stage = new_stage(plan, from, to, params);
    stage->kernel = lw_find_kernel(plan->conversion->tiers, slot);
    stage->cast = lw_describe_cast(plan->conversion, slot);
    lw_plan_cast(stage, &plan->mover, from->bytes, to->bytes);
}

/* One side's cast to or from float32, after spreading its parameters if need be. */
static void add_half(lw_plan *plan, const uint8_t *order, unsigned side, bool spread, const layout *from,
                     const layout *to) {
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

static void add_casts(lw_plan *plan, const needs *need, const layout *source, const layout *target) {
    const lw_conversion *conversion = plan->conversion;
    uint8_t source_order[LW_BLOCK_DIMS];
    lw_source_order(plan->blocks.dims, plan->blocks.rank, source_order);
    const uint8_t *order = need->source_order ? source_order : target_order;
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
    } else if (has_float_buffer(conversion)) {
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

static bool can_stream(const lw_plan *plan) {
    const lw_piece *piece = &plan->piece;
    size_t run = piece->padding ? piece->filled + piece->padding : plan->conversion->bytes[LW_TO];
    for (unsigned d = piece->filled > plan->conversion->bytes[LW_TO];
         d < piece->rank && piece->dims[d].stride[LW_TO] == (ptrdiff_t)run; d++)
        run *= piece->dims[d].count;
    return run >= STREAM_RUN && !piece->planes[LW_TO];
}

void lw_plan_piece(lw_plan *plan, const lw_conversion *conversion) {
    const lw_piece *piece = &plan->piece;
    plan->conversion = conversion;
    plan->stage_count = plan->buffer_start[0] = 0;
    plan->place_count = LW_FIRST_BUFFER;
    needs need = {.stream = conversion->stream && can_stream(plan)};
    if (conversion->route != LW_ROUTE_BITS)
        find_cast_needs(plan, &need);
    const bool streams_directly = need.stream && is_plain(plan);
    lw_cut_blocks(conversion, &plan->piece, block_budget(plan, &need), &plan->blocks);

    lw_mover *mover = &plan->mover;
    mover->tiers = conversion->tiers;
    /* A window reads bytes beside the block, which in place another thread may be writing. */
    mover->may_shuffle =
        !conversion->in_place && plan->blocks.elements * plan->blocks.count >= SHUFFLE_ELEMENTS;
    mover->windows_used = 0;
    memcpy(mover->factors, plan->blocks.take, sizeof mover->factors);

    layout source, target, staged;
    operand_layout(plan, LW_FROM, &source);
    operand_layout(plan, LW_TO, &target);
    if (streams_directly) {
        add_padded_rows(plan, &source, &target, LW_STAGE_STREAM);
        return;
    }
    const layout *to = need.stream ? &staged : &target;
    if (need.stream) {
        staged = target;
        staged.place = new_buffer(plan, lay_out(plan, target_order, piece->filled, piece->padding, &staged));
    }
    if (piece->padding)
        add_padded_rows(plan, to, to, LW_STAGE_ZERO);
    if (conversion->route == LW_ROUTE_BITS)
        add_move(plan, &source, to, piece->padding);
    else
        add_casts(plan, &need, &source, to);
    if (need.stream)
        add_padded_rows(plan, to, &target, LW_STAGE_STREAM);
}
