/* A descriptor is checked once, at the door, and becomes a view. Code behind the door trusts it. */
#ifndef LW_ABI_TENSOR_VIEW_H
#define LW_ABI_TENSOR_VIEW_H

#include "abi/base/dtype.h"
#include "abi/base/report.h"

#include <lanewise/prepared.h>

#include <string.h>

/* LANEWISE_OPERATIONS may leave them out. */
#ifndef LW_HAS_PREPARED
#define LW_HAS_PREPARED 1
#endif

/* The most elements in a tensor, padding included, and the most bytes that it may span. */
#define LW_MAX_ELEMENTS ((int64_t)1 << 48)

/* The letter of each tag. */
#define LW_TAG_LETTERS "?NCDHW"

typedef struct lw_view_quant {
    uint32_t scheme; /* LW_QUANT_* */
    uint32_t axis;   /* PER_AXIS */
    uint32_t count;  /* Pairs in the arrays; 0 when `scale` and `zero_point` came with the descriptor. */
    bool inverse;
    bool allows_zero; /* A scale may be 0, as that of a pruned channel of weights is. */
    float scale;      /* As stored. 1 and 0 without quantization. */
    int32_t zero_point;
    uint64_t scale_addr, zero_point_addr;
    const uint8_t *scales, *zero_points; /* Once bound; unaligned. zero_points may be NULL. */
} lw_view_quant;

typedef struct lw_view {
    const char *name; /* "input", for messages */
    const lw_dtype_facts *type;
    uint32_t dtype; /* If LW_ABSENT, only name, elements, the span, data and quant are set. */
    uint32_t rank;
    uint32_t kind; /* The physical kind. */
    bool is_output;
    bool padded; /* The stored form has bytes that belong to no element. */
    uint8_t tags[LW_MAX_RANK];
    int64_t sizes[LW_MAX_RANK];
    int64_t elements; /* 0: empty, and then strides, tiles and data mean nothing. */
    union {
        struct {                               /* LW_STRIDED; for LW_OPAQUE, the logical strides */
            int64_t strides[LW_MAX_RANK];      /* Bytes; 0 where the stored size is 1. */
            int64_t stored_sizes[LW_MAX_RANK]; /* Sizes with padding. */
        };
        struct {                              /* LW_TILED */
            int64_t tile_sizes[LW_MAX_RANK];  /* At least 1; at most the size, unless tiles are full. */
            uint8_t tile_order[LW_MAX_RANK];  /* A permutation, slowest first. */
            uint8_t inner_block[LW_MAX_RANK]; /* At least 1. */
            uint32_t tile_align;              /* At least 1. */
            uint32_t tile_flags;
        };
    };
    int64_t low, high; /* The bytes [low, high) that it spans, relative to element (0, ..., 0). */
    lw_storage storage;
    uint8_t *data; /* Element (0, ..., 0), once bound; NULL when empty. */
    lw_view_quant quant;
} lw_view;

enum {
    LW_VIEW_INPUT = 0,
    LW_VIEW_OUTPUT = 1,         /* Its axes must nest, and its region be writable. */
    LW_VIEW_OPTIONAL = 2,       /* It may be absent. */
    LW_VIEW_IGNORE_QUANT = 4,   /* Its quantization is neither checked nor kept. */
    LW_VIEW_MAY_BE_PACKED = 8,  /* It may be weights, so its scales may also be 0. */
    LW_VIEW_IGNORE_SCALES = 32, /* Of its quantization, only the zero points count. */
    LW_VIEW_ANY_STORAGE = 16    /* The layout is not held against nbytes. */
};

/* Checks all that can be checked without touching data. `descriptor` is an lw_tensor at any alignment. */
lw_status lw_view_open(lw_view *view, const void *descriptor, const char *name, unsigned options,
                       const lw_report *report);

/* What addresses mean. With all zeros, they are pointers. */
typedef struct lw_bus {
    const lw_region *regions;
    size_t region_count;
    void *const *buffers; /* Not NULL exactly in the run of a prepared command. */
    size_t buffer_count;
} lw_bus;

static inline bool lw_is_buffer(uint64_t address) {
    return address >> 52 == LW_BUFFER(0) >> 52;
}

/* Turns the storage address, or the addresses of the scales and zero points, into pointers. */
lw_status lw_view_bind_data(lw_view *view, const lw_bus *bus, const lw_report *report);
lw_status lw_view_bind_quant(lw_view *view, const lw_bus *bus, bool with_scales, const lw_report *report);

/* The pointer for `bytes` at an address that a command gives in `tensor`.`field`. */
lw_status lw_translate(const lw_bus *bus, uint64_t address, uint64_t bytes, bool writing, const char *tensor,
                       const char *field, uint8_t **pointer, const lw_report *report);

/* Ends a call that may have translated addresses. */
void lw_release_regions(const lw_bus *bus);

/* The parts of lw_view_open that deal with tiles and with quantization. */
lw_status lw_view_open_tiles(lw_view *view, const lw_tiled_view *tiled, const lw_report *report);
lw_status lw_view_open_quant(lw_view *view, const lw_quant *quant, uint32_t flags, const lw_report *report);

/* Refuse a pair that no tensor of this dtype may have. `index` is its place in the arrays, or -1. */
lw_status lw_check_scale(const lw_view *view, float scale, int64_t index, const lw_report *report);
lw_status lw_check_zero_point(const lw_view *view, int32_t zero_point, int64_t index,
                              const lw_report *report);

/* Pair `index` of a bound view, as stored. Without arrays, every index gives the tensor's own pair. */
static inline float lw_view_scale(const lw_view *view, size_t index) {
    float scale = view->quant.scale;
    if (view->quant.scales)
        memcpy(&scale, view->quant.scales + 4 * index, 4);
    return scale;
}

static inline int32_t lw_view_zero_point(const lw_view *view, size_t index) {
    int32_t zero_point = view->quant.zero_point;
    if (view->quant.zero_points)
        memcpy(&zero_point, view->quant.zero_points + 4 * index, 4);
    return zero_point;
}

/* Gives a view the pointers to its scales and zero points. Either may be NULL. */
static inline void lw_view_set_arrays(lw_view *view, const uint8_t *scales, const uint8_t *zero_points) {
    view->quant.scales = scales;
    view->quant.zero_points = zero_points;
    if (view->quant.scheme == LW_QUANT_PER_TENSOR) {
        view->quant.scale = lw_view_scale(view, 0);
        view->quant.zero_point = lw_view_zero_point(view, 0);
    }
}

/* A scale as the arithmetic uses it. */
static inline float lw_true_scale(const lw_view *view, float stored) {
    return view->quant.inverse ? 1 / stored : stored;
}

static inline lw_status lw_check_8_bit(const lw_view *view, const lw_report *report) {
    if (view->dtype == LW_INT8 || view->dtype == LW_UINT8)
        return LW_OK;
    return LW_REFUSE(report, "%s.dtype is %s, but must be int8 or uint8", view->name, view->type->name);
}

#endif
