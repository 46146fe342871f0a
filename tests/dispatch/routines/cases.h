/* Random commands of the kinds that routines take. Each goes through lw_execute, which the firmware stage
 * repeats on the cores, and through the scalar routine, which must give the same bytes. */
#ifndef LW_TESTS_ROUTINES_CASES_H
#define LW_TESTS_ROUTINES_CASES_H

#include "dispatch/routines/lower.h"
#include "tests/support/expect.h"
#include "tests/support/random.h"

#define SIZES(...) (sizeof((int64_t[]){__VA_ARGS__}) / sizeof(int64_t)), ((int64_t[]){__VA_ARGS__})

/* Random bytes in an allocation of their own, which lasts until the next call of lower_and_compare. With a
 * `gap`, the last axis is a part of one that is so much longer. */
lw_tensor random_tensor(rng *random, uint32_t dtype, int64_t gap, uint32_t rank, const int64_t *sizes);

/* The same, with a random scale and zero point. */
lw_tensor random_activations(rng *random, uint32_t dtype, int64_t gap, uint32_t rank, const int64_t *sizes);

void *bytes_of(const lw_tensor *tensor);
lw_requant_params random_params(rng *random);

/* Gives the kind of the routine that took the command, or NO_ROUTINE. */
enum { NO_ROUTINE = 31 };
_Static_assert((int)LW_ROUTINE_KIND_COUNT <= NO_ROUTINE, "a set of kinds is a word");
unsigned lower_and_compare(const void *command, size_t bytes, const lw_tensor *output, uint64_t seed);

/* The same for a command that writes several tensors. The list ends with NULL. */
unsigned lower_and_compare_all(const void *command, size_t bytes, const lw_tensor *const *outputs,
                               uint64_t seed);

#define KIND(name) (1U << LW_ROUTINE_##name)
#define EXPECT_ONLY(kinds, allowed)                                                                          \
    cr_expect((kinds) && !((kinds) & ~(allowed)), "the kinds are 0x%x", (kinds))

#endif
