/* Random layouts, and the bytes that they give, worked out from the ABI without the library's help. */
#ifndef LW_TESTS_LAYOUT_H
#define LW_TESTS_LAYOUT_H

#include "tests/support/operand.h"
#include "tests/support/random.h"

typedef enum layout_kind {
    LAYOUT_DENSE,
    LAYOUT_SLICED,    /* Row-major with gaps between rows, as in a slice of a larger tensor. */
    LAYOUT_PERMUTED,  /* Dense, with the axes stored in any order. */
    LAYOUT_SCATTERED, /* Any order, with odd and negative strides. */
    LAYOUT_PADDED,    /* A larger physical view. */
    LAYOUT_TILED,
    LAYOUT_KINDS
} layout_kind;

const char *layout_name(layout_kind kind);

/* Gives a tensor that has its dtype and sizes a layout of this kind, and leaves its storage alone. An axis
 * whose bit is set in `repeated_axes` gets a stride of 0, unless there are tiles. */
void layout_choose(lw_tensor *tensor, layout_kind kind, unsigned repeated_axes, rng *random);

/* A descriptor without address or quantization, whose axis i is the operand's axis order[i]. Its storage is
 * no larger than needed, and the fields that the ABI says to ignore hold noise. */
lw_tensor layout_describe(const operand *tensor, const size_t *order, layout_kind kind, rng *random);

/* Writes the values into storage.nbytes bytes, and `padding` into the padding. Gaps stay as they are. */
void layout_store(const operand *tensor, const size_t *order, const lw_tensor *descriptor, uint8_t padding,
                  uint8_t *storage);

#endif
