/* Which tiers this build, CPU and OS allow. */
#ifndef LW_DISPATCH_CPU_CPU_H
#define LW_DISPATCH_CPU_CPU_H

#include "abi/base/report.h"
#include "kernels/common.h"

/* The tiers that a call may use, under LANEWISE_ISA and `ceiling` (a name, or NULL). */
lw_status lw_allowed_tiers(const char *ceiling, lw_tiers *tiers, const lw_report *report);

const char *lw_tier_name(lw_tier tier);

/* A tier's bit if it is built, and otherwise 0. */
#define LW_BUILT(TIER) (0U LW_IF_BUILT(TIER)(| LW_FEATURES(TIER)))

/* Each architecture has a file that defines these. The CPU may have tiers that are not built. `features` gets
 * a list of names, if it has room. */
extern const lw_tiers lw_architecture_tiers;
lw_tiers lw_detect_tiers(char *features, size_t capacity);

/* Sets `kernel` to the first row of a table, best first, whose tier is allowed. The last row is scalar. */
#define LW_PICK(kernel, table, tiers)                                                                        \
    for (size_t row_ = 0;                                                                                    \
         (kernel) = (table)[row_], row_ + 1 < LW_COUNT_OF(table) && !lw_has_tier((tiers), (kernel)->tier);   \
         row_++) {                                                                                           \
    }

#endif
