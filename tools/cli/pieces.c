/* Cuts a long conversion along one axis, so that there is progress to show. */
#include "tensor_options.h"

enum { PIECE_BYTES = 32 << 20, ENOUGH_PIECES = 16 };

/* Pieces start at multiples of `unit` along `axis`. A unit of 0 means that there is no cut. */
typedef struct cut {
    uint32_t axis;
    int64_t unit;
} cut;

/* Tiles lie together along the slowest axis that has several. */
static cut cut_of_tiles(const lw_tensor *tensor) {
    const lw_tiled_view *tiled = &tensor->physical.tiled;
    bool ordered = false;
    for (uint32_t i = 0; i < tiled->rank; i++)
        ordered |= tiled->tile_axis_order[i] != 0;
    for (uint32_t i = 0; i < tiled->rank; i++) {
        const uint32_t axis = ordered ? tiled->tile_axis_order[i] : i;
        if (tiled->tile_sizes[axis] && tiled->tile_sizes[axis] < tensor->logical.sizes[axis])
            return (cut){axis, tiled->tile_sizes[axis]};
    }
    return (cut){0, 0};
}

/* The output's slowest axis that is long enough, so that pages are written in order. */
static cut cut_of_strides(const lw_tensor *output) {
    const lw_tensor_facts facts = facts_of(output);
    const int64_t *sizes = output->logical.sizes;
    uint32_t best = 0;
    for (uint32_t axis = 1; axis < output->logical.rank; axis++) {
        const bool both_long = sizes[axis] >= ENOUGH_PIECES && sizes[best] >= ENOUGH_PIECES;
        if (both_long ? facts.strides[axis] > facts.strides[best] : sizes[axis] > sizes[best])
            best = axis;
    }
    return (cut){best, output->logical.rank > 0};
}

static cut choose_cut(const lw_tensor *input, const lw_tensor *output) {
    if (input->physical_kind != LW_TILED)
        return output->physical_kind == LW_TILED ? cut_of_tiles(output) : cut_of_strides(output);
    const cut first = cut_of_tiles(input);
    if (output->physical_kind != LW_TILED)
        return first;
    const cut second = cut_of_tiles(output);
    if (first.axis != second.axis || !first.unit || !second.unit)
        return (cut){0, 0};
    if (first.unit % second.unit == 0)
        return first;
    return second.unit % first.unit == 0 ? second : (cut){0, 0};
}

/* Fails where per-row scales do not allow the cut. */
static bool take_piece(const lw_tensor *whole, uint32_t axis, int64_t start, int64_t count,
                       lw_tensor *piece) {
    if (whole->physical_kind != LW_TILED)
        return lw_slice(whole, axis, start, count, 1, piece, NULL) == LW_OK;
    lw_tensor dense;
    if (lw_lay_out(whole, "GENERIC", NULL, &dense, NULL) != LW_OK ||
        lw_slice(&dense, axis, start, count, 1, &dense, NULL) != LW_OK)
        return false;
    *piece = *whole;
    piece->quant.scheme = LW_QUANT_NONE;
    piece->logical.sizes[axis] = start;
    piece->storage.storage_offset_bytes += (int64_t)facts_of(piece).bytes;
    piece->logical.sizes[axis] = count;
    piece->quant = dense.quant;
    return true;
}

static int64_t piece_length(const lw_tensor *input, const lw_tensor *output, cut where, int64_t pieces) {
    lw_tensor unused;
    if (where.unit == 0)
        return 0;
    const int64_t size = input->logical.sizes[where.axis];
    const int64_t length = (size / pieces / where.unit + 1) * where.unit;
    /* A piece of length 1 can pass where longer ones would not, but the last is never the longest. */
    const bool possible = length < size && take_piece(input, where.axis, 0, length, &unused) &&
                          take_piece(output, where.axis, 0, length, &unused);
    return possible ? length : 0;
}

void convert_in_pieces(const lw_tensor *input, const lw_tensor *output, uint32_t round_mode) {
    const int64_t pieces = (int64_t)((facts_of(input).bytes + facts_of(output).bytes) / PIECE_BYTES);
    if (pieces > 1)
        show_progress("converting", 0, 1);
    const cut where = choose_cut(input, output);
    const int64_t length = pieces > 1 ? piece_length(input, output, where, pieces) : 0;
    const int64_t size = input->logical.sizes[where.axis];
    if (length == 0)
        convert_tensor(NULL, input, output, round_mode);
    for (int64_t start = 0; length && start < size; start += length) {
        const int64_t count = size - start < length ? size - start : length;
        lw_tensor from, to;
        show_progress("converting", (uint64_t)start, (uint64_t)size);
        if (!take_piece(input, where.axis, start, count, &from) ||
            !take_piece(output, where.axis, start, count, &to))
            fail("cannot cut the tensor at index %lld of axis %u", (long long)start, (unsigned)where.axis);
        convert_tensor(NULL, &from, &to, round_mode);
    }
    clear_progress();
}
