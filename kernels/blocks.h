/* FP32 rows times block-quantized weights. docs/reference/blocks.md has the arithmetic, whose letters are
 * used here: a stored value v stands for d * c * (T[v] - z) + e * m. */
#ifndef LW_KERNELS_BLOCKS_H
#define LW_KERNELS_BLOCKS_H

#include "kernels/common.h"

enum {
    LW_BLOCK_COLUMNS = 16, /* In a panel. */
    LW_STEP_K = 4,         /* A step is the four consecutive k that share a column's dword. */
    LW_UNIT_K = 16,        /* Values are stored in units of four steps. */
    LW_STEP_BYTES = LW_BLOCK_COLUMNS * LW_STEP_K,
    LW_MAX_GROUP = 256,
    LW_BLOCK_ROWS = 4 /* Prepared rows take the room of a multiple of this many. */
};

/* What a column has for each group, besides d. */
typedef enum lw_group_offset {
    LW_NO_OFFSET,
    LW_MINIMUM,         /* e, as wide as d */
    LW_ZERO_POINT,      /* z */
    LW_FLOAT_ZERO_POINT /* A float as wide as d, which gives e = -f32(it * d). */
} lw_group_offset;

/* A panel is one record for each group. A record has these fields, each for all 16 columns:
 *   d       FP16 or FP32.
 *   offset  Floats, or z. With 8 bits a z is a byte; otherwise byte i has columns i and i + 8, low nibble
 * first. c       With sub-blocks: int8 [sub-block][column]. m       With sub-blocks and a minimum: uint8
 * [pair of sub-blocks][column][2]. values  Unit after unit, in lines of [column][4 k]. With 8 bits, a line is
 * a step. With 2, step s is bits 2s and 2s + 1 of one line. Otherwise it is nibble s % 2 of line s / 2, and
 * the high bits follow: for 6 bits a line as for 2, and for 5 bits half a line, with columns 8 to 15 in the
 * high nibbles. */
typedef struct lw_group_layout {
    uint8_t bits;
    uint8_t zero;        /* The z of every column; 0 with either kind of zero point. */
    uint8_t float_bytes; /* Of d. */
    uint8_t offset;      /* lw_group_offset */
    bool has_table;      /* T is lw_block_table. Otherwise it is the identity. */
    uint16_t k, sub_block_k;
    uint16_t at_offset, at_c, at_m, at_values, bytes;
} lw_group_layout;

extern const uint8_t lw_block_table[16];

static inline bool lw_has_sub_blocks(const lw_group_layout *layout) {
    return layout->sub_block_k < layout->k;
}

static inline bool lw_has_minimums(const lw_group_layout *layout) {
    return layout->offset == LW_MINIMUM || layout->offset == LW_FLOAT_ZERO_POINT;
}

/* Sets the offsets and the size from the other fields. */
void lw_lay_out_group(lw_group_layout *layout);

/* One column's group, with a byte for each value. Without sub-blocks, c and m are not used. */
typedef struct lw_group {
    uint8_t values[LW_MAX_GROUP];
    int8_t c[LW_MAX_GROUP / 16];
    uint8_t m[LW_MAX_GROUP / 32];
    uint32_t d, offset; /* The stored bits. */
} lw_group;

void lw_read_group(const lw_group_layout *layout, const uint8_t *record, size_t column, lw_group *group);

void lw_write_record(const lw_group_layout *layout, const lw_group groups[LW_BLOCK_COLUMNS], uint8_t *record);

/* A group's d, e and z as numbers. */
typedef struct lw_group_terms {
    float d, e;
    int32_t z;
} lw_group_terms;

lw_group_terms lw_decode_terms(const lw_group_layout *layout, const lw_group *group);

/* Rows of `k` floats, at any alignment. The last group is completed with zeros. */
typedef struct lw_block_rows {
    const uint8_t *data;
    ptrdiff_t stride;
    size_t count, k;
} lw_block_rows;

/* Prepared rows times panels, over some of their groups. */
typedef struct lw_block_job {
    const lw_group_layout *layout;
    const uint8_t *rows; /* What `quantize` wrote. */
    size_t row_count, row_groups;
    size_t first_group, groups; /* Unless the first is 0, the sums go on from what `sums` holds. */
    const uint8_t *panels;      /* The first panel's record of the first group, at any alignment. */
    size_t panel_stride, columns;
    uint8_t *sums; /* FP32, at any alignment. Only `columns` of each row are touched. */
    ptrdiff_t stride;
    uint8_t *work; /* The kernel's work_bytes, aligned to 64. */
} lw_block_job;

typedef struct lw_block_kernel {
    lw_tier tier;
    const char *name;
    uint16_t tile_columns; /* It is quickest on a multiple of this many. */
    uint16_t macs_per_ns;
    uint32_t work_bytes;
    /* What one prepared row takes for each group. The layout of prepared rows is the kernel's own. */
    size_t (*row_bytes)(const lw_group_layout *layout);
    void (*quantize)(const lw_group_layout *layout, const lw_block_rows *rows, uint8_t *prepared);
    void (*multiply)(const lw_block_job *job);
    /* The floats that a group stands for, at any alignment. */
    void (*dequantize)(const lw_group_layout *layout, const lw_group *group, uint8_t *values);
} lw_block_kernel;

/* Where SVE comes with dotprod, its units are no wider in all than NEON's, whose tiles are larger. */
#define LW_BLOCK_KERNELS(ROW)                                                                                \
    ROW(I8MM, lw_blocks_i8mm)                                                                                \
    ROW(DOTPROD, lw_blocks_dotprod)                                                                          \
    ROW(SVE, lw_blocks_sve)                                                                                  \
    ROW(NEON, lw_blocks_neon)                                                                                \
    ROW(AVX512, lw_blocks_avx512)                                                                            \
    ROW(AVXVNNI, lw_blocks_avxvnni)                                                                          \
    ROW(AVX2, lw_blocks_avx2)                                                                                \
    ROW(HIGHWAY, lw_blocks_highway)                                                                          \
    ROW(SCALAR, lw_blocks_scalar)
LW_DECLARE_KERNELS(lw_block_kernel, LW_BLOCK_KERNELS)

#endif
