/* How tasks share the units of attention. */
#include "dispatch/call/tasks.h"
#include "dispatch/convert/box.h"
#include "dispatch/ops/attention/unit.h"

/* Lengths were checked when they were bound. The clamps keep to the buffers even if they change meanwhile. */
static int64_t past_of(const lw_attention_plan *plan, int64_t batch) {
    const int64_t past =
        lw_read_length(plan->tiers, &plan->views[LW_PAST_LENGTHS], batch, plan->params.past_length);
    return lw_max(
        0, lw_min(past, plan->cached ? plan->positions - plan->views[LW_KEY].sizes[2] : LW_MAX_ELEMENTS));
}

/* `place` picks the scratch for its scores. */
static void open_unit(const lw_attention_plan *plan, size_t task, size_t index, size_t place, unit *u) {
    int64_t rest = (int64_t)index;
    u->plan = plan;
    u->own = plan->scratch + task * plan->task_bytes;
    u->query = lw_take_digit(&rest, plan->query_blocks) * (int64_t)plan->unit_queries;
    const int64_t member = lw_take_digit(&rest, plan->head_blocks) * (int64_t)plan->unit_heads;
    u->key_head = lw_take_digit(&rest, plan->key_heads);
    u->batch = rest;
    u->head = u->key_head * plan->group + member;
    u->queries = (size_t)lw_min((int64_t)plan->unit_queries, plan->queries - u->query);
    u->heads = (size_t)lw_min((int64_t)plan->unit_heads, plan->group - member);
    u->rows = u->heads * u->queries;

    const int64_t past = past_of(plan, u->batch);
    const int64_t held = plan->views[LW_KEY].sizes[2] + (plan->cached ? past : 0);
    u->length =
        lw_max(0, lw_min(held, lw_read_length(plan->tiers, &plan->views[LW_KEY_LENGTHS], u->batch, held)));
    if (plan->mask_positions != LW_ANY_SIZE)
        u->length = lw_min(u->length, plan->mask_positions);
    u->position = past + u->query;
    u->keys = (span){keys_seen(u, 0).from & -LW_KEY_BLOCK, keys_seen(u, u->queries - 1).to};
    uint8_t *shared = plan->scratch + plan->tasks * plan->task_bytes + place * plan->unit_bytes;
    u->normalizers = (float *)shared;
    u->scores = (float *)(shared + plan->scores);
}

/* Part `part` of `parts` of a span, cut at multiples of LW_KEY_BLOCK from its start. */
static span part_of(span whole, size_t part, size_t parts) {
    const int64_t step = lw_round_up(lw_ceil_div(whole.to - whole.from, (int64_t)parts), LW_KEY_BLOCK);
    const int64_t from = lw_min(whole.to, whole.from + (int64_t)part * step);
    return (span){from, lw_min(whole.to, from + step)};
}

/* Stores the new keys and values of one key head. */
static void append(const void *argument, size_t task, size_t item) {
    const lw_attention_plan *plan = argument;
    uint8_t *own = plan->scratch + task * plan->task_bytes;
    const int64_t batch = (int64_t)item / plan->key_heads, head = (int64_t)item % plan->key_heads;
    const int64_t past = past_of(plan, batch), count = plan->views[LW_KEY].sizes[2];
    const int64_t step = (int64_t)(plan->unit_queries * plan->unit_heads);
    for (unsigned which = LW_KEY; which <= LW_VALUE; which++) {
        for (int64_t at = 0; at < count; at += step) {
            const lw_view *view = &plan->views[which];
            lw_slab slab = {
                view, {batch, head, at}, (size_t)lw_min(step, count - at), (size_t)view->sizes[3]};
            const lw_float_rows floats =
                lw_fetch_slab(plan->tiers, &slab, own + plan->rows, own + plan->narrow);
            slab.view = lw_attended_view(plan, which);
            slab.origin[2] += past;
            lw_write_slab(plan->tiers, &slab, &floats);
        }
    }
}

enum { APPEND = 1, SCORE = 2, WEIGH = 4, SUM = 8 };

/* Each task takes `whole` units through all steps. Any after those are shared: each of their `parts` is an
 * item, which takes only `part_steps`. */
typedef struct job {
    const lw_attention_plan *plan;
    size_t tasks, whole, parts;
    size_t items; /* For each task: its whole units, and then its parts. */
    unsigned whole_steps, part_steps;
    bool by_columns; /* Otherwise parts sum by rows. */
} job;

static void run_item(const void *argument, size_t task, size_t item) {
    const job *work = argument;
    const lw_attention_plan *plan = work->plan;
    size_t index = item, place = task, part = 0, parts = 1;
    unsigned steps = work->whole_steps;
    if (work->parts) {
        const size_t share = item / work->items, turn = item % work->items;
        const size_t own = work->whole_steps ? work->whole : 0;
        index = share * work->whole + turn;
        if (turn >= own) {
            const size_t piece = share * (work->items - own) + turn - own;
            parts = work->parts;
            part = piece % parts;
            index = work->tasks * work->whole + piece / parts;
            place = plan->tasks + piece / parts;
            steps = work->part_steps;
        }
    }
    unit u;
    open_unit(plan, task, index, place, &u);
    const span columns = {0, (int64_t)plan->value_size};
    const size_t from_row = u.rows * part / parts, to_row = u.rows * (part + 1) / parts;
    if (steps & APPEND)
        append(plan, task, index);
    if (steps & SCORE)
        lw_score_keys(&u, part_of(u.keys, part, parts));
    if (steps & WEIGH)
        lw_weigh_rows(&u, from_row, to_row);
    if ((steps & SUM) && work->by_columns)
        lw_sum_values(&u, 0, u.rows, part_of(columns, part, parts));
    else if (steps & SUM)
        lw_sum_values(&u, from_row, to_row, columns);
}

static void run_step(const lw_call *call, job *work, unsigned part_steps, size_t items) {
    work->part_steps = part_steps;
    work->items = items;
    lw_run_items(call, work->tasks, work->tasks * items, run_item, work);
    work->whole_steps = 0;
}

/* Splitting the sums by columns halves what each task reads, but takes another step and needs wide values. */
static void run_shared(const lw_call *call, job *work, size_t left) {
    const size_t pieces = left * work->parts / work->tasks;
    work->whole = (size_t)work->plan->units / work->tasks;
    work->by_columns = work->plan->value_size >= work->parts * LW_FLOAT_STRIP;
    run_step(call, work, SCORE, work->whole + pieces);
    if (work->by_columns)
        run_step(call, work, WEIGH, pieces);
    run_step(call, work, work->by_columns ? SUM : WEIGH | SUM, pieces);
}

/* Roughly, on one core. Reading a key costs as much as multiplying it by two or three rows. */
static int64_t unit_nanoseconds(const lw_attention_plan *plan) {
    const int64_t rows = (int64_t)(plan->unit_queries * plan->unit_heads);
    const int64_t keys = lw_min(plan->mean_length, (int64_t)plan->score_stride) + 8;
    return lw_product(keys, (int64_t)(plan->size + plan->value_size) * (2 * rows + 5)) / 2 /
           plan->gemm->macs_per_ns;
}

/* Less than a unit's time, since its operands may have to move to another core. Caches that are read in place
 * are different: a model's weights have evicted them since the last token, so they come from memory. */
static int64_t gain_nanoseconds(const lw_attention_plan *plan, int64_t each) {
    return plan->cached && !plan->key_store.slots ? each : each / 6;
}

void lw_run_attention(const lw_call *call, const lw_attention_plan *plan) {
    enum { WORTH_SHARING = 40000 }; /* Nanoseconds. The scores must then move from core to core. */
    const size_t units = (size_t)plan->units;
    const int64_t each = unit_nanoseconds(plan);
    job work = {
        plan,
        lw_min_size(plan->tasks, lw_task_count(call, lw_product(gain_nanoseconds(plan, each), plan->units))),
        .whole_steps = SCORE | WEIGH | SUM};
    const size_t left = units % work.tasks;
    if (left && left <= plan->shared_units && units / LW_UNITS_PER_TASK < work.tasks && each >= WORTH_SHARING)
        work.parts = work.tasks / (size_t)lw_gcd((int64_t)work.tasks, (int64_t)left);

    /* A key head that has one unit is best stored by the core that reads it next. */
    const size_t key_heads =
        plan->cached && plan->views[LW_KEY].elements ? (size_t)(plan->batch * plan->key_heads) : 0;
    if (units == key_heads && !work.parts)
        work.whole_steps |= APPEND;
    else
        lw_run_items(call, lw_min_size(work.tasks, lw_task_count(call, plan->views[LW_KEY].elements)),
                     key_heads, append, plan);
    for (size_t task = 0; task < work.tasks; task++) {
        uint8_t *own = plan->scratch + task * plan->task_bytes;
        memset(own + plan->key_store.tags, 0, plan->key_store.slots * sizeof(lw_strip_tag));
        memset(own + plan->value_store.tags, 0, plan->value_store.slots * sizeof(lw_strip_tag));
    }
    if (work.parts)
        run_shared(call, &work, left);
    else
        lw_run_items(call, work.tasks, units, run_item, &work);
    if (units)
        lw_zero_padding(&plan->views[LW_ATTENDED]);
}
