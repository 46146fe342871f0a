#include "tests/abi/descriptors/common.h"
#include "tests/support/guard.h"

enum { MOST = 1024, LEVELS = 6 };

/* A random sparse tensor, built breadth first, with the dense one that it stands for. */
typedef struct sample {
    lw_sparsity sparsity;
    lw_sparse_level levels[LEVELS];
    int32_t order[LEVELS], block_map[LEVELS];
    int64_t sizes[LEVELS], leaves;
    uint32_t rank;
    int16_t values[MOST], dense[MOST];
} sample;

static lw_index_array index_array(guard_pool *pool, rng *random, const int32_t *entries, size_t count) {
    uint32_t dtype = (uint32_t)RNG_PICK(random, LW_INT32, LW_UINT16, LW_UINT8);
    for (size_t i = 0; i < count; i++)
        dtype = entries[i] > 255 && dtype == LW_UINT8 ? LW_UINT16 : dtype;
    const size_t width = lw_dtype_bytes(dtype);
    uint8_t *data = guard_alloc(pool, count * width, GUARD_END);
    for (size_t i = 0; i < count; i++)
        memcpy(data + i * width, &entries[i], width);
    return (lw_index_array){data, count, dtype, 0};
}

/* `places` holds the dense index that each position has reached so far. */
static void add_level(sample *made, guard_pool *pool, rng *random, lw_sparse_level *level, int64_t step,
                      int64_t *places) {
    int32_t segments[MOST + 1] = {0}, indices[MOST];
    int64_t next[MOST];
    int32_t count = 0;
    level->format = rng_chance(random, 50);
    for (int64_t p = 0; p < made->leaves; p++) {
        for (int32_t i = 0; i < level->size; i++) {
            if (level->format == LW_LEVEL_DENSE || rng_chance(random, 70)) {
                indices[count] = i;
                next[count++] = places[p] + i * step;
            }
        }
        segments[p + 1] = count;
    }
    if (level->format == LW_LEVEL_CSR) {
        level->segments = index_array(pool, random, segments, (size_t)made->leaves + 1);
        level->indices = index_array(pool, random, indices, (size_t)count);
    }
    made->leaves = count;
    memcpy(places, next, (size_t)count * sizeof *next);
}

static void make_sample(sample *made, guard_pool *pool, rng *random) {
    *made = (sample){.rank = (uint32_t)rng_between(random, 0, 3), .leaves = 1};
    const uint32_t rank = made->rank, blocks = (uint32_t)rng_between(random, 0, rank);
    size_t split[LEVELS], order[LEVELS];
    int64_t extent[LEVELS] = {0}, step[LEVELS] = {0}, places[MOST] = {0}, pitch = 1;
    rng_permutation(random, split, rank);
    rng_permutation(random, order, rank + blocks);
    for (uint32_t axis = rank; axis-- > 0; pitch *= made->sizes[axis]) {
        made->sizes[axis] = extent[axis] = rng_between(random, 1, 3);
        step[axis] = pitch;
        for (uint32_t j = 0; j < blocks; j++) {
            if (split[j] != axis)
                continue;
            made->block_map[j] = (int32_t)axis;
            extent[rank + j] = rng_between(random, 1, 3);
            step[rank + j] = pitch;
            step[axis] *= extent[rank + j];
            made->sizes[axis] *= extent[rank + j];
        }
    }
    for (uint32_t i = 0; i < rank + blocks; i++) {
        made->order[i] = (int32_t)order[i];
        made->levels[i].size = (int32_t)extent[order[i]];
        add_level(made, pool, random, &made->levels[i], step[order[i]], places);
    }
    for (int64_t leaf = 0; leaf < made->leaves; leaf++)
        made->dense[places[leaf]] = made->values[leaf] = (int16_t)(leaf + 1);
    made->sparsity = (lw_sparsity){made->levels, made->order, made->block_map, rank + blocks, blocks, {0}};
}

Test(sparse, random_trees_expand_and_damaged_ones_stay_in_bounds) {
    static sample made;
    FOR_EACH_SEED (seed, 1000) {
        rng random = {seed};
        guard_pool pool = {0};
        make_sample(&made, &pool, &random);
        const size_t bytes = (size_t)lw_dense(LW_INT16, NULL, made.rank, made.sizes).storage.nbytes,
                     used = 2 * (size_t)made.leaves;
        void *data = guard_alloc(&pool, bytes, GUARD_END),
             *values = guard_copy(&pool, made.values, used, GUARD_END);
        const lw_tensor output = lw_dense(LW_INT16, data, made.rank, made.sizes);
        OK(lw_expand_sparse(&made.sparsity, values, used, &output, &error));
        CHECK(memcmp(data, made.dense, bytes) == 0);

        for (uint32_t i = 0; i < made.sparsity.level_count; i++) {
            const lw_index_array *array =
                rng_chance(&random, 50) ? &made.levels[i].segments : &made.levels[i].indices;
            if (array->count)
                ((uint8_t *)array->data)[rng_next(&random) % (array->count * lw_dtype_bytes(array->dtype))] =
                    (uint8_t)RNG_PICK(&random, 0, 1, 2, 3, 0x80, 0xff);
            memset(data, 0x77, bytes);
            CHECK(lw_expand_sparse(&made.sparsity, values, used, &output, NULL) == LW_OK ||
                  all_bytes_are(data, bytes, 0x77));
        }
        CHECK(guard_intact(&pool));
        guard_release(&pool);
    }
}

Test(sparse, a_worked_example_and_its_faults) {
    const int8_t values[] = {1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12};
    int32_t segments[] = {0, 2, 3}, indices[] = {0, 1, 1}, order[] = {0, 1, 2, 3}, map[] = {0, 1};
    lw_sparse_level levels[] = {{.size = 2},
                                {LW_LEVEL_CSR, 0, {segments, 3, LW_INT32, 0}, {indices, 3, LW_INT32, 0}},
                                {.size = 2},
                                {.size = 2}};
    const lw_sparsity sparsity = {levels, order, map, 4, 2, {0}};
    lw_tensor output = lw_matrix(LW_INT8, &out, 4, 4);
    OK(lw_expand_sparse(&sparsity, values, 12, &output, &error));
    CHECK(memcmp((char *)&out, (int8_t[]){1, 2, 5, 6, 3, 4, 7, 8, 0, 0, 9, 10, 0, 0, 11, 12}, 16) == 0);

    const struct {
        int32_t *place, value;
        const char *text;
    } faults[] = {{&indices[2], 2, "indices[2] is 2"},    {&indices[0], -1, "indices[0] is -1"},
                  {&indices[1], 0, "indices[1] is 0"},    {&segments[0], 1, "segments[0] is 1"},
                  {&segments[1], 4, "segments[1] is 4"},  {&segments[2], 2, "segments[2] is 2"},
                  {&order[3], 2, "traversal_order[3]"},   {&map[1], 0, "block_map[1]"},
                  {&levels[0].size, 3, "levels[0].size"}, {&levels[2].size, 3, "must divide"},
                  {&levels[3].size, 0, "must divide"}};
    for (size_t i = 0; i < sizeof faults / sizeof *faults; i++) {
        const int32_t right = *faults[i].place;
        *faults[i].place = faults[i].value;
        REFUSED(lw_expand_sparse(&sparsity, values, 12, &output, &error), LW_INVALID, faults[i].text);
        *faults[i].place = right;
    }
    REFUSED(lw_expand_sparse(&sparsity, values, 11, &output, &error), LW_INVALID, "lead to 12 values");
    REFUSED(lw_expand_sparse(&sparsity, &out, 12, &output, &error), LW_INVALID, "overlap");
    levels[1].segments.count = 2;
    REFUSED(lw_expand_sparse(&sparsity, values, 12, &output, &error), LW_INVALID, "segments.count is 2");
    output = lw_strided(LW_INT8, &out, 2, SIZES(4, 4), SIZES(5, 1));
    REFUSED(lw_expand_sparse(&sparsity, values, 12, &output, &error), LW_UNSUPPORTED, "gaps");
}
