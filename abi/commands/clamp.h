/* The `activation`, `min` and `max` that several commands have. */
#ifndef LW_ABI_COMMANDS_CLAMP_H
#define LW_ABI_COMMANDS_CLAMP_H

#include "abi/base/dtype.h"
#include "abi/base/report.h"

typedef struct lw_clamp_bounds {
    float min, max;    /* Infinite without a clamp. */
    int32_t low, high; /* For an integer output, and within its range. */
} lw_clamp_bounds;

/* `prefix` goes before the fields' names in a message: "" or "params.". */
lw_status lw_check_clamp(uint32_t activation, float min, float max, const char *prefix,
                         const lw_dtype_facts *output, lw_clamp_bounds *bounds, const lw_report *report);

#endif
