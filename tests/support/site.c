#include "tests/support/site.h"

#include <stdlib.h>
#include <string.h>

uint8_t *site_alloc(site *memory, size_t bytes) {
    const guard_side side = rng_chance(&memory->random, 65) ? GUARD_END : GUARD_START;
    const int64_t gap = rng_chance(&memory->random, 20) ? rng_between(&memory->random, 1, 63) : 0;
    return guard_alloc_apart(&memory->pool, bytes, side, (size_t)gap);
}

uint8_t *site_constant(site *memory, const void *data, size_t bytes) {
    uint8_t *buffer = site_alloc(memory, bytes);
    memcpy(buffer, data, bytes);
    guard_freeze(&memory->pool, buffer);
    return buffer;
}

uint64_t site_address(site *memory, void *buffer, size_t bytes, bool writable) {
    if (!memory->uses_regions)
        return (uintptr_t)buffer;
    if (memory->region_count == SITE_MAX_REGIONS)
        abort();
    /* Regions follow one another without a gap. */
    const lw_region *last = memory->region_count ? &memory->regions[memory->region_count - 1] : NULL;
    const uint64_t start =
        last ? last->address + last->bytes : (uint64_t)RNG_PICK(&memory->random, 1, 1LL << 62);
    memory->regions[memory->region_count++] =
        (lw_region){.address = start, .bytes = bytes, .local = buffer, .writable = writable};
    return start;
}

static uint64_t place_array(site *memory, const void *values, size_t count) {
    return site_address(memory, site_constant(memory, values, 4 * count), 4 * count, false);
}

static lw_quant place_quant(site *memory, const operand *tensor, const size_t *order) {
    lw_quant quant;
    rng_fill(&memory->random, &quant, sizeof quant); /* Fields of another scheme are ignored. */
    quant.reserved0 = 0;
    quant.scheme = tensor->scheme;
    if (tensor->scheme == LW_QUANT_NONE)
        return quant;
    if (tensor->scheme == LW_QUANT_PER_TENSOR && rng_chance(&memory->random, 80)) {
        quant.scale = tensor->scales[0];
        quant.zero_point = tensor->zero_points[0];
        quant.param_count = 0;
        return quant;
    }
    for (uint32_t axis = 0; axis < tensor->rank; axis++)
        if (tensor->scheme == LW_QUANT_PER_AXIS && order[axis] == tensor->quant_axis)
            quant.quant_axis = axis;
    bool needs_zero_points = rng_chance(&memory->random, 30);
    for (size_t i = 0; i < tensor->param_count; i++)
        needs_zero_points |= tensor->zero_points[i] != 0;
    quant.param_count = (uint32_t)tensor->param_count;
    quant.scale_addr = place_array(memory, tensor->scales, tensor->param_count);
    quant.zero_point_addr =
        needs_zero_points ? place_array(memory, tensor->zero_points, tensor->param_count) : 0;
    return quant;
}

lw_tensor site_place(site *memory, const operand *tensor, const size_t *order, layout_kind kind,
                     placed_output *output) {
    static const size_t as_given[LW_MAX_RANK] = {0, 1, 2, 3, 4, 5, 6, 7};
    lw_tensor descriptor;
    if (tensor->dtype == LW_ABSENT) {
        rng_fill(&memory->random, &descriptor, sizeof descriptor);
        descriptor.dtype = LW_ABSENT;
        return descriptor;
    }
    order = order ? order : as_given;
    descriptor = layout_describe(tensor, order, kind, &memory->random);
    if (rng_chance(&memory->random, 10)) {
        const int64_t lead = rng_between(&memory->random, 1, 9);
        descriptor.storage.storage_offset_bytes += lead;
        descriptor.storage.nbytes += (uint64_t)lead;
    }
    const size_t bytes = (size_t)descriptor.storage.nbytes;
    uint8_t *image = site_alloc(memory, bytes), *storage = image;
    layout_store(tensor, order, &descriptor, output ? 0 : GUARD_FILL, image);
    guard_freeze(&memory->pool, image);
    if (output) {
        storage = site_alloc(memory, bytes);
        *output = (placed_output){storage, image, bytes};
    }
    if (operand_count(tensor) || rng_chance(&memory->random, 50))
        descriptor.storage.addr = site_address(memory, storage, bytes, output != NULL);
    descriptor.flags = tensor->inverse ? LW_INVERSE_SCALE : 0;
    descriptor.quant = place_quant(memory, tensor, order);
    return descriptor;
}
