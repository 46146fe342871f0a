/* Decides which stages and buffers a piece needs, and so how large its blocks may be. */
#include "dispatch/convert/plan.h"
#include "dispatch/convert/slices.h"

enum {
    SHORT_RUN = 32,        /* Elements. Shorter runs are gathered before a cast, or scattered after it. */
    SHORT_PARAM_RUN = 16,  /* If the scale changes sooner, the scales are spread out to one per element. */
    STREAM_RUN = 256,      /* Bytes. Shorter runs leave too many lines partly written. */
    CACHED_BYTES = 16384,  /* Of each side of a block that is rearranged, or cast and streamed. */
    FETCHED_BYTES = 65536, /* The same out of cache, if only its results need a buffer. */
    UNBUFFERED_BYTES = 1 << 17
};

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

static bool is_direct(const lw_convert_plan *plan, const uint8_t *order, unsigned side) {
    return !plan->piece.planes[side] &&
           run_length(&plan->piece, order, side, plan->conversion->bytes[side]) >= SHORT_RUN;
}

static void find_cast_needs(const lw_convert_plan *plan, lw_stage_needs *need) {
    const lw_piece *piece = &plan->piece;
    const uint8_t *bytes = plan->conversion->bytes;
    uint8_t source_order[LW_PIECE_DIMS];
    lw_source_order(piece->dims, piece->rank, source_order);
    /* Rearranging is cheapest on the side with the narrower elements. */
    const bool source_direct = is_direct(plan, source_order, LW_FROM);
    const bool target_direct = is_direct(plan, lw_target_order, LW_TO);
    need->source_order = source_direct && (!target_direct || bytes[LW_TO] <= bytes[LW_FROM]);
    const uint8_t *order = need->source_order ? source_order : lw_target_order;
    for (unsigned side = 0; side < 2; side++) {
        need->buffered[side] = !is_direct(plan, order, side);
        need->spread[side] = plan->conversion->view[side]->quant.count > 1 &&
                             run_length(piece, order, LW_FROM_PARAMS + side, 0) < SHORT_PARAM_RUN &&
                             run_length(piece, order, LW_FROM_PARAMS + side, 4) < 4 * SHORT_PARAM_RUN;
    }
}

/* A plain copy of long runs, which needs no buffer even to stream. */
static bool is_plain(const lw_convert_plan *plan) {
    const lw_piece *piece = &plan->piece;
    const size_t bytes = plan->conversion->bytes[LW_FROM];
    return plan->conversion->route == LW_ROUTE_BITS && !piece->planes[LW_FROM] && !piece->planes[LW_TO] &&
           !piece->padding && run_length(piece, lw_target_order, LW_FROM, bytes) >= 1024 / bytes;
}

static size_t block_budget(const lw_convert_plan *plan, const lw_stage_needs *need) {
    const lw_conversion *conversion = plan->conversion;
    const lw_piece *piece = &plan->piece;
    const size_t from = conversion->bytes[LW_FROM];
    size_t to = conversion->bytes[LW_TO];
    const size_t buffers = from * need->buffered[LW_FROM] + to * need->buffered[LW_TO] +
                           4U * lw_has_float_buffer(conversion) + 8U * (need->spread[0] + need->spread[1]);
    if (piece->padding)
        to += (to * piece->padding + piece->filled - 1) / piece->filled;
    const size_t widest = from > to ? from : to;
    if (conversion->route == LW_ROUTE_BITS ? is_plain(plan)
                                           : buffers == 0 && !need->stream && !piece->padding)
        return (LW_HAS_CACHES && need->streams_casts ? CACHED_BYTES : UNBUFFERED_BYTES) / widest;
    const size_t buffered = buffers + to * need->stream;
    // NOLINTNEXTLINE(clang-analyzer-core.DivideZero): an element has at least one byte
    size_t cached = (buffered ? 2 * CACHED_BYTES : CACHED_BYTES) / widest;
    if (!LW_HAS_CACHES || (conversion->stream && buffers))
        cached = UNBUFFERED_BYTES;
    else if (conversion->stream && buffered)
        cached = FETCHED_BYTES / widest;
    const size_t room = LW_BUFFER_ROOM - (LW_HAS_CACHES && need->streams_casts ? LW_SLICE_BYTES : 0);
    return buffered == 0 || buffered * cached <= room ? cached : room / buffered;
}

static bool can_stream(const lw_convert_plan *plan) {
    const lw_piece *piece = &plan->piece;
    size_t run = piece->padding ? piece->filled + piece->padding : plan->conversion->bytes[LW_TO];
    for (unsigned d = piece->filled > plan->conversion->bytes[LW_TO];
         d < piece->rank && piece->dims[d].stride[LW_TO] == (ptrdiff_t)run; d++)
        run *= piece->dims[d].count;
    return run >= STREAM_RUN && !piece->planes[LW_TO];
}

/* Whether the last cast would write long runs of the target, and so can stream its results as it goes. */
static bool casts_long_runs(const lw_convert_plan *plan, const lw_stage_needs *need) {
    const lw_piece *piece = &plan->piece;
    const uint8_t *bytes = plan->conversion->bytes;
    if (plan->conversion->route == LW_ROUTE_BITS || need->buffered[LW_TO] || piece->padding)
        return false;
    uint8_t source_order[LW_PIECE_DIMS];
    lw_source_order(piece->dims, piece->rank, source_order);
    const uint8_t *order = need->source_order ? source_order : lw_target_order;
    size_t run = run_length(piece, order, LW_TO, bytes[LW_TO]);
    if (!need->buffered[LW_FROM])
        run = lw_min_size(run, run_length(piece, order, LW_FROM, bytes[LW_FROM]));
    for (unsigned side = 0; side < 2; side++)
        if (!need->spread[side])
            run = lw_min_size(run, run_length(piece, order, LW_FROM_PARAMS + side, 0));
    return run >= (size_t)STREAM_RUN / bytes[LW_TO];
}

void lw_find_needs(const lw_convert_plan *plan, lw_stage_needs *need) {
    *need = (lw_stage_needs){.stream = plan->conversion->stream && can_stream(plan)};
    if (plan->conversion->route != LW_ROUTE_BITS)
        find_cast_needs(plan, need);
    need->streams_directly = need->stream && is_plain(plan);
    need->streams_casts = LW_HAS_CACHES && need->stream && casts_long_runs(plan, need);
    need->stream &= !need->streams_casts;
    need->budget = block_budget(plan, need);
}
