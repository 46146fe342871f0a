#include "tests/support/layout.h"

#include "tests/support/elements.h"

#include <stdlib.h>
#include <string.h>

const char *layout_name(layout_kind kind) {
    static const char *const names[] = {"dense", "sliced", "permuted", "scattered", "padded", "tiled"};
    return names[kind];
}

static int64_t dot(const int64_t *index, const int64_t *strides, uint32_t rank) {
    int64_t sum = 0;
    for (uint32_t axis = 0; axis < rank; axis++)
        sum += index[axis] * strides[axis];
    return sum;
}

/* An operand's values, by the descriptor's axes. */
typedef struct source {
    const uint8_t *values;
    int64_t strides[LW_MAX_RANK], bytes;
} source;

static void store_tiled(const lw_tensor *descriptor, const source *from, uint8_t padding, uint8_t *origin) {
    const lw_strided_view *shape = &descriptor->logical;
    const element_map map = map_elements(descriptor);
    const struct place *at = map.places;
    int64_t index[LW_MAX_RANK] = {0};
    memset(origin, padding, (size_t)map.tiled_bytes);
    do {
        uint64_t bits = 0;
        memcpy(&bits, from->values + dot(index, from->strides, shape->rank), (size_t)from->bytes);
        write_element(origin, *at++, (size_t)from->bytes, bits);
    } while (next_index(index, shape->sizes, shape->rank));
    free(map.places);
}

static void store_strided(const int64_t *sizes, const int64_t *strides, uint32_t rank, const source *from,
                          uint8_t *origin) {
    const uint32_t outer = rank ? rank - 1 : 0;
    const int64_t count = rank ? sizes[outer] : 1, step = count > 1 ? strides[outer] : 0;
    int64_t index[LW_MAX_RANK] = {0};
    do {
        const uint8_t *values = from->values + dot(index, from->strides, outer);
        uint8_t *row = origin + dot(index, strides, outer);
        for (int64_t i = 0; i < count; i++)
            for (int64_t byte = 0; byte < from->bytes; byte++)
                row[i * step + byte] = values[i * from->strides[outer] + byte];
    } while (next_index(index, sizes, outer));
}

void layout_store(const operand *tensor, const size_t *order, const lw_tensor *descriptor, uint8_t padding,
                  uint8_t *storage) {
    if (operand_count(tensor) == 0)
        return;
    const lw_tensor dense = lw_dense(tensor->dtype, NULL, tensor->rank, tensor->sizes);
    source from = {.values = tensor->values, .bytes = (int64_t)lw_dtype_bytes(tensor->dtype)};
    for (uint32_t axis = 0; axis < tensor->rank; axis++)
        from.strides[axis] = dense.logical.strides_bytes[order[axis]];
    uint8_t *origin = storage + descriptor->storage.storage_offset_bytes;
    if (descriptor->physical_kind == LW_TILED) {
        store_tiled(descriptor, &from, padding, origin);
        return;
    }
    const lw_strided_view *stored = &descriptor->logical;
    if (descriptor->physical.strided.rank) {
        stored = &descriptor->physical.strided;
        uint8_t element[8];
        memset(element, padding, sizeof element);
        const source filler = {.values = element, .bytes = from.bytes};
        store_strided(stored->sizes, stored->strides_bytes, tensor->rank, &filler, origin);
    }
    store_strided(descriptor->logical.sizes, stored->strides_bytes, tensor->rank, &from, origin);
}

/* Gaps and padding multiply up over the axes, so only a few get any. */
static bool gets_extra(const lw_strided_view *view, rng *random) {
    return rng_chance(random, view->rank > 3 ? 40 : 60);
}

static void pick_strides(lw_strided_view *view, layout_kind kind, int64_t bytes, unsigned repeated,
                         rng *random) {
    size_t order[LW_MAX_RANK] = {0, 1, 2, 3, 4, 5, 6, 7};
    const bool wild = kind == LAYOUT_SCATTERED || (kind == LAYOUT_PADDED && rng_chance(random, 30));
    if (wild || kind == LAYOUT_PERMUTED)
        rng_permutation(random, order, view->rank);
    int64_t span = bytes;
    for (uint32_t place = view->rank; place-- > 0;) {
        const size_t axis = order[place];
        if (wild && gets_extra(view, random))
            span += rng_chance(random, 20) ? span * rng_between(random, 1, 2) : rng_between(random, 1, 5);
        else if (kind == LAYOUT_SLICED && place + 1 < view->rank && gets_extra(view, random))
            span += bytes * rng_between(random, 1, 19);
        view->strides_bytes[axis] = repeated >> axis & 1 ? 0 : wild && rng_chance(random, 35) ? -span : span;
        if (view->strides_bytes[axis] && view->sizes[axis])
            span *= view->sizes[axis];
        if (view->sizes[axis] == 1 && rng_chance(random, 30))
            view->strides_bytes[axis] = RNG_PICK(random, 0, -1, 7, INT64_MAX, INT64_MIN);
    }
}

static void pick_tiles(lw_tensor *tensor, rng *random) {
    lw_tiled_view *tiled = &tensor->physical.tiled;
    tensor->physical_kind = LW_TILED;
    *tiled = (lw_tiled_view){.rank = tensor->logical.rank};
    size_t order[LW_MAX_RANK];
    rng_permutation(random, order, tiled->rank);
    const bool ordered = rng_chance(random, 60);
    tiled->flags =
        (rng_chance(random, 40) ? LW_FULL_TILES : 0) | (rng_chance(random, 30) ? LW_BYTE_PLANES : 0);
    tiled->tile_align_bytes = (uint32_t)RNG_PICK(random, 0, 0, 0, 1, 7, 16, 64);
    int64_t growth = 1; /* Keeps the padding from multiplying out of hand. */
    for (uint32_t i = 0; i < tiled->rank; i++) {
        const size_t axis = order[i];
        const int64_t size = tensor->logical.sizes[axis] ? tensor->logical.sizes[axis] : 1;
        tiled->tile_axis_order[i] = ordered ? (uint8_t)axis : 0;
        if (growth > 8)
            continue;
        const int64_t tile =
            RNG_PICK(random, 0, 0, 0, 1, 2, 3, 4, 8, 16, 32, rng_between(random, 1, size + 2));
        const int64_t block = rng_chance(random, 25) ? RNG_PICK(random, 1, 2, 3, 4, 4, 8, 16) : 0;
        const int64_t used = tile && tile < size ? tile : size;
        tiled->tile_sizes[axis] = tile;
        tiled->inner_block[axis] = (uint8_t)block;
        growth *= ((tile > block ? tile : block) + used - 1) / used + (tile == 0 && block == 0);
    }
}

void layout_choose(lw_tensor *tensor, layout_kind kind, unsigned repeated_axes, rng *random) {
    lw_strided_view *stored = &tensor->logical;
    if (kind == LAYOUT_PADDED) {
        stored = memcpy(&tensor->physical.strided, stored, sizeof *stored);
        rng_fill(random, tensor->logical.strides_bytes, sizeof stored->strides_bytes);
        for (uint32_t axis = 0; axis < stored->rank; axis++)
            stored->sizes[axis] += gets_extra(stored, random) ? rng_between(random, 1, 3) : 0;
    }
    if (kind == LAYOUT_TILED)
        pick_tiles(tensor, random);
    else
        pick_strides(stored, kind, (int64_t)lw_dtype_bytes(tensor->dtype), repeated_axes, random);
}

static void add_noise(lw_tensor *descriptor, bool strides_ignored, rng *random) {
    lw_strided_view *logical = &descriptor->logical;
    for (uint32_t axis = 0; axis < LW_MAX_RANK; axis++) {
        if (axis >= logical->rank)
            logical->sizes[axis] = RNG_PICK(random, 0, -1, 3, INT64_MAX);
        if (axis >= logical->rank || strides_ignored)
            logical->strides_bytes[axis] = RNG_PICK(random, 0, 0, -1, 3, INT64_MIN);
    }
}

lw_tensor layout_describe(const operand *tensor, const size_t *order, layout_kind kind, rng *random) {
    lw_tensor descriptor = {.dtype = tensor->dtype, .logical.rank = tensor->rank};
    unsigned repeated = 0;
    for (uint32_t axis = 0; axis < tensor->rank; axis++) {
        descriptor.logical.sizes[axis] = tensor->sizes[order[axis]];
        repeated |= (tensor->repeated_axes >> order[axis] & 1) << axis;
    }
    layout_choose(&descriptor, kind, repeated, random);
    if (kind == LAYOUT_TILED) {
        const element_map map = map_elements(&descriptor);
        descriptor.storage.nbytes = (uint64_t)map.tiled_bytes;
        free(map.places);
    } else if (operand_count(tensor)) {
        const lw_strided_view *stored =
            kind == LAYOUT_PADDED ? &descriptor.physical.strided : &descriptor.logical;
        descriptor.storage =
            lw_strided(tensor->dtype, NULL, tensor->rank, stored->sizes, stored->strides_bytes).storage;
    }
    add_noise(&descriptor, kind == LAYOUT_TILED, random);
    return descriptor;
}
