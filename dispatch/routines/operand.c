#include "dispatch/routines/operand.h"

#include "abi/commands/clamp.h"
#include "abi/commands/spatial.h"
#include "dispatch/call/call.h"

static const lw_report silent = {0};

static bool is_constant(const lw_lowering *lowering, uint64_t address) {
    const lw_bus *bus = lowering->bus;
    for (size_t i = 0; lowering->lasting && bus && i < bus->region_count; i++)
        if (address - bus->regions[i].address < bus->regions[i].bytes)
            return !bus->regions[i].writable;
    return !lowering->lasting;
}

static bool keeps_order(const lw_view *view) {
    uint8_t order[LW_MAX_RANK];
    bool kept = lw_order_axes(view, order, &silent) == LW_OK;
    for (unsigned axis = 0; axis < view->rank; axis++)
        kept = kept && order[axis] == axis;
    return kept;
}

static bool is_symmetric(const lw_lowering *lowering, lw_view *view) {
    const lw_view_quant *quant = &view->quant;
    if (!quant->count)
        return quant->zero_point == 0;
    if (!quant->zero_point_addr || !lowering->bus)
        return true;
    const size_t bytes = (size_t)4 * quant->count;
    return is_constant(lowering, quant->zero_point_addr) &&
           lw_view_bind_quant(view, lowering->bus, false, &silent) == LW_OK &&
           lw_first_set_byte(quant->zero_points, 0, bytes) == bytes;
}

bool lw_open_plain(const lw_lowering *lowering, size_t offset, unsigned options, lw_plain *plain) {
    const unsigned opening = (options & LW_PLAIN_OUTPUT ? LW_VIEW_OUTPUT : LW_VIEW_OPTIONAL) |
                             (options & LW_PLAIN_WEIGHTS ? LW_VIEW_MAY_BE_PACKED : 0);
    lw_view view;
    if (lw_view_open(&view, lowering->command + offset, "", opening, &silent) != LW_OK)
        return false;
    plain->dtype = view.dtype;
    if (view.dtype == LW_ABSENT)
        return true;
    if (view.kind != LW_STRIDED || view.padded || view.rank > LW_ROUTINE_RANK || view.elements == 0 ||
        (view.elements | (view.high - view.low)) >> 28 || (options & LW_PLAIN_IMAGE && !keeps_order(&view)))
        return false;
    if (options & LW_PLAIN_WEIGHTS ? !is_symmetric(lowering, &view) : view.quant.count || view.quant.inverse)
        return false;
    if (options & LW_PLAIN_SCALES &&
        (view.quant.inverse || (view.quant.count && lowering->bus &&
                                (!is_constant(lowering, view.quant.scale_addr) ||
                                 lw_view_bind_quant(&view, lowering->bus, true, &silent) != LW_OK))))
        return false;
    plain->scales = options & LW_PLAIN_SCALES && view.quant.count && lowering->bus ? view.quant.scales : NULL;
    if (lowering->bus && lw_view_bind_data(&view, lowering->bus, &silent) != LW_OK)
        return false;
    plain->data = lowering->bus ? (int8_t *)view.data : NULL;
    plain->rank = view.rank;
    plain->element_bytes = view.type->bytes;
    plain->elements = (int32_t)view.elements;
    plain->zero_point = view.quant.zero_point;
    plain->scale = view.quant.scale;
    plain->is_quantized = view.quant.scheme != LW_QUANT_NONE;
    plain->is_constant = is_constant(lowering, view.storage.addr);
    uintptr_t places = (uintptr_t)plain->data;
    for (unsigned i = 0, missing = LW_ROUTINE_RANK - view.rank; i < LW_ROUTINE_RANK; i++) {
        plain->sizes[i] = i < missing ? 1 : (int32_t)view.sizes[i - missing];
        plain->strides[i] = plain->sizes[i] == 1 ? 0 : (int32_t)view.strides[i - missing];
        places |= (uintptr_t)plain->strides[i];
    }
    return options & LW_PLAIN_UNALIGNED || !(places & (plain->element_bytes - 1));
}

bool lw_read_rest(const lw_lowering *lowering, size_t offset, void *params, size_t bytes) {
    const size_t end = lowering->command_bytes;
    memset(params, 0, bytes);
    memcpy(params, lowering->command + offset, lw_min_size(bytes, end - offset));
    return offset + bytes >= end || lw_first_set_byte(lowering->command, offset + bytes, end) == end;
}

void lw_find_bounds(const lw_requant_params *params, const lw_plain *output, int32_t bounds[2]) {
    lw_clamp_bounds found;
    lw_check_clamp(params->activation, params->min, params->max, "", lw_find_dtype(output->dtype), &found,
                   &silent);
    bounds[0] = found.low;
    bounds[1] = found.high;
}

void *lw_add_constants(lw_lowering *lowering, size_t bytes) {
    const size_t start = lowering->constant_bytes;
    lowering->constant_bytes += (bytes + 3) & ~(size_t)3;
    return lowering->constants && lowering->constant_bytes <= lowering->capacity
               ? lowering->constants + start / 4
               : NULL;
}

void lw_merge_loops(lw_loops *loops, const lw_plain *const *tensors, unsigned tensor_count, unsigned axes) {
    *loops = (lw_loops){.sizes = {1, 1, 1, 1, 1}};
    while (axes--) {
        const int32_t size = tensors[0]->sizes[axes];
        const unsigned last = loops->count - 1;
        bool follows = loops->count > 0;
        if (size == 1)
            continue;
        for (unsigned i = 0; i < tensor_count; i++)
            follows = follows && tensors[i]->strides[axes] == loops->strides[last][i] * loops->sizes[last];
        if (follows) {
            loops->sizes[last] *= size;
            continue;
        }
        for (unsigned i = 0; i < tensor_count; i++)
            loops->strides[loops->count][i] = tensors[i]->strides[axes];
        loops->sizes[loops->count++] = size;
    }
}
