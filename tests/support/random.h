/* Seeded random numbers, the same on every platform. */
#ifndef LW_TESTS_RANDOM_H
#define LW_TESTS_RANDOM_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Any state is a good seed, neighbouring ones too. */
typedef struct rng {
    uint64_t state;
} rng;

uint64_t rng_next(rng *random);
int64_t rng_between(rng *random, int64_t least, int64_t most); /* Both included. */
bool rng_chance(rng *random, int percent);
void rng_fill(rng *random, void *bytes, size_t count);
void rng_permutation(rng *random, size_t *order, size_t count);

/* One of the listed integers. */
#define RNG_PICK(random, ...)                                                                                \
    ((const int64_t[]){__VA_ARGS__})[rng_next(random) % (sizeof((int64_t[]){__VA_ARGS__}) / sizeof(int64_t))]

/* A property test runs the cases `first` to `first + count - 1`, and seeds each with its number.
 * LANEWISE_TEST_SEED sets the first. LANEWISE_TEST_CASES sets the count, or with a % scales the usual one. */
uint64_t test_first_seed(void);
uint64_t test_case_count(uint64_t usual);

#define FOR_EACH_SEED(seed, usual)                                                                           \
    for (uint64_t seed = test_first_seed(), left_ = test_case_count(usual); left_; left_--, (seed)++)

#endif
