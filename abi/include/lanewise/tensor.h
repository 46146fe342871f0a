/* The tensor descriptor, ABI version 1.
 *
 * Everything is little-endian, without hidden padding, and the same on 32-bit and 64-bit targets. Zero is
 * every field's default. A reserved field or unknown flag that is not zero is refused. What is not in use is
 * ignored: an absent tensor, entries past a rank, the rest of the union, fields of another scheme.
 * A descriptor owns nothing, and the library keeps no address after a call returns. */
#ifndef LANEWISE_TENSOR_H
#define LANEWISE_TENSOR_H

#include "base.h"

#define LW_MAX_RANK 8

/* A wildcard in a list of sizes, where a function says that it takes one. */
#define LW_ANY_SIZE (-1)

/* lw_tensor.dtype */
enum {
    LW_ABSENT = 0, /* An optional tensor that is left out. */
    LW_INT8 = 1,
    LW_INT16 = 2,
    LW_INT32 = 3,
    LW_BF16 = 4,
    LW_FP16 = 5,
    LW_FP32 = 6,
    LW_UINT8 = 7,
    LW_UINT16 = 8,
    LW_UINT32 = 9,
    LW_FP64 = 128,
    LW_INT64 = 129
};

/* lw_tensor.logical_kind (always strided) and physical_kind */
enum {
    LW_STRIDED = 0,
    LW_TILED = 1,
    LW_OPAQUE = 2 /* Weights that lw_pack_weights wrote. */
};

/* lw_tensor.flags */
enum { LW_INVERSE_SCALE = 0x10000 /* The scale fields hold 1 / scale. */ };

/* lw_storage.addr_space. Address 0 is never memory, in either. */
enum { LW_SPACE_BUS = 0, LW_SPACE_PHYS = 1 };

/* axis_semantics. Tags are advisory, except where a command says otherwise. */
enum { LW_AXIS_UNKNOWN = 0, LW_AXIS_N = 1, LW_AXIS_C = 2, LW_AXIS_D = 3, LW_AXIS_H = 4, LW_AXIS_W = 5 };

/* lw_tiled_view.flags */
enum {
    LW_FULL_TILES = 0x10000, /* Edge tiles are padded to tile_sizes, not cut short. */
    LW_BYTE_PLANES = 0x20000 /* Each innermost run holds byte 0 of all its elements, then byte 1, ... */
};

/* lw_quant.scheme */
enum {
    LW_QUANT_NONE = 0,
    LW_QUANT_PER_TENSOR = 1, /* scale and zero_point; with param_count 1, read from the two addresses. */
    LW_QUANT_PER_AXIS = 2,   /* One pair for each index of quant_axis. */
    LW_QUANT_PER_ROW = 128   /* One pair for each index of all axes but the last, in row-major order. */
};

/* Every byte that a tensor addresses, padding included, lies in [addr, addr + nbytes). */
typedef struct lw_storage {
    uint64_t addr; /* A pointer, or a bus address if the context lists regions. May be 0 when empty. */
    uint64_t nbytes;
    uint32_t addr_space;
    uint32_t alignment_bytes;     /* 0, or a power of two that divides addr. The library needs none. */
    int64_t storage_offset_bytes; /* From addr to element (0, ..., 0). */
    uint64_t reserved0;
} lw_storage;

typedef struct lw_strided_view {
    uint32_t rank; /* 0 to LW_MAX_RANK */
    uint8_t axis_semantics[LW_MAX_RANK];
    uint8_t reserved0[4];
    int64_t sizes[LW_MAX_RANK];         /* A size of 0 makes the tensor empty. */
    int64_t strides_bytes[LW_MAX_RANK]; /* May be negative or zero; ignored on an axis of size 1. */
} lw_strided_view;

/* A grid of tiles, each row-major in logical axis order. The logical strides are ignored. */
typedef struct lw_tiled_view {
    uint32_t rank; /* The logical rank. */
    uint8_t axis_semantics[LW_MAX_RANK];
    uint8_t tile_axis_order[LW_MAX_RANK]; /* Axis indices, slowest first; all zeros is logical order. */
    /* b above 1 rounds the tile's extent up to a multiple of b and splits the coordinate x within the
     * tile: x / b stays in place, and x % b becomes a further, innermost dimension. */
    uint8_t inner_block[LW_MAX_RANK];
    uint8_t reserved0[4];
    int64_t tile_sizes[LW_MAX_RANK]; /* 0 stands for the whole axis. */
    uint32_t tile_align_bytes;       /* Every tile's length is rounded up to a multiple of this. */
    uint32_t flags;
} lw_tiled_view;

typedef union lw_physical_view {
    /* With rank 0 the logical strides address memory. Otherwise these do: the rank is the logical one,
     * the sizes are at least as large, and the surplus is padding. */
    lw_strided_view strided;
    lw_tiled_view tiled;
} lw_physical_view;

/* real = scale * (q - zero_point). Only integer tensors are quantized. A scale is finite and positive,
 * or 0 in a layer's weights, and a zero point fits the dtype. */
typedef struct lw_quant {
    uint32_t scheme;
    uint32_t quant_axis;
    float scale;
    int32_t zero_point;
    uint64_t scale_addr;      /* param_count floats */
    uint64_t zero_point_addr; /* param_count int32_t, or 0 for all zero */
    uint32_t param_count;
    uint32_t reserved0;
} lw_quant;

/* Padding is written as zero bytes and ignored when read; gaps between strides are never touched.
 *
 * An output's axes must nest: sorted by the stride's magnitude, each steps over all that lies below it.
 * An output must not overlap another output or anything that the command reads, except that an
 * elementwise operation may run in place, with identical addressing. */
typedef struct lw_tensor {
    uint32_t dtype;
    uint32_t logical_kind;
    uint32_t physical_kind;
    uint32_t flags;
    lw_storage storage;
    lw_strided_view logical;
    lw_physical_view physical;
    lw_quant quant;
} lw_tensor;

#endif
