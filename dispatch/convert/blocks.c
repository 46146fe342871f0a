/* Chooses the shape of a block: first enough of the source's inner loops, then all it can of the target's. */
#include "dispatch/convert/plan.h"

const uint8_t lw_target_order[LW_PIECE_DIMS] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11};

void lw_source_order(const lw_dim *dims, unsigned rank, uint8_t *order) {
    for (unsigned d = 0; d < rank; d++) {
        const size_t key = lw_distance(dims[d].stride[LW_FROM]) - 1; /* 0 wraps to the end. */
        unsigned place = d;
        for (; place && lw_distance(dims[order[place - 1]].stride[LW_FROM]) - 1 > key; place--)
            order[place] = order[place - 1];
        order[place] = (uint8_t)d;
    }
}

typedef struct shape {
    size_t take[LW_PIECE_DIMS];
    size_t elements;
    unsigned rank;
} shape;

/* At most `most` turns: in even parts, so that the last is no sliver, and in whole vectors and lines. */
static size_t part_of(size_t count, size_t most) {
    size_t unit = 64;
    while (unit > most)
        unit /= 2;
    most -= most % unit;
    const size_t parts = (count + most - 1) / most, even = (count + parts - 1) / parts;
    return (even + unit - 1) / unit * unit;
}

/* Widens the block on one loop, up to `budget` elements. True if it then has all of the loop. */
static bool widen(shape *block, const lw_dim *dims, unsigned d, size_t budget) {
    const size_t had = block->take[d], count = dims[d].count;
    if (had == 1 && block->rank == LW_BLOCK_DIMS)
        return false;
    // NOLINTNEXTLINE(clang-analyzer-core.DivideZero): a block takes at least one turn of every loop
    const size_t others = had == 1 ? block->elements : block->elements / had, most = budget / others;
    const size_t take = count <= most ? count : most > had ? part_of(count, most) : had;
    if (take > had) {
        block->rank += had == 1;
        block->take[d] = take;
        block->elements = others * take;
    }
    return take == count;
}

/* Takes runs of about `side` elements in the source, and fills the budget along the target. */
static void fill_shape(const lw_conversion *conversion, const lw_piece *piece, size_t budget, size_t side,
                       shape *block) {
    const lw_dim *dims = piece->dims;
    uint8_t order[LW_PIECE_DIMS];
    lw_source_order(dims, piece->rank, order);
    /* A run and its padding stay together. */
    if (piece->filled > conversion->bytes[LW_TO])
        widen(block, dims, 0, SIZE_MAX);
    size_t run = 1;
    for (unsigned i = 0; i < piece->rank && run < side && dims[order[i]].stride[LW_FROM]; i++) {
        const unsigned d = order[i];
        /* A loop that is only a little too long is taken whole. */
        const size_t wanted = run * dims[d].count < 2 * side ? dims[d].count : (side + run - 1) / run;
        if (!widen(block, dims, d, lw_min_size(budget, block->elements / block->take[d] * wanted)))
            break;
        run *= dims[d].count;
    }
    for (unsigned d = 0; d < piece->rank && widen(block, dims, d, budget); d++) {
    }
}

/* How many elements of a block lie together in an operand. */
static size_t run_of(const lw_conversion *conversion, const lw_piece *piece, const shape *block,
                     unsigned side) {
    uint8_t source_order[LW_PIECE_DIMS];
    lw_source_order(piece->dims, piece->rank, source_order);
    const uint8_t *order = side == LW_FROM ? source_order : lw_target_order;
    size_t run = 1, span = conversion->bytes[side];
    for (unsigned i = 0; i < piece->rank; i++) {
        const size_t stride = lw_distance(piece->dims[order[i]].stride[side]), take = block->take[order[i]];
        if (stride >= span + LW_LINE_BYTES)
            break;
        run *= take;
        span += (take - 1) * stride;
        if (take < piece->dims[order[i]].count)
            break;
    }
    return run;
}

/* Out of cache, each run has a cost. One in the target costs more if it shares lines, which must be read. */
static void choose_cold_shape(const lw_conversion *conversion, const lw_piece *piece, size_t budget,
                              shape *best) {
    enum {
        SOURCE_RUN_COST = 4,
        TILE_RUN_COST = 64,
        STREAMED_RUN_COST = 1,
        SHARING_RUN_COST = 12,
        BLOCK_COST = 8
    };
    uintptr_t starts = (uintptr_t)conversion->target + (uintptr_t)piece->offset[LW_TO];
    for (unsigned d = 0; d < piece->rank; d++)
        starts |= piece->dims[d].stride[LW_TO] > LW_LINE_BYTES ? (uintptr_t)piece->dims[d].stride[LW_TO] : 0;
    const size_t target_cost = starts % LW_LINE_BYTES ? SHARING_RUN_COST : STREAMED_RUN_COST;
    /* Tiles are best read whole, since no transposer needs its share of the block. */
    const bool keeps_rows = piece->dims[0].stride[LW_FROM] == conversion->bytes[LW_FROM];
    const size_t source_cost = keeps_rows ? TILE_RUN_COST : SOURCE_RUN_COST;
    const shape empty = *best;
    size_t least = SIZE_MAX;
    for (size_t side = LW_LINE_BYTES / conversion->bytes[LW_FROM]; side <= budget || least == SIZE_MAX;
         side *= 2) {
        shape block = empty;
        fill_shape(conversion, piece, budget, side, &block);
        const size_t cost = source_cost * budget / run_of(conversion, piece, &block, LW_FROM) +
                            target_cost * budget / run_of(conversion, piece, &block, LW_TO) +
                            BLOCK_COST * budget / block.elements;
        if (cost < least) {
            least = cost;
            *best = block;
        }
    }
}

static void choose_shape(const lw_conversion *conversion, const lw_piece *piece, size_t budget,
                         shape *block) {
    if (LW_HAS_CACHES && conversion->stream) {
        choose_cold_shape(conversion, piece, budget, block);
        return;
    }
    size_t side = 1;
    while (4 * side * side <= budget)
        side *= 2;
    fill_shape(conversion, piece, budget, side, block);
}

/* Streaming stores do not care where the last block ended, but reads do. */
static __attribute__((noinline)) void follow_source(lw_piece *piece) {
    uint8_t order[LW_PIECE_DIMS];
    lw_dim dims[LW_PIECE_DIMS];
    lw_source_order(piece->dims, piece->rank, order);
    memcpy(dims, piece->dims, sizeof dims);
    for (unsigned d = 0; d < piece->rank; d++)
        piece->dims[d] = dims[order[d]];
}

void lw_cut_blocks(const lw_conversion *conversion, lw_piece *piece, size_t budget, lw_blocks *blocks) {
    shape block = {.rank = 0};
    size_t elements = 1;
    for (unsigned d = 0; d < piece->rank; d++)
        elements *= piece->dims[d].count;
    const bool fits = elements <= budget && piece->rank <= LW_BLOCK_DIMS;
    for (unsigned d = 0; d < piece->rank; d++)
        block.take[d] = fits ? piece->dims[d].count : 1;
    block.elements = fits ? elements : 1;
    if (!fits)
        choose_shape(conversion, piece, budget, &block);

    for (unsigned f = 0; f < LW_FACTORS; f++)
        blocks->take[f] = blocks->last[f] = 1;
    blocks->elements = block.elements;
    blocks->count = 1;
    blocks->rank = 0;
    unsigned outer = 0, factor = 0;
    for (unsigned d = 0; d < piece->rank; d++) {
        lw_dim dim = piece->dims[d];
        const size_t take = block.take[d];
        if (take > 1)
            blocks->dims[blocks->rank++] = dim;
        if (take == dim.count)
            continue;
        if (take > 1) {
            lw_dim *inner = &blocks->dims[blocks->rank - 1];
            inner->count = take;
            if (dim.count % take) {
                inner->count = 1;
                inner->varies = dim.varies = ++factor;
                blocks->take[factor] = take;
                blocks->last[factor] = dim.count % take;
            }
            dim.count = (dim.count + take - 1) / take;
            for (unsigned operand = 0; operand < LW_OPERANDS; operand++)
                dim.stride[operand] *= (ptrdiff_t)take;
        }
        piece->dims[outer++] = dim;
        blocks->count *= dim.count;
    }
    piece->rank = outer;
    if (LW_HAS_CACHES && conversion->stream)
        follow_source(piece);
}
