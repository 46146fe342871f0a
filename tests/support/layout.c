#include "tests/support/layout.h"

#include <string.h>

const char *layout_name(layout_kind kind) {
    static const char *const names[] = {"dense", "sliced", "permuted", "scattered", "padded", "tiled"};
    return names[kind];
}

/* Steps through every index below `sizes`, last axis fastest. False after the last. */
static bool advance(int64_t *index, const int64_t *sizes, uint32_t rank) {
    while (rank--) {
        if (++index[rank] < sizes[rank])
            return true;
        index[rank] = 0;
    }
    return false;
}

static int64_t dot(const int64_t *index, const int64_t *strides, uint32_t rank) {
    int64_t sum = 0;
    for (uint32_t axis = 0; axis < rank; axis++)
        sum += index[axis] * strides[axis];
    return sum;
}

static int64_t round_up(int64_t value, int64_t unit) {
    return unit > 1 ? (value + unit - 1) / unit * unit : value;
}

/* An operand's values, by the descriptor's axes. */
typedef struct source {
    const uint8_t *values;
    int64_t strides[LW_MAX_RANK], bytes;
} source;

typedef struct tile {
    int64_t first[LW_MAX_RANK], present[LW_MAX_RANK]; /* The logical elements in it. */
    int64_t blocks[LW_MAX_RANK], block[LW_MAX_RANK];  /* Each axis is stored as these two dimensions. */
    int64_t elements, run;                            /* Stored in all, and along the innermost dimension. */
} tile;

static int64_t tile_size(const lw_tensor *descriptor, uint32_t axis) {
    const int64_t size = descriptor->physical.tiled.tile_sizes[axis];
    return size ? size : descriptor->logical.sizes[axis];
}

static uint32_t axis_in_tile_order(const lw_tiled_view *view, uint32_t place) {
    static const uint8_t zeros[LW_MAX_RANK];
    return memcmp(view->tile_axis_order, zeros, view->rank) != 0 ? view->tile_axis_order[place] : place;
}

static tile tile_at(const lw_tensor *descriptor, const int64_t *grid_index) {
    const lw_tiled_view *view = &descriptor->physical.tiled;
    tile found = {.elements = 1};
    for (uint32_t place = 0; place < view->rank; place++) {
        const uint32_t axis = axis_in_tile_order(view, place);
        const int64_t size = tile_size(descriptor, axis);
        found.first[axis] = grid_index[place] * size;
        const int64_t left = descriptor->logical.sizes[axis] - found.first[axis];
        found.present[axis] = left < size ? left : size;
        found.block[axis] = view->inner_block[axis] ? view->inner_block[axis] : 1;
        const int64_t stored =
            round_up(view->flags & LW_FULL_TILES ? size : found.present[axis], found.block[axis]);
        found.blocks[axis] = stored / found.block[axis];
        found.elements *= stored;
    }
    found.run = view->rank ? found.blocks[view->rank - 1] : 1;
    for (uint32_t axis = 0; axis < view->rank; axis++)
        found.run = found.block[axis] > 1 ? found.block[axis] : found.run;
    return found;
}

static void store_tile(const tile *part, const lw_tiled_view *view, const source *from, uint8_t *target) {
    const uint8_t *values = from->values + dot(part->first, from->strides, view->rank);
    const int64_t run = view->flags & LW_BYTE_PLANES ? part->run : 1;
    int64_t index[LW_MAX_RANK] = {0};
    do {
        int64_t place = 0;
        for (uint32_t axis = 0; axis < view->rank; axis++)
            place = place * part->blocks[axis] + index[axis] / part->block[axis];
        for (uint32_t axis = 0; axis < view->rank; axis++)
            place = place * part->block[axis] + index[axis] % part->block[axis];
        const uint8_t *value = values + dot(index, from->strides, view->rank);
        for (int64_t byte = 0; byte < from->bytes; byte++)
            target[(place / run * from->bytes + byte) * run + place % run] = value[byte];
    } while (advance(index, part->present, view->rank));
}

/* Gives the length of all tiles. Without a source it only measures. */
static int64_t store_tiles(const lw_tensor *descriptor, const source *from, uint8_t *target) {
    const lw_tiled_view *view = &descriptor->physical.tiled;
    int64_t grid[LW_MAX_RANK] = {0}, index[LW_MAX_RANK] = {0}, length = 0;
    for (uint32_t place = 0; place < view->rank; place++) {
        const uint32_t axis = axis_in_tile_order(view, place);
        const int64_t size = tile_size(descriptor, axis);
        grid[place] = round_up(descriptor->logical.sizes[axis], size) / size;
    }
    do {
        const tile part = tile_at(descriptor, index);
        if (from)
            store_tile(&part, view, from, target + length);
        length +=
            round_up(part.elements * (int64_t)lw_dtype_bytes(descriptor->dtype), view->tile_align_bytes);
    } while (advance(index, grid, view->rank));
    return length;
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
    } while (advance(index, sizes, outer));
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
        memset(origin, padding, (size_t)store_tiles(descriptor, NULL, NULL));
        store_tiles(descriptor, &from, origin);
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
            span += rng_between(random, 1, 5);
        else if (kind == LAYOUT_SLICED && place + 1 < view->rank && gets_extra(view, random))
            span += bytes * rng_between(random, 1, 19);
        view->strides_bytes[axis] = repeated >> axis & 1 ? 0 : wild && rng_chance(random, 35) ? -span : span;
        if (view->strides_bytes[axis] && view->sizes[axis])
            span *= view->sizes[axis];
        if (view->sizes[axis] == 1 && rng_chance(random, 30))
            view->strides_bytes[axis] = RNG_PICK(random, 0, -1, 7, INT64_MAX, INT64_MIN);
    }
}

static void pick_tiles(lw_tiled_view *view, const lw_strided_view *logical, rng *random) {
    size_t order[LW_MAX_RANK];
    rng_permutation(random, order, logical->rank);
    const bool ordered = rng_chance(random, 50);
    *view = (lw_tiled_view){.rank = logical->rank};
    for (uint32_t axis = 0; axis < logical->rank; axis++) {
        view->tile_axis_order[axis] = ordered ? (uint8_t)order[axis] : 0;
        view->tile_sizes[axis] =
            gets_extra(logical, random) ? rng_between(random, 1, logical->sizes[axis] + 1) : 0;
    }
    for (int64_t blocks = logical->rank ? rng_between(random, 0, 2) : 0; blocks > 0; blocks--)
        view->inner_block[rng_between(random, 0, logical->rank - 1)] =
            (uint8_t)RNG_PICK(random, 1, 2, 3, 4, 8);
    view->tile_align_bytes = (uint32_t)RNG_PICK(random, 0, 0, 1, 6, 16);
    view->flags =
        (rng_chance(random, 30) ? LW_FULL_TILES : 0) | (rng_chance(random, 30) ? LW_BYTE_PLANES : 0);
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
    lw_strided_view *stored = &descriptor.logical;
    if (kind == LAYOUT_PADDED) {
        stored = memcpy(&descriptor.physical.strided, stored, sizeof *stored);
        for (uint32_t axis = 0; axis < tensor->rank; axis++)
            stored->sizes[axis] += gets_extra(stored, random) ? rng_between(random, 1, 3) : 0;
    }
    if (kind == LAYOUT_TILED) {
        descriptor.physical_kind = LW_TILED;
        pick_tiles(&descriptor.physical.tiled, stored, random);
        if (operand_count(tensor))
            descriptor.storage.nbytes = (uint64_t)store_tiles(&descriptor, NULL, NULL);
    } else {
        pick_strides(stored, kind, (int64_t)lw_dtype_bytes(tensor->dtype), repeated, random);
        if (operand_count(tensor))
            descriptor.storage =
                lw_strided(tensor->dtype, NULL, tensor->rank, stored->sizes, stored->strides_bytes).storage;
    }
    add_noise(&descriptor, kind == LAYOUT_TILED || (kind == LAYOUT_PADDED && tensor->rank), random);
    return descriptor;
}
