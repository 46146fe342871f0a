/* Facts about element types. */
#ifndef LW_ABI_BASE_DTYPE_H
#define LW_ABI_BASE_DTYPE_H

#include <lanewise/tensor.h>

#include <stdbool.h>

typedef struct lw_dtype_facts {
    int64_t min, max; /* An integer type's range. */
    char name[9];
    uint8_t bytes;
    bool is_float;
} lw_dtype_facts;

/* NULL for LW_ABSENT and for unknown numbers. */
const lw_dtype_facts *lw_find_dtype(uint32_t dtype);

#endif
