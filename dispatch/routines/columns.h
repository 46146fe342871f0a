/* The constants that a layer has for each of its columns. */
#ifndef LW_DISPATCH_ROUTINES_COLUMNS_H
#define LW_DISPATCH_ROUTINES_COLUMNS_H

#include "dispatch/routines/operand.h"

/* With so many terms, sums of int8 stay within int32. */
enum { LW_ROUTINE_TERMS = 1 << 15 };

/* Opens a constant bias of int32 or int64, or one that is absent. */
bool lw_open_bias(const lw_lowering *lowering, size_t offset, lw_plain *bias);

int64_t lw_bias_at(const lw_plain *bias, ptrdiff_t column);

/* Sets `large_biases` to 1 if an input of int16 has any. False if a bias is too large for the routines. */
bool lw_survey_biases(const lw_plain *bias, int32_t columns, lw_dense_args *args);

/* The words of so many columns' offsets, with what a routine may read after them. */
size_t lw_padded_columns(const lw_dense_args *args, int32_t columns);

/* Adds `words` offsets of 0 to the constants, with room for large biases, whose distance it sets. */
int32_t *lw_add_offsets(lw_lowering *lowering, size_t words);

/* Of some columns, whose weights lie K apart. */
typedef struct lw_columns {
    const lw_plain *bias;
    const int8_t *weights; /* NULL if the routine takes the input's zero point off itself. */
    int32_t first, count, k, input_zero;
} lw_columns;

void lw_write_offsets(const lw_lowering *lowering, const lw_columns *columns, int32_t *offsets);

/* Sets `raises` from a layer's multipliers. */
void lw_survey_multipliers(const lw_plain *multipliers, lw_dense_args *args);

/* Adds them to the constants, in the form that the chosen routine takes. */
void lw_add_scales(lw_lowering *lowering, const lw_plain *multipliers, int32_t columns);

#endif
