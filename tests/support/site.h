/* The memory of one command: every buffer has guard pages, and all that it only reads is read-only. */
#ifndef LW_TESTS_SITE_H
#define LW_TESTS_SITE_H

#include "tests/support/guard.h"
#include "tests/support/layout.h"

enum { SITE_MAX_REGIONS = 64 };

typedef struct site {
    rng random;
    guard_pool pool;
    bool uses_regions; /* Then descriptors hold bus addresses, which are no pointers. */
    lw_region regions[SITE_MAX_REGIONS];
    size_t region_count;
} site;

/* Where an output lies, and every byte that its storage should hold afterwards. */
typedef struct placed_output {
    uint8_t *storage;
    const uint8_t *expected;
    size_t bytes;
} placed_output;

/* Dirty, and mostly flush against a guard page; otherwise at any alignment. */
uint8_t *site_alloc(site *memory, size_t bytes);
uint8_t *site_constant(site *memory, const void *data, size_t bytes);

/* The address by which a command finds a buffer. */
uint64_t site_address(site *memory, void *buffer, size_t bytes, bool writable);

/* Lays out an operand, with its quantization. `order` is as for layout_describe, or NULL.
 * For an output the values are those expected, and the storage is left dirty. */
lw_tensor site_place(site *memory, const operand *tensor, const size_t *order, layout_kind kind,
                     placed_output *output);

#endif
