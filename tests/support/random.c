#include "tests/support/random.h"

#include <stdlib.h>
#include <string.h>

/* SplitMix64. */
uint64_t rng_next(rng *random) {
    uint64_t bits = random->state += 0x9e3779b97f4a7c15;
    bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
    return bits ^ bits >> 31;
}

int64_t rng_between(rng *random, int64_t least, int64_t most) {
    const uint64_t choices = (uint64_t)most - (uint64_t)least + 1, bits = rng_next(random);
    return (int64_t)((uint64_t)least + (choices ? bits % choices : bits));
}

bool rng_chance(rng *random, int percent) {
    return rng_between(random, 0, 99) < percent;
}

void rng_fill(rng *random, void *bytes, size_t count) {
    for (size_t done = 0; done < count; done += 8) {
        const uint64_t bits = rng_next(random);
        memcpy((uint8_t *)bytes + done, &bits, count - done < 8 ? count - done : 8);
    }
}

void rng_permutation(rng *random, size_t *order, size_t count) {
    for (size_t i = 0; i < count; i++) {
        const size_t other = (size_t)rng_between(random, 0, (int64_t)i);
        order[i] = other < i ? order[other] : i;
        order[other] = i;
    }
}

uint64_t test_first_seed(void) {
    const char *text = getenv("LANEWISE_TEST_SEED");
    return text && *text ? strtoull(text, NULL, 0) : 1;
}

uint64_t test_case_count(uint64_t usual) {
    const char *text = getenv("LANEWISE_TEST_CASES");
    if (!text || !*text)
        return usual;
    char *unit;
    const uint64_t number = strtoull(text, &unit, 10);
    const uint64_t count = *unit == '%' ? (usual * number + 99) / 100 : number;
    return count ? count : 1;
}
