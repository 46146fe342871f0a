/* The stored samples. A file of commands/ is a sample_header, a command block, the memory that it reads and
 * the memory as it must leave it. weights/NAME.TIER.bin is the weights of commands/NAME.bin, packed on that
 * tier. */
#ifndef LW_TESTS_FORMATS_SAMPLE_H
#define LW_TESTS_FORMATS_SAMPLE_H

#include "tests/support/guard.h"

#include <lanewise/lanewise.h>

/* Bus addresses. The outputs start as GUARD_FILL. */
enum { INPUTS_ADDRESS = 0x10000000, OUTPUTS_ADDRESS = 0x20000000, PACKED_ADDRESS = 0x30000000 };

typedef struct sample_header {
    uint32_t block_bytes, input_bytes, output_bytes;
    uint32_t is_approximate; /* Then the outputs are FP32, and only their error bound is promised. */
} sample_header;

typedef struct sample {
    sample_header header;
    uint8_t *block, *outputs;
    const uint8_t *expected;
    lw_region regions[3]; /* At the three addresses. */
} sample;

/* A path within tests/abi/formats, in a buffer that the next call reuses. */
const char *sample_path(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* These abort if they fail. */
uint8_t *read_file(guard_pool *pool, const char *path, size_t *bytes);
sample read_sample(guard_pool *pool, const char *path);
uint8_t *pack_sample(guard_pool *pool, const sample *layer, lw_context context, size_t *bytes);

lw_context with_regions(lw_context context, const sample *command);
void use_packed(sample *layer, const uint8_t *packed, size_t bytes);

#endif
