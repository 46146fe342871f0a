/* Whether two layouts put every element in the same place. One layout has many spellings: NHWC4 is a
 * padded strided view, an inner block, or a grid of full tiles. */
#include "abi/base/checked.h"
#include "abi/tensor/descriptor.h"

/* A coordinate is a number in mixed radix, and each digit has a stride. Lowest digit first. Digits that
 * are always 0 are left out, and one that continues the last is merged with it, so the form is unique. */
typedef struct digits {
    int64_t radix[3], stride[3];
    int64_t reach; /* The product of the radices. */
    unsigned count;
} digits;

static void add_digit(digits *form, int64_t size, int64_t radix, int64_t stride) {
    radix = lw_min(radix, lw_ceil_div(size, form->reach));
    if (radix <= 1)
        return;
    form->reach *= radix;
    const unsigned next = form->count;
    if (next && form->stride[next - 1] * form->radix[next - 1] == stride) {
        form->radix[next - 1] *= radix;
    } else {
        form->radix[next] = radix;
        form->stride[next] = stride;
        form->count++;
    }
}

/* Edge tiles that are cut short, blocks that straddle tiles and byte planes have no such form. */
static bool has_digits(const lw_view *view) {
    if (view->kind != LW_TILED)
        return view->kind == LW_STRIDED;
    for (unsigned axis = 0; axis < view->rank; axis++) {
        const int64_t size = view->sizes[axis], tile = view->tile_sizes[axis];
        if (size > tile && tile > view->inner_block[axis] && tile % view->inner_block[axis])
            return false;
        if (size % tile && !(view->tile_flags & LW_FULL_TILES))
            return false;
    }
    return !(view->tile_flags & LW_BYTE_PLANES) || view->type->bytes == 1;
}

static void add_tile_digits(digits *form, const lw_view *view, unsigned axis) {
    const int64_t size = view->sizes[axis];
    int64_t stride = view->type->bytes;
    for (unsigned i = view->rank; i-- > 0;) {
        if (i == axis)
            add_digit(form, size, lw_min(view->inner_block[i], view->tile_sizes[i]), stride);
        stride *= view->inner_block[i];
    }
    for (unsigned i = view->rank; i-- > 0;) {
        const int64_t blocks = lw_ceil_div(view->tile_sizes[i], view->inner_block[i]);
        if (i == axis)
            add_digit(form, size, blocks, stride);
        stride *= blocks;
    }
    stride = lw_round_up(stride, view->tile_align);
    for (unsigned place = view->rank; place-- > 0;) {
        const unsigned i = view->tile_order[place];
        const int64_t tiles = lw_ceil_div(view->sizes[i], view->tile_sizes[i]);
        if (i == axis)
            add_digit(form, size, tiles, stride);
        stride *= tiles;
    }
}

static digits digits_of(const lw_view *view, unsigned axis) {
    digits form = {.reach = 1};
    if (view->kind == LW_TILED)
        add_tile_digits(&form, view, axis);
    else
        add_digit(&form, view->sizes[axis], view->sizes[axis], view->strides[axis]);
    if (form.count)
        form.radix[form.count - 1] = 0; /* The size settles the highest. */
    return form;
}

/* Where an axis has one tile, its place in the order does not matter. */
static uint32_t order_that_matters(const lw_view *view) {
    uint32_t code = 1;
    for (unsigned place = 0; place < view->rank; place++) {
        const unsigned axis = view->tile_order[place];
        if (view->sizes[axis] > view->tile_sizes[axis])
            code = code * LW_MAX_RANK + axis;
    }
    return code;
}

static bool same_tiles(const lw_view *a, const lw_view *b) {
    const uint32_t flags = a->type->bytes == 1 ? LW_FULL_TILES : LW_FULL_TILES | LW_BYTE_PLANES;
    return a->kind == LW_TILED && b->kind == LW_TILED && a->tile_align == b->tile_align &&
           !((a->tile_flags ^ b->tile_flags) & flags) && order_that_matters(a) == order_that_matters(b) &&
           memcmp(a->tile_sizes, b->tile_sizes, a->rank * sizeof(int64_t)) == 0 &&
           memcmp(a->inner_block, b->inner_block, a->rank) == 0;
}

bool lw_same_offsets(const lw_view *a, const lw_view *b) {
    if (a->rank != b->rank || a->type->bytes != b->type->bytes ||
        memcmp(a->sizes, b->sizes, a->rank * sizeof(int64_t)) != 0)
        return false;
    if (a->elements == 0)
        return true;
    if (!has_digits(a) || !has_digits(b))
        return same_tiles(a, b);
    for (unsigned axis = 0; axis < a->rank; axis++) {
        const digits first = digits_of(a, axis), second = digits_of(b, axis);
        if (memcmp(first.radix, second.radix, sizeof first.radix) != 0 ||
            memcmp(first.stride, second.stride, sizeof first.stride) != 0)
            return false;
    }
    return true;
}
