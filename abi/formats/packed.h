/* The stored forms of packed weights. Each matrix is K x N, cut into sections of `section_columns` (a
 * convolution's groups), and each section into panels.
 *
 * Version 1, for 8-bit weights, has a header, column sums, panels, then appendices. A panel is
 * [K / k_group][panel_columns][k_group], padded with zeros. Values are signed: uint8 weights are stored less
 * 128. The sums are int32, one for each column of every panel.
 *
 * Version 2, for floats, has no sums and no padding. A panel is [K][16], and the last one of a section is
 * only as wide as its columns.
 *
 * Version 3, for block-quantized weights, has no sums either. A panel is one record for each block, as
 * kernels/blocks.h lays them out. */
#ifndef LW_ABI_FORMATS_PACKED_H
#define LW_ABI_FORMATS_PACKED_H

#include "abi/base/report.h"

#include <stdbool.h>

/* LANEWISE_OPERATIONS may leave them out. */
#ifndef LW_HAS_FLOAT_LAYERS
#define LW_HAS_FLOAT_LAYERS 1
#endif

enum { LW_PACKED_BYTES_VERSION = 1, LW_PACKED_FLOATS_VERSION = 2, LW_PACKED_BLOCKS_VERSION = 3 };
enum { LW_PACKED_ALIGN = 64, LW_PACKED_FLOAT_COLUMNS = 16 };

typedef struct lw_packed_header {
    char magic[4];
    uint16_t version;
    uint8_t dtype;
    uint8_t shared_axes; /* Bit i: the weights were broadcast along batch axis i, and are stored once. */
    uint32_t matrices, k, n, section_columns;
    uint16_t panel_columns;
    uint8_t k_group, element_bytes;
    uint32_t reserved0;
    uint64_t bytes;
    union {
        uint64_t reserved1[3];
        struct { /* Version 3, in the first of those. */
            uint16_t block_format, block_length, record_bytes;
            uint8_t float_bytes, offset;
            uint64_t reserved2[2]; /* So that an initializer of the fields above zeroes the whole union. */
        };
    };
} lw_packed_header;

static inline bool lw_holds_blocks(const lw_packed_header *header) {
    return LW_HAS_FLOAT_LAYERS && header->version == LW_PACKED_BLOCKS_VERSION;
}

/* An appendix starts with this. A reader skips tags that it does not know; tag 0 is unused space. */
typedef struct lw_appendix_header {
    uint32_t tag;
    uint32_t reserved0;
    uint64_t bytes; /* That follow this header. */
    uint64_t reserved1[6];
} lw_appendix_header;

_Static_assert(sizeof(lw_packed_header) == 64 && sizeof(lw_appendix_header) == 64, "stored sizes");

/* What follows from a header. The offsets stick at LW_TOO_BIG. */
typedef struct lw_packed_layout {
    lw_packed_header header;
    int64_t sections, section_panels; /* In a matrix, and in a section. */
    int64_t panel_bytes;              /* Of a whole one. */
    int64_t panels_offset, appendix_offset;
} lw_packed_layout;

/* Completes a layout from the shape and panel fields of its header. */
void lw_lay_out_packed(lw_packed_layout *layout);

/* Reads a header, and checks that the sums and panels lie within `bytes`. */
lw_status lw_open_packed(lw_packed_layout *layout, const uint8_t *packed, uint64_t bytes,
                         const lw_report *report);

/* The contents of the appendix with this tag, or NULL. `bytes` gets their size. */
const uint8_t *lw_find_appendix(const lw_packed_layout *layout, const uint8_t *packed, uint32_t tag,
                                uint64_t *bytes);

#endif
