/* ROTARY: turns pairs of each row's elements by the angles of the row's position. */
#include "abi/base/checked.h"
#include "abi/tensor/checks.h"
#include "abi/tensor/overlap.h"
#include "dispatch/convert/box.h"
#include "dispatch/convert/pair.h"
#include "dispatch/ops/ops.h"
#include "dispatch/rows/auxiliary.h"
#include "kernels/transformer.h"

#include <lanewise/transformer.h>

static const lw_rotary_kernel *const kernels[] = {LW_ROTARY_KERNELS(LW_ROW)};

enum { OUTPUT, INPUT, POSITIONS };
enum { COS, SIN, TABLES };

typedef struct rotary {
    lw_sweep sweep; /* Of the output and the input. The positions take the place of a third view. */
    lw_auxiliary tables[TABLES];
    int64_t batches, heads, tokens;
    bool listed;          /* Each token has its own element of `positions`. */
    bool heads_are_inner; /* The sweep takes all heads of a token, and then the next token. */
    bool interleaved;
    uint32_t offset;
    const lw_rotary_kernel *kernel;
    lw_tiers tiers;
} rotary;

static lw_status open_tables(const lw_call *call, rotary *job) {
    const lw_view *input = &job->sweep.views[INPUT];
    lw_view *cos = &job->tables[COS].view, *sin = &job->tables[SIN].view;
    LW_TRY(lw_open_floats(call, LW_MEMBER(rotary, cos), LW_VIEW_INPUT, cos));
    LW_TRY(lw_open_floats(call, LW_MEMBER(rotary, sin), LW_VIEW_INPUT, sin));
    if (cos->rank != 2)
        return LW_REFUSE(&call->report, "cos.rank is %u, but must be 2: [positions, pairs]",
                         (unsigned)cos->rank);
    const int64_t size = input->sizes[input->rank - 1];
    if (cos->sizes[1] == 0 || cos->sizes[1] > size / 2)
        return LW_REFUSE(&call->report,
                         "cos.sizes[1] is %lld, but must be from 1 to half of input's last size, %lld",
                         (long long)cos->sizes[1], (long long)size);
    return lw_check_pair(call, cos, sin, LW_ROUND_DEFAULT, "");
}

static lw_status open_positions(const lw_call *call, rotary *job) {
    const lw_report *report = &call->report;
    lw_view *positions = &job->sweep.views[POSITIONS];
    LW_TRY(lw_open_tensor(call, LW_MEMBER(rotary, positions), LW_VIEW_OPTIONAL | LW_VIEW_IGNORE_QUANT,
                          positions));
    job->listed = positions->dtype != LW_ABSENT && positions->rank > 0;
    LW_TRY(lw_check_dtype(positions, LW_INT32, LW_INT64, report));
    if (!job->listed)
        return LW_OK;
    if (positions->rank > 2)
        return LW_REFUSE(report, "positions.rank is %u, but must be at most 2: [batch, sequence]",
                         (unsigned)positions->rank);
    const unsigned last = positions->rank - 1;
    if (positions->sizes[last] != job->tokens)
        return LW_REFUSE(report, "positions.sizes[%u] is %lld, but input has a sequence of %lld", last,
                         (long long)positions->sizes[last], (long long)job->tokens);
    if (last && positions->sizes[0] != job->batches)
        return LW_REFUSE(report, "positions.sizes[0] is %lld, but input has a batch of %lld",
                         (long long)positions->sizes[0], (long long)job->batches);
    return LW_OK;
}

static lw_status open_command(const lw_call *call, rotary *job) {
    struct {
        uint32_t pairing, offset;
    } given;
    lw_read_params(call, offsetof(lw_rotary_command, pairing), &given, sizeof given);
    if (given.pairing > LW_ROTARY_INTERLEAVED)
        return LW_REFUSE(&call->report, "pairing is %u, but must be 0 (halves) or 1 (interleaved)",
                         (unsigned)given.pairing);
    const lw_view *input = &job->sweep.views[INPUT];
    LW_TRY(lw_open_floats(call, LW_MEMBER(rotary, input), LW_VIEW_INPUT, &job->sweep.views[INPUT]));
    if (input->rank < 2 || input->rank > 4)
        return LW_REFUSE(&call->report,
                         "input.rank is %u, but must be from 2 to 4: [batch, heads, sequence, size]",
                         (unsigned)input->rank);
    job->tokens = input->sizes[input->rank - 2];
    job->heads = input->rank > 2 ? input->sizes[input->rank - 3] : 1;
    job->batches = input->rank > 3 ? input->sizes[0] : 1;
    LW_TRY(open_tables(call, job));
    LW_TRY(open_positions(call, job));
    LW_TRY(lw_open_floats(call, LW_MEMBER(rotary, output), LW_VIEW_OUTPUT, &job->sweep.views[OUTPUT]));
    job->interleaved = given.pairing == LW_ROTARY_INTERLEAVED;
    job->offset = given.offset;
    job->tiers = call->tiers;
    LW_PICK(job->kernel, kernels, call->tiers);
    return lw_check_pair(call, input, &job->sweep.views[OUTPUT], LW_ROUND_DEFAULT, "");
}

static void swap(int64_t *pair) {
    const int64_t first = pair[0];
    pair[0] = pair[1];
    pair[1] = first;
}

/* A sweep takes rows in row-major order. Where the heads lie inside the tokens in memory, the two axes change
 * places. */
static void follow_memory(rotary *job) {
    lw_view *views[] = {&job->sweep.views[OUTPUT], &job->sweep.views[INPUT]};
    job->heads_are_inner = job->tokens == 1;
    if (job->tokens < 2 || job->heads < 2 || job->sweep.views[OUTPUT].elements == 0 ||
        job->sweep.views[OUTPUT].kind != LW_STRIDED || job->sweep.views[INPUT].kind != LW_STRIDED)
        return;
    const unsigned heads = job->sweep.views[OUTPUT].rank - 3;
    job->heads_are_inner = lw_magnitude(job->sweep.views[OUTPUT].strides[heads]) <
                           lw_magnitude(job->sweep.views[OUTPUT].strides[heads + 1]);
    for (unsigned i = 0; i < 2 && job->heads_are_inner; i++) {
        swap(views[i]->sizes + heads);
        swap(views[i]->stored_sizes + heads);
        swap(views[i]->strides + heads);
    }
}

/* The element of `positions` for a token, or 0 if there are none. */
static int64_t stored_position(const rotary *job, int64_t batch, int64_t token) {
    const lw_view *view = &job->sweep.views[POSITIONS];
    if (view->dtype == LW_ABSENT)
        return 0;
    const int64_t index[2] = {view->rank == 2 ? batch : token, token};
    return lw_read_integer(job->tiers, view, index);
}

static lw_status check_positions(const lw_call *call, const rotary *job) {
    const int64_t rows = job->tables[COS].view.sizes[0], span = job->listed ? 1 : job->tokens;
    const int64_t batches = job->listed && job->sweep.views[POSITIONS].rank == 2 ? job->batches : 1;
    for (int64_t batch = 0; batch < batches; batch++) {
        for (int64_t token = 0; token < job->tokens; token += span) {
            const int64_t position = stored_position(job, batch, token);
            if (position >= 0 && position <= rows - span - job->offset)
                continue;
            if (job->listed)
                return LW_REFUSE(
                    &call->report,
                    "positions holds %lld for token %lld, and offset is %u, but cos has %lld rows",
                    (long long)position, (long long)token, (unsigned)job->offset, (long long)rows);
            return LW_REFUSE(
                &call->report,
                "input has %lld tokens from position %lld, and offset is %u, but cos has %lld rows",
                (long long)span, (long long)position, (unsigned)job->offset, (long long)rows);
        }
    }
    return LW_OK;
}

static lw_source table_rows(const rotary *job, unsigned which, size_t position, bool steps, uint8_t *spare) {
    const lw_auxiliary *table = &job->tables[which];
    lw_copy_auxiliary_row(job->tiers, table, position, spare);
    return (lw_source){lw_auxiliary_row(table, position, spare),
                       steps ? (ptrdiff_t)table->view.strides[0] : 0, false};
}

/* A kernel takes the heads of one token, or else tokens whose angles lie at even steps. */
static void run_block(const lw_block *block, const void *plan, const lw_block_place *place) {
    const rotary *job = plan;
    const bool steps =
        !job->heads_are_inner && !job->listed && !job->tables[COS].staged && !job->tables[SIN].staged;
    for (size_t row = 0, count; row < block->rows; row += count) {
        int64_t rest = (int64_t)(place->first_row + row), run = 1;
        if (job->heads_are_inner)
            run = job->heads - lw_take_digit(&rest, job->heads);
        const int64_t token = lw_take_digit(&rest, job->tokens);
        const int64_t batch = job->batches == 1 ? 0 : job->heads_are_inner ? rest : rest / job->heads;
        const size_t position =
            (size_t)(stored_position(job, batch, token) + (job->listed ? 0 : token) + job->offset);
        count = (size_t)lw_min(steps ? job->tokens - token : run, (int64_t)(block->rows - row));
        const lw_block some = lw_rows_of_block(block, row, count);
        const lw_angles angles = {table_rows(job, COS, position, steps, place->spare),
                                  table_rows(job, SIN, position, steps, place->spare),
                                  (size_t)job->tables[COS].view.sizes[1], job->interleaved};
        job->kernel->run(&some, &angles);
    }
}

static lw_status plan(const lw_call *call, void *memory) {
    rotary *job = memory;
    const lw_view *views = job->sweep.views;
    LW_TRY(open_command(call, job));
    lw_name_kernel(call, "rotary", job->kernel->tier);
    follow_memory(job);
    job->sweep.kind = (lw_sweep_kind){run_block, 2, .picoseconds = 120, .whole_rows = true,
                                      .row_axis = views[INPUT].rank - 1};
    LW_TRY(lw_plan_sweep_with_auxiliaries(call, &job->sweep, job->tables, TABLES));
    return job->sweep.items && views[POSITIONS].dtype == LW_ABSENT ? check_positions(call, job) : LW_OK;
}

static lw_status bind(lw_call *call, void *memory) {
    rotary *job = memory;
    lw_view *views = job->sweep.views,
            *others[] = {&job->tables[COS].view, &job->tables[SIN].view, &views[POSITIONS]};
    LW_TRY(lw_bind_sweep(call, job));
    for (unsigned i = 0; i < LW_COUNT_OF(others) && others[i]->dtype != LW_ABSENT; i++) {
        LW_TRY(lw_bind_data(call, others[i]));
        LW_TRY(lw_check_apart(&views[OUTPUT], others[i], false, &call->report));
        LW_TRY(lw_check_scratch_apart(call, others[i]));
    }
    return job->sweep.items && views[POSITIONS].dtype != LW_ABSENT ? check_positions(call, job) : LW_OK;
}

const lw_op lw_op_rotary = {sizeof(rotary), plan, bind, .run = lw_run_sweep};
