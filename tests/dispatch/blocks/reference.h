/* The arithmetic of docs/reference/blocks.md in plain loops. It reads the source formats one value at a time,
 * and shares no code with the library. */
#ifndef LW_TESTS_BLOCKS_REFERENCE_H
#define LW_TESTS_BLOCKS_REFERENCE_H

#include "tests/support/operand.h"

typedef struct block_format {
    uint32_t number;
    int bits;
    int length, bytes; /* Of a block; 0 for MatMulNBits. */
    int d_at, e_at;    /* Where a GGUF block has its FP16 numbers; -1 for none. */
} block_format;

enum { GGUF_FORMATS = 9, BLOCK_FORMATS = 12 };
extern const block_format block_formats[BLOCK_FORMATS];

/* N rows of K weights, as a command takes them. */
typedef struct table {
    const block_format *format;
    int64_t n, k, blocks;
    int length;
    operand weights, scales, zero_points;
} table;

/* FP32, FP16 or BF16. */
float float_at(const operand *tensor, size_t index);

/* Gives f32(acc + 0) for each of the rows and each of the table's columns. */
void reference_product(const table *from, const float *rows, size_t count, float *sums);
void reference_row(const table *from, int64_t row, float *values);

#endif
