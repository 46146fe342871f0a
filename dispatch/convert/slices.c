#include "dispatch/convert/slices.h"

/* Shorter slices lose time to their calls. After longer ones, the lines to fetch overflow the CPU's queue. */
enum { LINES_PER_SLICE = 24, CAST_SOURCE_BYTES = 1536 };

static size_t divide_up(size_t a, size_t b) {
    return (a + b - 1) / b; // NOLINT(clang-analyzer-core.DivideZero): a slice has at least one element
}

LW_INLINE void fetch(lw_cold_run *cold, const size_t lines[2]) {
    for (unsigned side = 0; side < 2; side++)
        if (cold->next[side].runs_left)
            lw_fetch_lines(&cold->next[side], lines[side]);
}

/* One of the two directions in which a kernel's call can be cut. */
typedef struct direction {
    size_t *count;
    size_t unit; /* Slices are multiples of this. */
    ptrdiff_t source_step, target_step, param_step;
} direction;

static direction choose_direction(const lw_convert_stage *stage, unsigned kind, lw_rows *rows,
                                  size_t slices) {
    if (kind == LW_STAGE_TRANSPOSE || kind == LW_STAGE_INTERLEAVE) {
        const size_t bytes = stage->run.count, unit = LW_LINE_BYTES / lw_min_size(bytes, 4);
        if (rows->rows >= rows->count)
            return (direction){&rows->rows, unit, rows->source_stride, (ptrdiff_t)bytes, 0};
        return (direction){&rows->count, unit, (ptrdiff_t)bytes, rows->target_stride, 0};
    }
    if (2 * rows->rows > slices)
        return (direction){&rows->rows, 1, rows->source_stride, rows->target_stride,
                           kind == LW_STAGE_CAST ? stage->cast.param_stride : 0};
    if (kind == LW_STAGE_SHUFFLE) {
        const ptrdiff_t *stride = stage->dims[stage->shuffle.repeat].stride;
        return (direction){&rows->count, 8U * stage->shuffle.group, stride[LW_FROM], stride[LW_TO], 0};
    }
    if (kind == LW_STAGE_CAST) {
        const ptrdiff_t *stride = stage->run.stride;
        return (direction){&rows->count, LW_LINE_BYTES, stride[LW_FROM], stride[LW_TO],
                           stage->cast.per_element ? 4 : 0};
    }
    return (direction){&rows->count, LW_LINE_BYTES, 1, 1, 0};
}

static void run_in_slices(const lw_convert_stage *stage, unsigned kind, lw_rows rows,
                          const lw_operands *operands, ptrdiff_t param_offset, lw_cold_run *cold) {
    const size_t wanted = (cold->lines[LW_FROM] + cold->lines[LW_TO]) / LINES_PER_SLICE + 1;
    const direction along = choose_direction(stage, kind, &rows, wanted);
    const size_t count = *along.count, step = (count / wanted + along.unit) / along.unit * along.unit;
    /* The last slice takes the rest, so that none is too small for its kernel. */
    const size_t slices = count < step ? 1 : count / step;
    const size_t lines[2] = {divide_up(cold->lines[LW_FROM], slices), divide_up(cold->lines[LW_TO], slices)};
    /* Streamed slices must meet between lines. */
    const bool cuts_run = kind == LW_STAGE_STREAM && along.count == &rows.count;
    size_t early = cuts_run ? (uintptr_t)rows.target % LW_LINE_BYTES : 0;
    for (size_t slice = 1, left = count;; slice++, early = 0) {
        fetch(cold, lines);
        const size_t take = *along.count = slice == slices ? left : step - early;
        lw_run_rows(stage, kind, &rows, operands, param_offset);
        if (slice == slices)
            return;
        left -= take;
        rows.source += (ptrdiff_t)take * along.source_step;
        rows.target += (ptrdiff_t)take * along.target_step;
        param_offset += (ptrdiff_t)take * along.param_step;
    }
}

/* Casts each slice into a small buffer, and streams it from there. A slice is a few rows, or part of one. */
static void stream_casts(const lw_convert_stage *stage, lw_rows rows, const lw_operands *operands,
                         ptrdiff_t param_offset, lw_cold_run *cold) {
    const size_t from = (size_t)stage->run.stride[LW_FROM], to = (size_t)stage->run.stride[LW_TO];
    const size_t most = lw_min_size(LW_SLICE_BYTES / to, to > from ? SIZE_MAX : CAST_SOURCE_BYTES / from);
    const size_t height = rows.count < most ? most / rows.count : 1;
    const size_t slices = divide_up(rows.rows, height) * divide_up(rows.count, most);
    const size_t lines[2] = {divide_up(cold->lines[LW_FROM], slices), divide_up(cold->lines[LW_TO], slices)};
    for (size_t row = 0; row < rows.rows; row += height) {
        const uint8_t *source = rows.source + (ptrdiff_t)row * rows.source_stride;
        uint8_t *target = rows.target + (ptrdiff_t)row * rows.target_stride;
        const size_t taken = lw_min_size(height, rows.rows - row);
        ptrdiff_t params = param_offset + (ptrdiff_t)row * stage->cast.param_stride;
        for (size_t left = rows.count; left;) {
            const size_t count = left <= most ? left : most - (uintptr_t)target % LW_LINE_BYTES / to;
            const ptrdiff_t bytes = (ptrdiff_t)(count * to);
            fetch(cold, lines);
            lw_run_rows(stage, LW_STAGE_CAST,
                        &(lw_rows){source, cold->results, rows.source_stride, bytes, taken, count}, operands,
                        params);
            stage->stream(&(lw_rows){cold->results, target, bytes, rows.target_stride, taken, (size_t)bytes},
                          NULL);
            left -= count;
            source += count * from;
            target += bytes;
            params += stage->cast.per_element ? 4 * (ptrdiff_t)count : 0;
        }
    }
}

void lw_pace(const lw_convert_stage *stage, lw_cold_run *cold, size_t calls) {
    const size_t lines = cold->lines[LW_FROM] + cold->lines[LW_TO];
    cold->batch = lw_casts_and_streams(stage) ? 1 : calls * (LINES_PER_SLICE / 2) / (lines + 1) + 1;
    cold->left = 0;
    for (unsigned side = 0; side < 2; side++)
        cold->lines[side] = divide_up(cold->lines[side] * cold->batch, calls);
}

void lw_run_slices(const lw_convert_stage *stage, unsigned kind, const lw_rows *rows,
                   const lw_operands *operands, ptrdiff_t param_offset, lw_cold_run *cold) {
    if (lw_casts_and_streams(stage)) {
        stream_casts(stage, *rows, operands, param_offset, cold);
    } else if (cold->batch == 1) {
        run_in_slices(stage, kind, *rows, operands, param_offset, cold);
    } else {
        fetch(cold, cold->lines);
        cold->left = cold->batch - 1;
        lw_run_rows(stage, kind, rows, operands, param_offset);
    }
}
