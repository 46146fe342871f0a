#include "dispatch/layer/blocking.h"

#include "dispatch/call/tasks.h"

typedef struct grid {
    const lw_blocking *blocking;
    int64_t blocks, parts; /* In a run of rows, and in a section. */
} grid;

static void run_item(const void *argument, size_t task, size_t item) {
    const grid *items = argument;
    const lw_blocking *blocking = items->blocking;
    uint8_t *scratch = blocking->scratch + task * blocking->task_bytes;
    int64_t rest = (int64_t)item;
    const size_t first =
        LW_FIRMWARE ? 0 : (size_t)lw_take_digit(&rest, items->parts) * blocking->part_columns;
    const int64_t section = lw_take_digit(&rest, blocking->sections);
    const int64_t row = lw_take_digit(&rest, items->blocks) * (int64_t)blocking->block_rows;
    const int64_t first_row = rest * blocking->run_rows + row;

    lw_loaded_rows *rows = (lw_loaded_rows *)scratch;
    if (rows->first != first_row || rows->section != section) {
        *rows = (lw_loaded_rows){first_row, section,
                                 (size_t)lw_min((int64_t)blocking->block_rows, blocking->run_rows - row)};
        blocking->load(blocking->job, scratch);
    }
    const size_t start = (size_t)section * blocking->section_columns;
    blocking->multiply(blocking->job, scratch, start + first,
                       start + lw_min_size(first + blocking->part_columns, blocking->section_columns));
}

void lw_run_many_blocks(const lw_call *call, const lw_blocking *blocking) {
    for (size_t task = 0; task < blocking->tasks; task++) {
        uint8_t *scratch = blocking->scratch + task * blocking->task_bytes;
        if (blocking->start)
            blocking->start(blocking->job, scratch);
        ((lw_loaded_rows *)scratch)->first = -1;
    }
    /* Firmware has one thread, and so never splits the columns. */
    const bool splits = !LW_FIRMWARE && blocking->part_columns < blocking->section_columns;
    const grid items = {
        blocking, lw_ceil_div(blocking->run_rows, (int64_t)blocking->block_rows),
        splits ? lw_ceil_div((int64_t)blocking->section_columns, (int64_t)blocking->part_columns) : 1};
    lw_run_items(call, blocking->tasks,
                 (size_t)(blocking->runs * items.blocks * blocking->sections * items.parts), run_item,
                 &items);
}
