/* Every operation behind a write-back cache, whose hooks really invalidate and clean it. The stored samples
 * serve as commands, since each operation must have one. */
#include "sample.h"

#include "tests/support/expect.h"
#include "tests/support/tiers.h"

#include <glob.h>
#include <string.h>

enum { LINE = 32, STALE = 0xc3 };

typedef struct cache {
    lw_region memory;
    uint8_t *lines;
    uint8_t *before; /* The lines, as the last hook left them. */
    uint8_t *dirty;  /* For each byte: it was acquired for writing. */
    unsigned releases;
} cache;

static guard_pool pool;
static cache caches[3];
static size_t cache_count;

static void *invalidate(void *user, uint64_t address, uint64_t bytes, int writing) {
    cache *own = user;
    for (const cache *each = caches; each < caches + cache_count; each++) {
        cr_assert_eq(each->releases, 0, "a range is acquired after the release");
        cr_expect(memcmp(each->lines, each->before, (size_t)each->memory.bytes) == 0,
                  "a range is acquired after a write");
    }
    const size_t start = (size_t)(address - own->memory.address), end = start + (size_t)bytes;
    for (size_t i = start / LINE * LINE; i / LINE * LINE < end && i < own->memory.bytes; i++)
        own->lines[i] = own->before[i] = ((const uint8_t *)own->memory.local)[i];
    if (writing)
        memset(own->dirty + start, 1, (size_t)bytes);
    return own->lines + start;
}

static void clean(void *user) {
    cache *own = user;
    for (size_t i = 0; i < own->memory.bytes; i++)
        if (own->dirty[i])
            ((uint8_t *)own->memory.local)[i] = own->lines[i];
    memset(own->lines, STALE, (size_t)own->memory.bytes);
    own->releases++;
}

static uint8_t *filled(size_t bytes, int value) {
    return memset(guard_alloc(&pool, bytes, GUARD_END), value, bytes);
}

/* The same sample, with each region behind a cache that holds only stale bytes. */
static sample behind_caches(sample command) {
    cache_count = command.regions[2].local ? 3 : 2;
    for (size_t i = 0; i < cache_count; i++) {
        lw_region *region = &command.regions[i];
        const size_t bytes = (size_t)region->bytes;
        caches[i] = (cache){*region, filled(bytes, STALE), filled(bytes, STALE), filled(bytes, 0), 0};
        region->local = NULL;
        region->acquire = invalidate;
        region->release = clean;
        region->user = &caches[i];
    }
    return command;
}

static lw_context through(lw_context context, const sample *cached) {
    context.regions = cached->regions;
    context.region_count = cache_count;
    return context;
}

static void expect_same_run(const sample *command, lw_context context, const char *path) {
    const size_t bytes = command->header.output_bytes;
    const lw_context direct = with_regions(context, command);
    memset(command->outputs, GUARD_FILL, bytes);
    const lw_status status = lw_execute(&direct, command->block, command->header.block_bytes, NULL);
    cr_assert(status == LW_OK, "%s", path);
    const uint8_t *wanted = guard_copy(&pool, command->outputs, bytes, GUARD_END);

    memset(command->outputs, GUARD_FILL, bytes);
    const sample cached = behind_caches(*command);
    context = through(context, &cached);
    cr_expect_eq(lw_execute(&context, command->block, command->header.block_bytes, NULL), status, "%s", path);
    cr_expect(memcmp(command->outputs, wanted, bytes) == 0, "%s gives other results on %s", path,
              context.isa);
    for (size_t i = 0; i < cache_count; i++)
        cr_expect_eq(caches[i].releases, 1, "%s", path);
}

static void expect_same_packing(sample *layer, lw_context context, const char *path) {
    size_t bytes;
    const uint8_t *wanted = pack_sample(&pool, layer, context, &bytes);
    uint8_t *packed = filled(bytes, 0);
    const sample cached = behind_caches(*layer);
    context = through(context, &cached);
    cr_assert_eq(lw_pack_weights(&context, layer->block, layer->header.block_bytes, packed, bytes, NULL),
                 LW_OK);
    cr_expect(memcmp(packed, wanted, bytes) == 0, "%s is packed differently on %s", path, context.isa);
    use_packed(layer, packed, bytes);
}

Test(hooks, may_invalidate_the_cache_in_every_operation) {
    glob_t found;
    cr_assert_eq(glob(sample_path("commands/*.bin"), 0, NULL, &found), 0);
    for (size_t i = 0; i < found.gl_pathc; i++) {
        FOR_EACH_TIER (context) {
            const char *path = found.gl_pathv[i];
            sample command = read_sample(&pool, path);
            expect_same_run(&command, context, path);
            lw_header header;
            memcpy(&header, command.block, sizeof header);
            if (header.op_type == LW_OP_GEMM || header.op_type == LW_OP_CONV ||
                header.op_type == LW_OP_TRANSPOSED_CONV || header.op_type == LW_OP_BLOCK_GEMM ||
                header.op_type == LW_OP_BLOCK_LOOKUP) {
                expect_same_packing(&command, context, path);
                expect_same_run(&command, context, path);
            }
            guard_release(&pool);
        }
    }
    globfree(&found);
}
