/* lanewise plan */
#include "plan.h"
#include "io/csv.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#define MOST_BYTES ((int64_t)1 << 48)

enum {
    ID,
    LOWER,
    UPPER,
    SIZE,
    ALIGNMENT,
    OFFSET,
    MEMORY,
    ALIAS_OF,
    KNOWN_COLUMNS,
    REQUIRED_COLUMNS = ALIGNMENT
};
static const char *const column_names[] = {"id",        "lower",  "upper",  "size",
                                           "alignment", "offset", "memory", "alias_of"};

/* Buffer i is row 1 + i of the table. */
typedef struct job {
    csv_table table;
    size_t columns[KNOWN_COLUMNS];
    named_plan plan;
} job;

static const char *text_of(const job *work, size_t buffer, unsigned column) {
    return cell_text(&work->table, 1 + buffer, work->columns[column]);
}

static int64_t number_of(const job *work, size_t buffer, unsigned column, int64_t least, int64_t most) {
    const bool left_out = column >= REQUIRED_COLUMNS && !*text_of(work, buffer, column);
    return left_out ? 0 : cell_integer(&work->table, 1 + buffer, work->columns[column], least, most);
}

static uint32_t arena_named(job *work, const char *name) {
    named_plan *plan = &work->plan;
    name = *name ? name : "arena";
    uint32_t index = 0;
    while (index < plan->arena_count && strcasecmp(plan->memories[index], name) != 0)
        index++;
    /* Planned apart, the buffers of what is surely one memory would overlap. */
    if (index < plan->arena_count && strcmp(plan->memories[index], name) != 0)
        fail("%s names the memories '%s' and '%s', which differ only in case", work->table.path,
             plan->memories[index], name);
    if (index == MAX_ARENAS)
        fail("%s names more than the limit of %d memories", work->table.path, MAX_ARENAS);
    plan->memories[index] = name;
    plan->arena_count += index == plan->arena_count;
    return index;
}

typedef struct entry {
    const char *id;
    size_t buffer;
} entry;

static int by_id(const void *a, const void *b) {
    return strcmp(((const entry *)a)->id, ((const entry *)b)->id);
}

static void link_aliases(job *work) {
    const csv_table *table = &work->table;
    const size_t count = work->plan.count;
    entry *sorted = allocate((uint64_t)count * sizeof *sorted);
    for (size_t i = 0; i < count; i++)
        sorted[i] = (entry){work->plan.ids[i], i};
    qsort(sorted, count, sizeof *sorted, by_id);
    for (size_t i = 1; i < count; i++)
        if (by_id(&sorted[i - 1], &sorted[i]) == 0)
            fail("%s: lines %zu and %zu both have the id '%s'", table->path,
                 table->lines[1 + sorted[i - 1].buffer], table->lines[1 + sorted[i].buffer], sorted[i].id);
    for (size_t i = 0; i < count; i++) {
        const entry wanted = {text_of(work, i, ALIAS_OF), 0};
        const entry *found = *wanted.id ? bsearch(&wanted, sorted, count, sizeof *sorted, by_id) : NULL;
        if (*wanted.id && !found)
            fail("%s: line %zu: alias_of is '%s', which is no id", table->path, table->lines[1 + i],
                 wanted.id);
        work->plan.buffers[i].alias_of = found ? 1 + (uint32_t)found->buffer : 0;
    }
    free(sorted);
}

static void refuse_total(const job *work) {
    const named_plan *plan = &work->plan;
    const size_t last = plan->count - 1;
    uint64_t sum = 0;
    for (size_t i = 0; i < last; i++)
        sum += plan->buffers[i].size;
    if (last && sum == plan->buffers[last].size && strncasecmp(plan->ids[last], "total", 5) == 0)
        fail("%s: line %zu adds up the others, and is no buffer; remove it", work->table.path,
             work->table.lines[1 + last]);
}

/* When a plan is checked, its offsets are results. Otherwise they are fixed. */
static void read_buffers(job *work, bool checking) {
    named_plan *plan = &work->plan;
    for (unsigned i = 0; i < KNOWN_COLUMNS; i++)
        work->columns[i] = find_column(&work->table, column_names[i]);
    plan->count = work->table.rows;
    plan->buffers = allocate((uint64_t)plan->count * sizeof *plan->buffers);
    plan->ids = (const char **)allocate((uint64_t)plan->count * sizeof *plan->ids);
    for (size_t i = 0; i < plan->count; i++) {
        lw_buffer *buffer = &plan->buffers[i];
        const bool placed = *text_of(work, i, OFFSET);
        plan->ids[i] = text_of(work, i, ID);
        if (!*plan->ids[i] || (checking && !placed))
            fail("%s: line %zu has no %s", work->table.path, work->table.lines[1 + i],
                 *plan->ids[i] ? "offset" : "id");
        buffer->lower = number_of(work, i, LOWER, -INT64_MAX, INT64_MAX);
        buffer->upper = number_of(work, i, UPPER, -INT64_MAX, INT64_MAX);
        buffer->size = (uint64_t)number_of(work, i, SIZE, 0, MOST_BYTES);
        buffer->offset = (uint64_t)number_of(work, i, OFFSET, 0, MOST_BYTES);
        buffer->alignment = (uint32_t)number_of(work, i, ALIGNMENT, 0, UINT32_MAX);
        buffer->flags = placed && !checking ? LW_BUFFER_FIXED : 0;
        buffer->arena = arena_named(work, text_of(work, i, MEMORY));
        lw_arena *arena = &plan->arenas[buffer->arena];
        arena->bytes =
            buffer->offset + buffer->size > arena->bytes ? buffer->offset + buffer->size : arena->bytes;
    }
    if (plan->count == 0)
        arena_named(work, "");
    else
        refuse_total(work);
    link_aliases(work);
}

/* Has the library's messages call the buffers by their ids and lines. Returns the memory of those names. */
static char *name_buffers(const job *work) {
    enum { MOST_ID_BYTES = 64, NAME_BYTES = MOST_ID_BYTES + 28 };
    char *names = allocate((uint64_t)work->plan.count * NAME_BYTES), *next = names;
    for (size_t i = 0; i < work->plan.count; i++) {
        work->plan.buffers[i].name = (uintptr_t)next;
        next += 1 + snprintf(next, NAME_BYTES, "'%.*s' (line %zu)", MOST_ID_BYTES, work->plan.ids[i],
                             work->table.lines[1 + i]);
    }
    return names;
}

static void print_row(const job *work, size_t buffer) {
    const lw_buffer *found = &work->plan.buffers[buffer];
    const int64_t numbers[] = {[LOWER] = found->lower, found->upper, (int64_t)found->size, found->alignment};
    for (size_t column = 0; column < work->table.columns; column++) {
        unsigned known = LOWER;
        while (known <= ALIGNMENT && work->columns[known] != column)
            known++;
        const char *text = cell_text(&work->table, 1 + buffer, column);
        if (column == work->columns[OFFSET] || !*cell_text(&work->table, 0, column))
            continue;
        if (known <= ALIGNMENT && *text)
            printf("%lld", (long long)numbers[known]);
        else
            print_cell(text);
        putchar(',');
    }
    printf("%llu\n", (unsigned long long)found->offset);
}

static void print_table(const job *work) {
    for (size_t column = 0; column < work->table.columns; column++) {
        const char *name = cell_text(&work->table, 0, column);
        for (unsigned known = 0; known < KNOWN_COLUMNS; known++)
            name = work->columns[known] == column ? column_names[known] : name;
        if (column != work->columns[OFFSET] && *name) {
            print_cell(name);
            putchar(',');
        }
    }
    puts(column_names[OFFSET]);
    for (size_t i = 0; i < work->plan.count; i++)
        print_row(work, i);
}

static void summarize(const named_plan *plan, size_t index, bool checking) {
    const lw_arena *arena = &plan->arenas[index];
    size_t count = 0;
    for (size_t i = 0; i < plan->count; i++)
        count += plan->buffers[i].arena == index;
    char verdict[96] = "the plan is valid";
    if (!checking)
        snprintf(verdict, sizeof verdict, "%.3f times the lower bound of %llu",
                 arena->lower_bound ? (double)arena->bytes / (double)arena->lower_bound : 1,
                 (unsigned long long)arena->lower_bound);
    note("%s: %zu buffer%s in %llu bytes, %s", plan->memories[index], count, count == 1 ? "" : "s",
         (unsigned long long)arena->bytes, verdict);
}

static int64_t option_number(const arguments *given, const char *name, int64_t most) {
    const setting found = get_option(given, name);
    int64_t value = 0;
    if (found.text && parse_integers(&found, 1, most, 1, &value) == 0)
        fail_usage("%s needs a number", found.flag);
    return value;
}

static void run(const arguments *given) {
    const bool checking = get_option(given, "check").text;
    const uint64_t capacity = (uint64_t)option_number(given, "capacity", MOST_BYTES);
    const uint32_t effort = (uint32_t)option_number(given, "effort", 100000);
    const char *picture = get_option(given, "svg").text;
    const input_file file = open_input(given->operands[0]);
    if (picture) {
        check_output(picture);
        keep_notes_out_of(picture);
    }
    job work = {.table = read_csv(&file, column_names, REQUIRED_COLUMNS, LW_MAX_BUFFERS)};
    named_plan *plan = &work.plan;
    read_buffers(&work, checking);
    for (size_t i = 0; i < plan->arena_count; i++) {
        plan->arenas[i].goal = capacity;
        plan->arenas[i].effort = effort;
    }
    char *names = name_buffers(&work);
    check(checking ? lw_check_plan(plan->buffers, plan->count, plan->arenas, plan->arena_count, &last_error)
                   : lw_plan_arenas(plan->buffers, plan->count, plan->arenas, plan->arena_count, &last_error),
          work.table.path);
    if (picture)
        draw_plan(plan, picture);
    if (!checking && !(picture && is_standard_output(picture)))
        print_table(&work);
    for (size_t i = 0; i < plan->arena_count; i++)
        summarize(plan, i, checking);
    for (size_t i = 0; capacity && i < plan->arena_count; i++)
        if (plan->arenas[i].bytes > capacity)
            fail("%s: the plan does not fit the capacity of %llu bytes", plan->memories[i],
                 (unsigned long long)capacity);
    free(names);
    free(plan->buffers);
    free((void *)plan->ids);
    free_csv(&work.table);
    close_input(&file);
}

static const option options[] = {
    {"svg", "FILE", "Also draw the arena", false},
    {"capacity", "BYTES", "Stop at a plan that fits, and give status 1 if none was found", false},
    {"effort", "PERCENT", "More or less search than the usual 100", false},
    {"check", NULL, "Verify the file's own offsets instead of planning", false},
};

const subcommand plan_command = {
    .name = "plan",
    .operands = "FILE.csv",
    .summary = "Give offsets in an arena to buffers with known lifetimes",
    .least_operands = 1,
    .most_operands = 1,
    .options = options,
    .option_count = COUNT_OF(options),
    .notes = "The columns are id, lower, upper and size, as MiniMalloc has them; a buffer is alive from "
             "lower up to,\n"
             "but not at, upper. These may be added: alignment, offset (fixed), memory, alias_of (an id).\n"
             "The table is printed with an offset column, and the summary goes to standard error.\n",
    .run = run,
};
