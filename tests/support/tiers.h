/* The tiers that this build and CPU can run, lowest first, up to LANEWISE_ISA. Tier 0 is scalar. */
#ifndef LW_TESTS_TIERS_H
#define LW_TESTS_TIERS_H

#include <lanewise/lanewise.h>

#include <stdbool.h>

size_t tier_count(void);
const char *tier_name(size_t index); /* NULL past the last. */

/* Loops over the tiers start here: at 0, or at the one that LANEWISE_TEST_LOWEST names. */
size_t first_tested_tier(void);

/* A default context whose ceiling, `isa`, is that tier. */
lw_context tier_context(size_t index);

/* Whether a name from lw_info.kernel ends in the tier. */
bool kernel_is_of_tier(const char *kernel, const char *tier);

/* Declares `context` for each tier in turn. */
#define FOR_EACH_TIER(context)                                                                               \
    for (lw_context context = tier_context(first_tested_tier()); (context).isa;                              \
         (context) = tier_context_after((context).isa))
lw_context tier_context_after(const char *tier);

#endif
