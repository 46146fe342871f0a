#include "abi/tensor/overlap.h"

#include "abi/base/checked.h"

/* Slices of one buffer settle in a few steps per axis. Past this many, an interleaving is refused. */
enum { SEARCH_STEPS = 4096, MAX_TERMS = 2 * LW_MAX_RANK };

/* A byte of one view minus a byte of the other is a sum of stride * x, each x in [least, most]. */
typedef struct term {
    int64_t stride, least, most;
} term;

typedef struct difference {
    term terms[MAX_TERMS]; /* Largest stride first. */
    unsigned count;
} difference;

static void add_axes(difference *sum, const lw_view *view, bool subtract) {
    for (unsigned axis = 0; axis < view->rank; axis++) {
        const int64_t stride = lw_magnitude(view->strides[axis]), reach = view->stored_sizes[axis] - 1;
        if (stride == 0)
            continue;
        unsigned place = 0;
        while (place < sum->count && sum->terms[place].stride > stride)
            place++;
        term *found = &sum->terms[place];
        if (place == sum->count || found->stride != stride) {
            memmove(found + 1, found, (sum->count++ - place) * sizeof *found);
            *found = (term){stride, 0, 0};
        }
        if (subtract)
            found->least -= reach;
        else
            found->most += reach;
    }
}

/* Whether some choice of the x puts the sum in [low, high]. A depth-first search, in which each term only
 * tries the values that the smaller terms could still make up for. */
static bool may_reach(const difference *sum, int64_t low, int64_t high) {
    int64_t x[MAX_TERMS], last[MAX_TERMS], chosen = 0;
    unsigned depth = 0;
    for (unsigned step = 0; step < SEARCH_STEPS && depth < sum->count; step++) {
        const term *now = &sum->terms[depth];
        int64_t from = low - chosen, to = high - chosen;
        for (unsigned i = depth + 1; i < sum->count; i++) {
            from -= sum->terms[i].stride * sum->terms[i].most;
            to -= sum->terms[i].stride * sum->terms[i].least;
        }
        x[depth] = lw_max(now->least, lw_ceil_div(from, now->stride));
        last[depth] = lw_min(now->most, -lw_ceil_div(-to, now->stride));
        while (x[depth] > last[depth]) {
            if (depth == 0)
                return false;
            depth--;
            chosen -= sum->terms[depth].stride * x[depth]++;
        }
        chosen += sum->terms[depth].stride * x[depth];
        depth++;
    }
    return true;
}

/* For an output whose span meets that of `other`, or with `other` NULL the range [start, start + bytes). */
static __attribute__((noinline)) bool may_share_bytes(const lw_view *output, const lw_view *other,
                                                      const uint8_t *start, int64_t bytes) {
    if (output->kind != LW_STRIDED)
        return true;
    difference sum;
    sum.count = 0;
    add_axes(&sum, output, false);
    if (other && other->kind == LW_STRIDED) {
        add_axes(&sum, other, true);
        bytes = other->type->bytes;
    }
    const int64_t distance = (intptr_t)((uintptr_t)start - (uintptr_t)(output->data + output->low));
    return may_reach(&sum, distance - output->type->bytes + 1, distance + bytes - 1);
}

static bool span_meets(const lw_view *view, const void *start, uint64_t bytes) {
    return view->data &&
           lw_ranges_meet(view->data + view->low, (uint64_t)(view->high - view->low), start, bytes);
}

bool lw_view_meets(const lw_view *view, const void *start, uint64_t bytes) {
    const uint64_t array = (uint64_t)view->quant.count * 4;
    return span_meets(view, start, bytes) ||
           (array && (lw_ranges_meet(view->quant.scales, array, start, bytes) ||
                      lw_ranges_meet(view->quant.zero_points, array, start, bytes)));
}

bool lw_same_addressing(const lw_view *a, const lw_view *b) {
    const size_t rank = a->rank, list = rank * sizeof(int64_t);
    if (a->data != b->data || a->kind != b->kind || rank != b->rank || a->type->bytes != b->type->bytes ||
        memcmp(a->sizes, b->sizes, list) != 0)
        return false;
    if (a->kind != LW_TILED)
        return memcmp(a->strides, b->strides, list) == 0 &&
               memcmp(a->stored_sizes, b->stored_sizes, list) == 0;
    return memcmp(a->tile_sizes, b->tile_sizes, list) == 0 &&
           memcmp(a->tile_order, b->tile_order, rank) == 0 &&
           memcmp(a->inner_block, b->inner_block, rank) == 0 && a->tile_align == b->tile_align &&
           a->tile_flags == b->tile_flags;
}

static bool meets_array(const lw_view *output, const uint8_t *array, uint32_t count) {
    const int64_t bytes = (int64_t)count * 4;
    return span_meets(output, array, (uint64_t)bytes) && may_share_bytes(output, NULL, array, bytes);
}

lw_status lw_check_apart(const lw_view *output, const lw_view *other, bool in_place,
                         const lw_report *report) {
    if (other->quant.count) {
        if (meets_array(output, other->quant.scales, other->quant.count))
            return LW_REFUSE(report, "%s overlaps the scales at %s.quant.scale_addr", output->name,
                             other->name);
        if (meets_array(output, other->quant.zero_points, other->quant.count))
            return LW_REFUSE(report, "%s overlaps the zero points at %s.quant.zero_point_addr", output->name,
                             other->name);
    }
    if (other == output || !other->data)
        return LW_OK;
    const uint8_t *start = other->data + other->low;
    const int64_t bytes = other->high - other->low;
    if (!span_meets(output, start, (uint64_t)bytes) || (in_place && lw_same_addressing(output, other)) ||
        !may_share_bytes(output, other, start, bytes))
        return LW_OK;
    return LW_REFUSE(report, "%s.storage overlaps %s%s", output->name, other->name,
                     in_place ? ", and in place the two must have identical addressing" : "");
}
