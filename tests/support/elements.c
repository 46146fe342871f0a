#include "tests/support/elements.h"

#include <stdlib.h>
#include <string.h>

size_t element_count(const lw_tensor *tensor) {
    size_t count = 1;
    for (uint32_t axis = 0; axis < tensor->logical.rank; axis++)
        count *= (size_t)tensor->logical.sizes[axis];
    return count;
}

bool next_index(int64_t *index, const int64_t *sizes, uint32_t rank) {
    for (uint32_t axis = rank; axis--;) {
        if (++index[axis] < sizes[axis])
            return true;
        index[axis] = 0;
    }
    return false;
}

static const lw_strided_view *stored_view(const lw_tensor *tensor) {
    return tensor->physical.strided.rank ? &tensor->physical.strided : &tensor->logical;
}

static int64_t strided_offset(const lw_strided_view *view, const int64_t *index) {
    int64_t offset = 0;
    for (uint32_t axis = 0; axis < view->rank; axis++)
        offset += index[axis] * view->strides_bytes[axis];
    return offset;
}

/* Maps the elements of the tile whose corner is `start`, and returns its length before alignment. */
static int64_t map_tile(const lw_tensor *tensor, const int64_t *tile, const int64_t *start,
                        element_map *map) {
    const lw_tiled_view *tiled = &tensor->physical.tiled;
    const int64_t *sizes = tensor->logical.sizes, bytes = (int64_t)lw_dtype_bytes(tensor->dtype);
    const uint32_t rank = tiled->rank;
    int64_t used[LW_MAX_RANK], block[LW_MAX_RANK], blocks[LW_MAX_RANK], stored = 1, run = 0;
    for (uint32_t axis = 0; axis < rank; axis++) {
        used[axis] = sizes[axis] - start[axis] < tile[axis] ? sizes[axis] - start[axis] : tile[axis];
        block[axis] = tiled->inner_block[axis] > 1 ? tiled->inner_block[axis] : 1;
        blocks[axis] =
            ((tiled->flags & LW_FULL_TILES ? tile[axis] : used[axis]) + block[axis] - 1) / block[axis];
        stored *= blocks[axis] * block[axis];
        run = block[axis] > 1 ? block[axis] : run;
    }
    run = run ? run : rank ? blocks[rank - 1] : 1;
    int64_t x[LW_MAX_RANK] = {0};
    do {
        int64_t logical = 0, position = 0;
        for (uint32_t axis = 0; axis < rank; axis++) {
            logical = logical * sizes[axis] + start[axis] + x[axis];
            position = position * blocks[axis] + x[axis] / block[axis];
        }
        for (uint32_t axis = 0; axis < rank; axis++)
            position = position * block[axis] + x[axis] % block[axis];
        map->places[logical] =
            tiled->flags & LW_BYTE_PLANES
                ? (struct place){map->tiled_bytes + position / run * run * bytes + position % run, run}
                : (struct place){map->tiled_bytes + position * bytes, 1};
    } while (next_index(x, used, rank));
    return stored * bytes;
}

static void map_tiles(const lw_tensor *tensor, element_map *map) {
    const lw_tiled_view *tiled = &tensor->physical.tiled;
    const int64_t align = tiled->tile_align_bytes ? tiled->tile_align_bytes : 1;
    bool ordered = false;
    for (uint32_t i = 0; i < tiled->rank; i++)
        ordered |= tiled->tile_axis_order[i] != 0;
    int64_t tile[LW_MAX_RANK] = {0}, grid[LW_MAX_RANK], at[LW_MAX_RANK] = {0}, start[LW_MAX_RANK] = {0};
    uint32_t order[LW_MAX_RANK];
    for (uint32_t i = 0; i < tiled->rank; i++) {
        const uint32_t axis = order[i] = ordered ? tiled->tile_axis_order[i] : i;
        tile[axis] = tiled->tile_sizes[axis] ? tiled->tile_sizes[axis] : tensor->logical.sizes[axis];
        grid[i] = (tensor->logical.sizes[axis] + tile[axis] - 1) / tile[axis];
    }
    do {
        for (uint32_t i = 0; i < tiled->rank; i++)
            start[order[i]] = at[i] * tile[order[i]];
        map->tiled_bytes += (map_tile(tensor, tile, start, map) + align - 1) / align * align;
    } while (next_index(at, grid, tiled->rank));
}

element_map map_elements(const lw_tensor *tensor) {
    const size_t count = element_count(tensor);
    element_map map = {calloc(count + 1, sizeof *map.places), 0};
    int64_t index[LW_MAX_RANK] = {0};
    if (count && tensor->physical_kind == LW_TILED)
        map_tiles(tensor, &map);
    else
        for (size_t i = 0; i < count; i++, next_index(index, tensor->logical.sizes, tensor->logical.rank))
            map.places[i] = (struct place){strided_offset(stored_view(tensor), index), 1};
    return map;
}

uint64_t read_element(const uint8_t *origin, struct place at, size_t bytes) {
    uint64_t bits = 0;
    for (int64_t i = 0; i < (int64_t)bytes; i++)
        bits |= (uint64_t)origin[at.offset + i * at.byte_step] << 8 * i;
    return bits;
}

void write_element(uint8_t *origin, struct place at, size_t bytes, uint64_t bits) {
    for (int64_t i = 0; i < (int64_t)bytes; i++)
        origin[at.offset + i * at.byte_step] = (uint8_t)(bits >> 8 * i);
}

void zero_stored_bytes(const lw_tensor *tensor, const element_map *map, uint8_t *origin) {
    if (tensor->physical_kind == LW_TILED) {
        memset(origin, 0, (size_t)map->tiled_bytes);
    } else if (element_count(tensor)) {
        const lw_strided_view *view = stored_view(tensor);
        int64_t index[LW_MAX_RANK] = {0};
        do
            memset(origin + strided_offset(view, index), 0, lw_dtype_bytes(tensor->dtype));
        while (next_index(index, view->sizes, view->rank));
    }
}
