/* Tiles that do not nest would make hundreds of pieces, each of which visits the whole tensor for parts of
 * cache lines. Instead, a few tiles of the target at a time are put together from the rectangles that they
 * share with tiles of the source.
 *
 * Columns are the last axis that either side cuts into tiles, and rows the axis before it. An element takes
 * in the axes after the columns. */
#include "dispatch/convert/retile.h"

#include "abi/base/checked.h"
#include "dispatch/call/tasks.h"
#include "dispatch/convert/prefetch.h"
#include "dispatch/convert/tiles.h"

enum {
    BUFFER_BYTES = 9216,
    GROUP_BYTES = 4096,
    MAX_STRIPS = 8,
    BYTES_PER_NANOSECOND = 16,
    ITEMS_PER_TASK = 8
};

typedef struct job {
    const lw_conversion *conversion;
    unsigned row_axis, column_axis;
    size_t values;                /* In an element. */
    size_t columns, widths[2];    /* Of the tensor, and of each side's tiles. */
    size_t most_rows, most_tiles; /* Of a group. */
    int64_t rows, rows_per_item;  /* Counted through all earlier axes. */
    lw_convert_fn copy, store;
} job;

/* One side's tiles along some rows. Index 1 is for a last tile that is cut short. */
typedef struct strip {
    ptrdiff_t start[2], row_stride[2];
    ptrdiff_t tile_stride;
    size_t whole_tiles, rows;
} strip;

/* The strides of the two kinds of tile in a strip, kept for as long as they hold. */
typedef struct known_strides {
    unsigned cut;
    lw_tile_strides kinds[2];
} known_strides;

/* `place` has the coordinates up to the first row. The strip ends with its tiles, or sooner. */
static strip find_strip(const job *work, unsigned side, const int64_t *place, size_t most_rows,
                        known_strides *known) {
    const lw_view *view = work->conversion->view[side];
    const unsigned columns = work->column_axis;
    unsigned cut = 0;
    for (unsigned axis = 0; axis < view->rank; axis++)
        if (axis != columns && (axis < columns ? place[axis] : 0) >= lw_whole_tiles_end(view, axis))
            cut |= 1U << axis;
    strip found = {.whole_tiles =
                       (size_t)lw_ceil_div(lw_whole_tiles_end(view, columns), view->tile_sizes[columns])};
    for (unsigned kind = 0; kind < 2; kind++) {
        const lw_tile_strides *strides = &known->kinds[kind];
        if (cut != known->cut)
            lw_find_tile_strides(view, cut | kind << columns, &known->kinds[kind]);
        for (unsigned axis = 0; axis < columns; axis++)
            found.start[kind] +=
                (ptrdiff_t)(place[axis] / view->tile_sizes[axis]) * strides->axis[axis].tile +
                (ptrdiff_t)(place[axis] % view->tile_sizes[axis]) * strides->axis[axis].block;
        found.row_stride[kind] = strides->axis[work->row_axis].block;
    }
    known->cut = cut;
    const int64_t height = view->tile_sizes[work->row_axis];
    found.rows = lw_min_size((size_t)(height - place[work->row_axis] % height), most_rows);
    found.tile_stride = known->kinds[0].axis[columns].tile;
    found.start[1] += (ptrdiff_t)found.whole_tiles * known->kinds[1].axis[columns].tile;
    return found;
}

static ptrdiff_t tile_offset(const strip *tiles, size_t tile) {
    return tile < tiles->whole_tiles ? tiles->start[0] + (ptrdiff_t)tile * tiles->tile_stride
                                     : tiles->start[1];
}

/* Rows that lie in one strip of the target. */
typedef struct band {
    strip target, sources[MAX_STRIPS];
    size_t source_count;
} band;

static void find_band(const job *work, int64_t row, int64_t end, known_strides known[2], band *rows) {
    const int64_t *sizes = work->conversion->view[LW_TO]->sizes;
    int64_t place[LW_MAX_RANK], rest = row, *y = &place[work->row_axis];
    for (unsigned axis = work->column_axis; axis--;)
        place[axis] = lw_take_digit(&rest, sizes[axis]);
    const size_t left = (size_t)lw_min(end - row, sizes[work->row_axis] - *y);
    rows->target = find_strip(work, LW_TO, place, lw_min_size(left, work->most_rows), &known[LW_TO]);
    size_t taken = 0;
    for (rows->source_count = 0; rows->source_count < MAX_STRIPS && taken < rows->target.rows;
         rows->source_count++) {
        strip *source = &rows->sources[rows->source_count];
        *source = find_strip(work, LW_FROM, place, rows->target.rows - taken, &known[LW_FROM]);
        taken += source->rows;
        *y += (int64_t)source->rows;
    }
    rows->target.rows = taken;
}

/* Neighbouring tiles of the target in one band, of which `width` columns each are used. */
typedef struct group {
    const band *rows;
    size_t first, tiles, width;
} group;

static group group_at(const job *work, const band *rows, size_t first) {
    const size_t width = work->widths[LW_TO], left = work->columns - first * width;
    return left < width ? (group){rows, first, 1, left}
                        : (group){rows, first, lw_min_size(left / width, work->most_tiles), width};
}

/* Where a group goes, as the rows of a kernel that counts values. */
static lw_rows target_of(const job *work, const group *at) {
    const strip *tiles = &at->rows->target;
    const size_t row_values = at->width * work->values, tile_values = tiles->rows * row_values;
    lw_rows rows = {.target = work->conversion->target + tile_offset(tiles, at->first),
                    .rows = 1,
                    .count = at->tiles * tile_values};
    if (at->width < work->widths[LW_TO] && at->first < tiles->whole_tiles) {
        rows.rows = tiles->rows;
        rows.count = row_values;
        rows.target_stride = tiles->row_stride[0];
    } else if (tiles->tile_stride != (ptrdiff_t)(tile_values * work->conversion->bytes[LW_TO])) {
        rows.rows = at->tiles;
        rows.count = tile_values;
        rows.target_stride = tiles->tile_stride;
    }
    return rows;
}

/* The tiles of the source that begin in a group, and the lines that its stores share with others. */
static void fetch_group(const job *work, const group *at) {
    const size_t width = work->widths[LW_FROM], first = at->first * work->widths[LW_TO];
    const size_t first_tile = (first + width - 1) / width, end = first + at->tiles * at->width;
    for (const strip *source = at->rows->sources; source < at->rows->sources + at->rows->source_count;
         source++) {
        for (size_t tile = first_tile; tile * width < end; tile++) {
            const uintptr_t start = (uintptr_t)(work->conversion->source + tile_offset(source, tile));
            const size_t bytes = source->rows * (size_t)source->row_stride[tile >= source->whole_tiles];
            for (uintptr_t line = start - start % LW_LINE_BYTES; line < start + bytes; line += LW_LINE_BYTES)
                lw_fetch(line);
        }
    }
    const lw_rows rows = target_of(work, at);
    for (ptrdiff_t row = 0; row < (ptrdiff_t)rows.rows; row++)
        lw_fetch_ends((uintptr_t)(rows.target + row * rows.target_stride),
                      rows.count * work->conversion->bytes[LW_TO]);
}

/* Writes a group's tiles in the source's dtype, `tile_bytes` apart. */
static void gather(const job *work, const group *at, uint8_t *tiles, size_t tile_bytes, size_t row_bytes) {
    const size_t bytes = work->values * work->conversion->bytes[LW_FROM], width = work->widths[LW_FROM];
    const size_t first = at->first * work->widths[LW_TO];
    for (const strip *source = at->rows->sources; source < at->rows->sources + at->rows->source_count;
         source++) {
        size_t from_tile = first / width, from = first % width;
        for (size_t tile = 0, to = 0; tile < at->tiles;) {
            const size_t count = lw_min_size(width - from, at->width - to);
            work->copy(&(lw_rows){work->conversion->source + tile_offset(source, from_tile) + from * bytes,
                                  tiles + tile * tile_bytes + to * bytes,
                                  source->row_stride[from_tile >= source->whole_tiles], (ptrdiff_t)row_bytes,
                                  source->rows, count * bytes},
                       NULL);
            from += count, to += count;
            if (from == width)
                from_tile++, from = 0;
            if (to == at->width)
                tile++, to = 0;
        }
        tiles += source->rows * row_bytes;
    }
}

static void convert_group(const job *work, const group *at) {
    _Alignas(LW_LINE_BYTES) uint8_t gathered[BUFFER_BYTES], floats[BUFFER_BYTES], results[BUFFER_BYTES];
    const lw_conversion *conversion = work->conversion;
    const strip *tiles = &at->rows->target;
    lw_rows rows = target_of(work, at);
    if (conversion->route == LW_ROUTE_BITS && !conversion->stream) {
        gather(work, at, rows.target, (size_t)tiles->tile_stride,
               (size_t)tiles->row_stride[at->first >= tiles->whole_tiles]);
        return;
    }
    const size_t row_bytes = at->width * work->values * conversion->bytes[LW_FROM];
    gather(work, at, gathered, tiles->rows * row_bytes, row_bytes);
    rows.source = gathered;
    if (conversion->route != LW_ROUTE_BITS) {
        lw_cast_run(conversion, gathered, floats, results, rows.rows * rows.count);
        rows.source = results;
    }
    rows.count *= conversion->bytes[LW_TO];
    rows.source_stride = (ptrdiff_t)rows.count;
    work->store(&rows, NULL);
}

/* Each group is found, and out of cache fetched, before the one before it is converted. */
static void run_item(const void *argument, size_t task, size_t item) {
    (void)task;
    const job *work = argument;
    int64_t row = (int64_t)item * work->rows_per_item;
    const int64_t end = lw_min(row + work->rows_per_item, work->rows);
    known_strides known[2];
    known[LW_FROM].cut = known[LW_TO].cut = ~0U;
    band bands[2];
    group waiting = {NULL, 0, 0, 0};
    for (unsigned turn = 0; row < end; row += (int64_t)bands[turn].target.rows, turn = !turn) {
        find_band(work, row, end, known, &bands[turn]);
        for (size_t tile = 0; tile * work->widths[LW_TO] < work->columns; tile += waiting.tiles) {
            const group next = group_at(work, &bands[turn], tile);
            if (work->conversion->stream)
                fetch_group(work, &next);
            if (waiting.rows)
                convert_group(work, &waiting);
            waiting = next;
        }
    }
    if (waiting.rows)
        convert_group(work, &waiting);
    if (work->conversion->stream)
        lw_find_kernel(work->conversion->tiers, LW_SLOT_FENCE).run(NULL, NULL);
}

static bool has_plain_tiles(const lw_view *view) {
    bool plain = view->kind == LW_TILED && !((view->tile_flags & LW_BYTE_PLANES) && view->type->bytes > 1);
    for (unsigned axis = 0; plain && axis < view->rank; axis++)
        plain = view->inner_block[axis] == 1;
    return plain;
}

static bool is_whole(const lw_view *view, unsigned axis) {
    return view->tile_sizes[axis] == view->sizes[axis];
}

static bool nests(const lw_view *const *views, unsigned axis) {
    const int64_t a = views[LW_FROM]->tile_sizes[axis], b = views[LW_TO]->tile_sizes[axis];
    return lw_max(a, b) >= views[LW_TO]->sizes[axis] || a % b == 0 || b % a == 0;
}

/* False if the layouts do not call for this, or a row of a tile would not fit the buffers. */
static bool plan_job(job *work) {
    const lw_conversion *conversion = work->conversion;
    const lw_view *const *views = conversion->view, *output = views[LW_TO];
    unsigned axis = output->rank;
    int64_t values = 1;
    for (; axis && is_whole(views[LW_FROM], axis - 1) && is_whole(output, axis - 1); axis--)
        values *= output->sizes[axis - 1];
    if (axis < 2 || (nests(views, axis - 1) && nests(views, axis - 2)))
        return false;
    const unsigned columns = work->column_axis = axis - 1;
    const int64_t widest = lw_max(lw_max(conversion->bytes[LW_FROM], conversion->bytes[LW_TO]),
                                  conversion->route == LW_ROUTE_FLOAT ? 4 : 1);
    const int64_t row_bytes = lw_product(lw_product(values, output->tile_sizes[columns]), widest);
    if (row_bytes > BUFFER_BYTES)
        return false;
    work->row_axis = columns - 1;
    work->values = (size_t)values;
    work->columns = (size_t)output->sizes[columns];
    for (unsigned side = 0; side < 2; side++)
        work->widths[side] = (size_t)lw_min(views[side]->tile_sizes[columns], output->sizes[columns] + 1);
    work->most_rows = (size_t)lw_min(output->tile_sizes[work->row_axis], BUFFER_BYTES / row_bytes);
    work->most_tiles = (size_t)lw_max(GROUP_BYTES / (row_bytes * (int64_t)work->most_rows), 1);
    work->rows = output->elements / values / output->sizes[columns];
    return true;
}

bool lw_retile(const lw_call *call, const lw_conversion *conversion) {
    const lw_view *input = conversion->view[LW_FROM], *output = conversion->view[LW_TO];
    job work = {.conversion = conversion};
    if (!has_plain_tiles(input) || !has_plain_tiles(output) ||
        (conversion->route != LW_ROUTE_BITS && !lw_has_one_pair(conversion)) || !plan_job(&work))
        return false;
    work.copy = lw_find_kernel(conversion->tiers, LW_SLOT_COPY).run;
    work.store = conversion->stream ? lw_find_kernel(conversion->tiers, LW_SLOT_STREAM).run : work.copy;
    const size_t tasks = lw_task_count(call, output->elements * (input->type->bytes + output->type->bytes) /
                                                 BYTES_PER_NANOSECOND);
    const int64_t share = tasks > 1 ? lw_ceil_div(work.rows, (int64_t)tasks * ITEMS_PER_TASK) : work.rows;
    work.rows_per_item = lw_round_up(share, (int64_t)work.most_rows);
    lw_run_items(call, tasks, (size_t)lw_ceil_div(work.rows, work.rows_per_item), run_item, &work);
    return true;
}
