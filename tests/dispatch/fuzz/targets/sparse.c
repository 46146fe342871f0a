/* Sparse metadata. The input chooses a valid tree, whose dense form is known, and may then damage it. */
#include "tests/dispatch/fuzz/fuzz.h"

enum { MOST = 2048, LEVELS = 2 * LW_MAX_RANK };

typedef struct tree {
    lw_sparse_level levels[LEVELS];
    int32_t order[LEVELS], block_map[LW_MAX_RANK];
    int64_t sizes[LW_MAX_RANK], elements;
    int32_t extents[LEVELS], steps[LEVELS]; /* By axis, the block axes last. */
    int32_t places[MOST], leaves;           /* The dense index that each position has reached. */
    uint32_t rank, blocks;
    bool damaged;
} tree;

static void take_order(source *input, int32_t *order, uint32_t count) {
    for (uint32_t i = 0; i < count; i++) {
        const uint32_t other = i - take_below(input, i + 1);
        order[i] = order[other];
        order[other] = (int32_t)i;
    }
}

static void take_shape(tree *made, source *input) {
    made->rank = take_below(input, LW_MAX_RANK + 1);
    made->blocks = take_below(input, made->rank + 1);
    take_order(input, made->block_map, made->rank);
    take_order(input, made->order, made->rank + made->blocks);
    for (uint32_t axis = 0, room = MOST; axis < made->rank + made->blocks; axis++) {
        const uint32_t extent = (uint32_t)TAKE_ONE(input, 1, 2, 3, 1, 2, 4, 7, 300);
        made->extents[axis] = extent > room ? 1 : (int32_t)extent;
        room /= (uint32_t)made->extents[axis];
    }
    if (made->rank && take_rarely(input, 16))
        made->extents[0] = 0;
    made->elements = 1;
    for (uint32_t axis = made->rank; axis-- > 0; made->elements *= made->sizes[axis]) {
        made->sizes[axis] = made->extents[axis];
        made->steps[axis] = (int32_t)made->elements;
        for (uint32_t block = 0; block < made->blocks; block++) {
            if (made->block_map[block] == (int32_t)axis) {
                made->steps[made->rank + block] = made->steps[axis];
                made->steps[axis] *= made->extents[made->rank + block];
                made->sizes[axis] *= made->extents[made->rank + block];
            }
        }
    }
}

static void *damaged_copy(tree *made, source *input, const void *data, size_t bytes) {
    void *copy = copy_of(data, bytes);
    made->damaged |= take_rarely(input, 8) && damage(input, copy, bytes);
    return copy;
}

static lw_index_array index_array(tree *made, source *input, const int32_t *entries, size_t count) {
    static uint8_t narrow[4 * (MOST + 1)];
    const uint32_t dtype = (uint32_t)TAKE_ONE(input, LW_INT32, LW_UINT16, LW_UINT8);
    const size_t width = lw_dtype_bytes(dtype);
    count -= count && take_rarely(input, 64) && (made->damaged = true);
    for (size_t i = 0; i < count; i++) {
        made->damaged |= width == 1 && entries[i] > 255;
        memcpy(narrow + i * width, &entries[i], width);
    }
    return (lw_index_array){damaged_copy(made, input, narrow, count * width), count, dtype, 0};
}

static void add_level(tree *made, source *input, lw_sparse_level *level, int32_t axis) {
    static int32_t segments[MOST + 1], indices[MOST], next[MOST];
    *level = (lw_sparse_level){.format = take_below(input, 2), .size = made->extents[axis]};
    const uint64_t gaps = level->format == LW_LEVEL_CSR ? take_integer(input, 4) : 0;
    int32_t count = 0;
    for (int32_t p = 0; p < made->leaves; segments[++p] = count) {
        for (int32_t i = 0; i < level->size; i++) {
            indices[count] = i;
            next[count] = made->places[p] + i * made->steps[axis];
            count += !(gaps >> (p * level->size + i) % 31 & 1);
        }
    }
    if (level->format == LW_LEVEL_CSR) {
        level->segments = index_array(made, input, segments, (size_t)made->leaves + 1);
        level->indices = index_array(made, input, indices, (size_t)count);
    }
    made->leaves = count;
    memcpy(made->places, next, (size_t)count * sizeof *next);
    made->damaged |= take_rarely(input, 16) && damage(input, level, offsetof(lw_sparse_level, segments));
}

void fuzz_one(source *input) {
    tree made = {.leaves = 1};
    take_shape(&made, input);
    const uint32_t levels = made.rank + made.blocks;
    for (uint32_t i = 0; i < levels; i++)
        add_level(&made, input, &made.levels[i], made.order[i]);
    lw_sparsity sparsity = {copy_of(made.levels, levels * sizeof *made.levels), .level_count = levels,
                            .block_count = made.blocks};
    sparsity.traversal_order = damaged_copy(&made, input, made.order, levels * sizeof *made.order);
    sparsity.block_map = damaged_copy(&made, input, made.block_map, made.blocks * sizeof *made.block_map);

    const uint32_t dtype = (uint32_t)TAKE_ONE(input, LW_INT8, LW_FP16, LW_FP32, LW_INT64);
    const size_t width = lw_dtype_bytes(dtype), bytes = (size_t)made.elements * width;
    const size_t value_bytes = (size_t)made.leaves * width;
    uint8_t *values = fresh(value_bytes, 0), *found = fresh(bytes, 0xa5), *wanted = fresh(bytes, 0);
    fill_randomly(values, value_bytes, 1);
    for (size_t i = 0; i < (size_t)made.leaves; i++)
        memcpy(wanted + (size_t)made.places[i] * width, values + i * width, width);
    lw_tensor output = lw_dense(dtype, found, made.rank, made.sizes);
    made.damaged |= take_rarely(input, 4) && damage(input, &output.logical, 2 * sizeof output.logical);
    made.damaged |= take_rarely(input, 16) && damage(input, &output.storage.storage_offset_bytes, 8);
    const bool expanded =
        SUCCEEDS(lw_expand_sparse(&sparsity, values, value_bytes, &output, &error), found, bytes);
    REQUIRE(made.damaged || (expanded && memcmp(found, wanted, bytes) == 0));
}

void make_seeds(void) {
    add_random_seeds(64, 160);
}
