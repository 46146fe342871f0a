/* A piece is converted block by block. A block passes through a chain of stages, with buffers in the
 * first-level cache between them: gather, to float, from float, scatter, stream. Most chains have one or
 * two. */
#ifndef LW_DISPATCH_CONVERT_PLAN_H
#define LW_DISPATCH_CONVERT_PLAN_H

#include "dispatch/call/call.h"
#include "dispatch/convert/pieces.h"
#include "dispatch/convert/stage.h"

typedef enum lw_route {
    LW_ROUTE_BITS,  /* Copied unchanged. */
    LW_ROUTE_FLOAT, /* Through float32. */
    LW_ROUTE_EXACT  /* Rounded once, where float32 in between would round twice. */
} lw_route;

/* What holds for all pieces. Pairs are indexed by LW_FROM and LW_TO. */
typedef struct lw_conversion {
    lw_tiers tiers;
    lw_route route;
    uint8_t bytes[2];
    uint8_t round_mode;
    bool in_place;
    bool stream;            /* The target is too large to stay in the caches. */
    const lw_view *view[2]; /* Unless bits are copied. */
    const uint8_t *source;
    uint8_t *target;
} lw_conversion;

/* Where a stage reads or writes. The operands of nest.h are the first places, and buffers follow. */
enum { LW_FIRST_BUFFER = LW_OPERANDS, LW_PLACES = LW_FIRST_BUFFER + 6 };

/* How a piece is cut into blocks. Factor f of a block is `take` turns of a loop, or at its end `last`. */
typedef struct lw_blocks {
    lw_dim dims[LW_BLOCK_DIMS]; /* One block, in the target's order. */
    unsigned rank;
    size_t take[LW_FACTORS], last[LW_FACTORS];
    size_t elements; /* In a whole block. */
    size_t count;
} lw_blocks;

typedef struct lw_convert_plan {
    const lw_conversion *conversion;
    lw_piece piece; /* Once planned, its loops go from block to block. */
    lw_blocks blocks;
    lw_convert_stage *stages;
    unsigned stage_count, place_count;
    unsigned weight; /* Of all stages that handle elements. */
    /* Of each buffer. One of parameters holds the scales, then as many bytes of zero points. */
    uint16_t buffer_start[LW_PLACES - LW_FIRST_BUFFER + 1];
    lw_mover mover;
} lw_convert_plan;

/* Rows of a buffer that are a multiple of LW_ALIASING long get a line between them, or they would compete
 * for a few sets of the cache. That and the buffers' alignment take the rest of the room. */
enum {
    LW_ALIASING = 512,
    LW_ROW_GAP = LW_HAS_CACHES ? 64 : 0,
    LW_BUFFER_ROOM = (LW_BUFFER_BYTES - (LW_PLACES - LW_FIRST_BUFFER) * LW_BUFFER_ALIGN) * LW_ALIASING /
                     (LW_ALIASING + LW_ROW_GAP)
};

typedef struct lw_stage_needs {
    size_t budget;     /* The most elements in a block. */
    bool source_order; /* The casts run in the source's order, not the target's. */
    bool buffered[2];  /* The source is gathered; the target is scattered. */
    bool spread[2];    /* That side's parameters are copied out, one for each element. */
    bool stream, streams_directly;
    bool streams_casts; /* Instead of `stream`: the last cast streams, and needs no buffer for a block. */
} lw_stage_needs;

void lw_find_needs(const lw_convert_plan *plan, lw_stage_needs *need);

static inline bool lw_has_float_buffer(const lw_conversion *conversion) {
    return conversion->route == LW_ROUTE_FLOAT && conversion->view[LW_FROM]->dtype != LW_FP32 &&
           conversion->view[LW_TO]->dtype != LW_FP32;
}

/* Whether it goes through float32, with at most one scale and zero point on each side. */
static inline bool lw_has_one_pair(const lw_conversion *conversion) {
    return conversion->route == LW_ROUTE_FLOAT &&
           (conversion->view[LW_FROM]->quant.scheme | conversion->view[LW_TO]->quant.scheme) <=
               LW_QUANT_PER_TENSOR;
}

/* Casts a contiguous run of such a conversion. `floats` has room for `count` of them. */
void lw_cast_run(const lw_conversion *conversion, const uint8_t *source, uint8_t *floats, uint8_t *target,
                 size_t count);

/* All of an lw_cast but where its parameters lie. */
static inline lw_cast lw_describe_cast(const lw_conversion *conversion, unsigned slot) {
    const bool reads = slot < LW_SLOT_FROM_FLOAT, writes = slot == LW_SLOT_EXACT || !reads;
    const lw_view_quant *quant = &conversion->view[reads ? LW_FROM : LW_TO]->quant;
    return (lw_cast){
        .divide = quant->scheme != LW_QUANT_NONE && quant->inverse == reads,
        .round_mode = writes ? conversion->round_mode : LW_ROUND_TO_EVEN,
        .source_dtype = (uint8_t)(reads ? conversion->view[LW_FROM]->dtype : LW_FP32),
        .target_dtype = (uint8_t)(writes ? conversion->view[LW_TO]->dtype : LW_FP32),
    };
}

/* The loops as a piece lists them. */
extern const uint8_t lw_target_order[LW_PIECE_DIMS];

/* The loops by their stride in the source, smallest first; those that stand still come last. */
void lw_source_order(const lw_dim *dims, unsigned rank, uint8_t *order);

/* Takes blocks of at most `budget` elements out of the piece, with long runs on both sides. */
void lw_cut_blocks(const lw_conversion *conversion, lw_piece *piece, size_t budget, lw_blocks *blocks);

/* Plans plan->piece. */
void lw_plan_piece(lw_convert_plan *plan, const lw_conversion *conversion);

/* Converts every piece of a walk. With a call, its threads take part. `stages` has room for LW_MAX_STAGES;
 * for one, if bits are copied without streaming or padding. */
void lw_run_conversion(const lw_call *call, const lw_conversion *conversion, lw_walk *walk,
                       lw_convert_stage *stages);

/* Names the main kernels of the walk's first piece. */
void lw_name_conversion(const lw_conversion *conversion, lw_walk *walk, lw_convert_stage *stages,
                        lw_info *info);

#endif
