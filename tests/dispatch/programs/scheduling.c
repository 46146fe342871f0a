#include "common.h"
#include "tests/support/tiers.h"

enum { ROWS = 5, COLUMNS = 32, BYTES = ROWS * COLUMNS };

/* X and Y are the caller's. */
enum { X, Y, RESIDUAL, PRODUCT, SUM, SOURCE, BUFFERS };

static int8_t weights[COLUMNS][COLUMNS], table[LW_TABLE_BYTES];

typedef struct listed_command {
    union {
        lw_gemm_command gemm;
        lw_binary_command binary;
        lw_activation_command activation;
        lw_convert_command convert;
    } block;
    size_t bytes;
} listed_command;

/* The commands of one computation, on a schedule's buffers or else on real memory. */
typedef struct chain {
    int8_t (*memory)[BYTES];
    listed_command commands[8];
    uint32_t count;
    uint32_t lists[8][3], listed;
} chain;

/* Buffer k has the scale of k + 1 sixteenths. `turned` gives its axes in the other order. */
static lw_tensor operand(chain *self, uint32_t buffer, bool turned) {
    const int64_t sizes[] = {ROWS, COLUMNS, ROWS}, strides[] = {COLUMNS, 1, COLUMNS};
    lw_tensor tensor = lw_strided(LW_INT8, NULL, 2, sizes + turned, strides + turned);
    tensor.storage.addr = self->memory ? (uintptr_t)self->memory[buffer] : LW_BUFFER(self->listed);
    self->lists[self->count][self->listed++] = buffer;
    return scaled(tensor, (float)(buffer + 1) / 16, (int32_t)buffer - 2);
}

static listed_command *next_command(chain *self, size_t bytes) {
    for (; self->listed < 3; self->listed++)
        self->lists[self->count][self->listed] = LW_NO_INDEX;
    self->listed = 0;
    self->commands[self->count].bytes = bytes;
    return &self->commands[self->count++];
}

static void copy(chain *self, uint32_t from, uint32_t to) {
    const lw_tensor input = operand(self, from, false), output = operand(self, to, false);
    next_command(self, sizeof(lw_convert_command))->block.convert = lw_make_convert(&input, &output);
}

static void multiply(chain *self, uint32_t from, uint32_t to) {
    const lw_tensor input = operand(self, from, false), output = operand(self, to, false),
                    right = scaled(lw_matrix(LW_INT8, weights, COLUMNS, COLUMNS), 0.001F, 0);
    next_command(self, sizeof(lw_gemm_command))->block.gemm = lw_make_gemm(&input, &right, NULL, &output);
}

static void add(chain *self, uint32_t first, uint32_t second, uint32_t to) {
    const lw_tensor a = operand(self, first, true), b = operand(self, second, true),
                    output = operand(self, to, true);
    next_command(self, sizeof(lw_binary_command))->block.binary =
        lw_make_binary(LW_BINARY_ADD, &a, &b, &output);
}

static void look_up(chain *self, uint32_t from, uint32_t to) {
    const lw_tensor input = operand(self, from, false), output = operand(self, to, false),
                    entries = lw_vector(LW_INT8, table, LW_TABLE_BYTES);
    next_command(self, sizeof(lw_activation_command))->block.activation =
        lw_make_activation(LW_FUNCTION_TABLE, &input, &entries, &output);
}

static lw_schedule *new_schedule(void) {
    return lw_new_schedule((uint64_t[]){BYTES, BYTES, BYTES, BYTES, BYTES, BYTES}, BUFFERS, 2);
}

static lw_status add_listed(lw_schedule *schedule, const chain *from, uint32_t index, lw_instruction more) {
    more.command = &from->commands[index].block;
    more.command_bytes = from->commands[index].bytes;
    more.buffers = from->lists[index];
    more.buffer_count = 3;
    return lw_add_instruction(schedule, &more, &said);
}

static uint32_t count_fused(const lw_schedule *schedule) {
    lw_schedule_info all;
    lw_instruction_info one;
    uint32_t fused = 0;
    must(lw_query_schedule(schedule, &all, &said));
    for (uint32_t i = 0; i < all.instruction_count; i++) {
        must(lw_query_instruction(schedule, i, &one, &said));
        fused += one.fused_into != LW_NO_INDEX;
    }
    return fused;
}

static void fill(int8_t *bytes, size_t count, uint32_t seed) {
    for (size_t i = 0; i < count; i++)
        bytes[i] = (int8_t)((seed + i) * 2654435761U >> 13);
}

/* Compares a schedule, in exactly its scratch, with the same commands run one by one. Gives its arena's
 * bytes. */
static uint64_t expect_same_bits(void (*describe)(chain *), uint32_t fused) {
    static int8_t memory[BUFFERS][BYTES];
    static chain plain, scheduled;
    plain = (chain){.memory = memory};
    scheduled = (chain){0};
    fill(*weights, sizeof weights, 1);
    fill(table, sizeof table, 2);
    describe(&plain);
    describe(&scheduled);
    lw_schedule *schedule = new_schedule();
    for (uint32_t i = 0; i < scheduled.count; i++)
        must(add_listed(schedule, &scheduled, i, (lw_instruction){0}));
    must(lw_finish_schedule(NULL, schedule, &said));
    cr_expect_eq(count_fused(schedule), fused);
    lw_schedule_info info;
    must(lw_query_schedule(schedule, &info, &said));
    guard_pool pool = {0};
    lw_context context = LW_CONTEXT_INIT;
    context.scratch_bytes = (size_t)info.scratch_bytes;
    context.scratch = guard_alloc(&pool, context.scratch_bytes, GUARD_END);
    for (uint32_t run = 0; run < 2; run++) {
        void *const ends[] = {guard_alloc(&pool, BYTES, GUARD_END), guard_alloc(&pool, BYTES, GUARD_START)};
        fill(memory[X], BYTES, 3 + run);
        memcpy(ends[X], memory[X], BYTES);
        for (uint32_t i = 0; i < plain.count; i++)
            must(lw_execute(NULL, &plain.commands[i].block, plain.commands[i].bytes, &said));
        must(lw_run_schedule(run ? NULL : &context, schedule, ends, 2, NULL, &said));
        cr_expect_arr_eq(ends[Y], memory[Y], BYTES);
    }
    cr_expect(guard_intact(&pool));
    guard_release(&pool);
    lw_free_schedule(schedule);
    return info.arena_bytes;
}

static void layer_sum_and_table(chain *self) {
    multiply(self, X, PRODUCT);
    copy(self, X, RESIDUAL);
    add(self, RESIDUAL, PRODUCT, SUM);
    look_up(self, SUM, Y);
}

static void sum_over_its_residual(chain *self) {
    copy(self, X, RESIDUAL);
    multiply(self, X, PRODUCT);
    add(self, PRODUCT, RESIDUAL, SUM);
    copy(self, SUM, Y);
}

static void residual_that_the_layer_reads(chain *self) {
    copy(self, X, RESIDUAL);
    multiply(self, RESIDUAL, PRODUCT);
    add(self, PRODUCT, RESIDUAL, SUM);
    copy(self, SUM, Y);
}

Test(scheduling, fused_commands_have_the_bits_of_their_parts) {
    cr_expect_eq(expect_same_bits(layer_sum_and_table, 2), BYTES);
    cr_expect_eq(expect_same_bits(sum_over_its_residual, 1), BYTES);
    cr_expect_geq(expect_same_bits(residual_that_the_layer_reads, 1), 2 * BYTES);
}

static void result_with_two_readers(chain *self) {
    multiply(self, X, PRODUCT);
    add(self, PRODUCT, X, SUM);
    add(self, SUM, PRODUCT, Y);
}

static void input_that_changes_before_the_sum(chain *self) {
    copy(self, X, SOURCE);
    multiply(self, SOURCE, PRODUCT);
    look_up(self, X, SOURCE);
    add(self, PRODUCT, SOURCE, Y);
}

static void sum_over_the_layers_input(chain *self) {
    copy(self, X, SOURCE);
    multiply(self, SOURCE, PRODUCT);
    add(self, PRODUCT, X, SOURCE);
    copy(self, SOURCE, Y);
}

static void result_added_to_itself(chain *self) {
    multiply(self, X, PRODUCT);
    add(self, PRODUCT, PRODUCT, Y);
}

static void result_in_other_units(chain *self) {
    multiply(self, X, PRODUCT);
    add(self, PRODUCT, X, Y);
    self->commands[1].block.binary.a.quant.zero_point++;
}

Test(scheduling, nothing_is_fused_that_would_change_a_result) {
    expect_same_bits(result_with_two_readers, 0);
    expect_same_bits(input_that_changes_before_the_sum, 0);
    expect_same_bits(sum_over_the_layers_input, 0);
    expect_same_bits(result_added_to_itself, 0);
    expect_same_bits(result_in_other_units, 0);
}

/* Notes each call as a digit: 1 without a command, and 2 with one, which it then runs. */
static lw_status note_call(const lw_instruction_call *call) {
    int *digits = call->user;
    *digits = *digits * 10 + 1 + (call->prepared != NULL);
    return call->prepared ? lw_run_prepared(call->context, call->prepared, call->buffers, 3, call->error)
                          : LW_OK;
}

static lw_status give_up(const lw_instruction_call *call) {
    return call->index == 4 ? LW_UNSUPPORTED : LW_OK;
}

Test(scheduling, functions_wrap_commands_or_stand_in_for_them) {
    static chain copies;
    const lw_instruction fallback = {.function = note_call, .flags = LW_INSTRUCTION_FALLBACK};
    copy(&copies, X, SUM);
    copy(&copies, SUM, Y);
    copy(&copies, X, Y);
    copies.commands[2].block.convert.round_mode = 1000;
    lw_schedule *schedule = new_schedule();
    must(add_listed(schedule, &copies, 0, fallback));
    must(add_listed(schedule, &copies, 1, (lw_instruction){.function = note_call}));
    must(add_listed(schedule, &copies, 2, fallback));
    must(lw_add_instruction(schedule, &(lw_instruction){0}, &said));
    must(lw_add_instruction(schedule, &(lw_instruction){.function = give_up}, &said));
    must(lw_add_instruction(schedule, &fallback, &said));
    must(lw_finish_schedule(NULL, schedule, &said));
    int8_t x[BYTES] = {78}, y[BYTES] = {0};
    int digits = 0;
    cr_expect_eq(lw_run_schedule(NULL, schedule, (void *[]){x, y}, 2, &digits, &said), LW_UNSUPPORTED);
    cr_expect_eq(digits, 21);
    cr_expect_eq(y[0], (78 + 2) / 2 - 1);
    lw_free_schedule(schedule);
}

static lw_status stop_at(const lw_instruction_call *call) {
    return call->index == *(const uint32_t *)call->user ? LW_UNSUPPORTED : LW_OK;
}

Test(scheduling, a_watcher_ends_a_run_between_instructions) {
    static chain copies;
    copy(&copies, X, Y);
    lw_schedule *schedule = new_schedule();
    must(add_listed(schedule, &copies, 0, (lw_instruction){0}));
    must(lw_add_instruction(schedule, &(lw_instruction){0}, &said));
    must(lw_watch_schedule(schedule, stop_at, &said));
    must(lw_finish_schedule(NULL, schedule, &said));
    EXPECT_FAILURE(lw_watch_schedule(schedule, NULL, &said), said, LW_INVALID, "is already finished");
    for (uint32_t last = 0; last < 3; last++) {
        int8_t x[BYTES] = {78}, y[BYTES] = {0};
        cr_expect_eq(lw_run_schedule(NULL, schedule, (void *[]){x, y}, 2, &last, &said),
                     last < 2 ? LW_UNSUPPORTED : LW_OK);
        cr_expect_eq(y[0], last ? (78 + 2) / 2 - 1 : 0);
    }
    lw_free_schedule(schedule);
}

Test(scheduling, refusals) {
    static chain copies;
    const lw_instruction plain = {0};
    for (int i = 0; i < 5; i++)
        copy(&copies, X, Y);
    copies.lists[0][1] = BUFFERS;
    copies.lists[1][1] = LW_NO_INDEX;
    copies.commands[2].block.convert.output.storage.addr++;
    copies.commands[3].block.convert.round_mode = 1000;
    lw_schedule *schedule = new_schedule();
    EXPECT_FAILURE(add_listed(NULL, &copies, 4, plain), said, LW_NO_MEMORY, "schedule is NULL");
    EXPECT_FAILURE(add_listed(schedule, &copies, 0, plain), said, LW_INVALID, "buffers[1] is 6");
    EXPECT_FAILURE(add_listed(schedule, &copies, 1, plain), said, LW_INVALID,
                   "output.storage.addr is in LW_BUFFER(1)");
    EXPECT_FAILURE(add_listed(schedule, &copies, 2, plain), said, LW_INVALID, "160 bytes at offset 1");
    EXPECT_FAILURE(add_listed(schedule, &copies, 4, (lw_instruction){.flags = 2}), said, LW_INVALID, "flags");
    must(add_listed(schedule, &copies, 4, plain));
    int8_t x[BYTES] = {0}, y[BYTES];
    void *const ends[] = {x, y};
    EXPECT_FAILURE(lw_run_schedule(NULL, schedule, ends, 2, NULL, &said), said, LW_INVALID,
                   "is not finished");
    must(lw_finish_schedule(NULL, schedule, &said));
    EXPECT_FAILURE(add_listed(schedule, &copies, 4, plain), said, LW_INVALID, "is already finished");
    EXPECT_FAILURE(lw_run_schedule(NULL, schedule, ends, 1, NULL, &said), said, LW_INVALID,
                   "buffer_count is 1");
    EXPECT_FAILURE(lw_run_schedule(NULL, schedule, (void *[]){x, NULL}, 2, NULL, &said), said, LW_INVALID,
                   "buffers[1] is NULL");
    EXPECT_FAILURE(lw_run_schedule(NULL, schedule, (void *[]){x, x + 1}, 2, NULL, &said), said, LW_INVALID,
                   "program: command 0: convert: ");
    EXPECT_FAILURE(
        lw_run_schedule(&(lw_context){.scratch = y, .scratch_bytes = 8}, schedule, ends, 2, NULL, &said),
        said, LW_NO_MEMORY, "context.scratch_bytes is 8");
    EXPECT_FAILURE(lw_query_instruction(schedule, 1, &(lw_instruction_info){0}, &said), said, LW_INVALID,
                   "index is 1");
    lw_free_schedule(schedule);

    schedule = new_schedule();
    must(add_listed(schedule, &copies, 3, plain));
    EXPECT_FAILURE(lw_finish_schedule(NULL, schedule, &said), said, LW_INVALID,
                   "program: command 0: convert: round_mode");
    EXPECT_FAILURE(lw_run_schedule(NULL, schedule, ends, 2, NULL, &said), said, LW_INVALID,
                   "failed to be finished");
    lw_free_schedule(schedule);
}

Test(scheduling, a_stored_program_is_fused_with_the_bits_of_its_commands) {
    fill(*weights, sizeof weights, 1);
    lw_builder *builder = lw_new_builder();
    const lw_tensor rows = scaled(DENSE(LW_INT8, NULL, ROWS, COLUMNS), 0.1F, 3);
    lw_tensor last = ADD(builder, rows, "x", .kind = LW_TENSOR_INPUT);
    const lw_tensor right = ADD(builder, scaled(DENSE(LW_INT8, weights, COLUMNS, COLUMNS), 0.001F, 0), "w",
                                .kind = LW_TENSOR_CONSTANT);
    for (int i = 0; i < 2; i++) {
        const lw_tensor product = ADD(builder, rows, i ? "second" : "first"),
                        sum = ADD(builder, rows, i ? "y" : "sum",
                                  .kind = i ? LW_TENSOR_OUTPUT : LW_TENSOR_SCRATCH);
        const lw_gemm_command gemm = lw_make_gemm(&last, &right, NULL, &product);
        const lw_binary_command binary = lw_make_binary(LW_BINARY_ADD, &product, &last, &sum);
        APPEND(builder, gemm);
        APPEND(builder, binary);
        last = sum;
    }
    loaded made = finish(builder);
    int8_t wanted[BYTES];
    fill(data_of(&made, "x"), BYTES, 3);
    must(lw_run_program(NULL, &made.program, &said));
    memcpy(wanted, data_of(&made, "y"), BYTES);
    memset(data_of(&made, "y"), 0, BYTES);
    fill(data_of(&made, "x"), BYTES, 3);
    lw_schedule *schedule;
    must(lw_schedule_program(NULL, &made.program, &schedule, &said));
    cr_expect_eq(count_fused(schedule), 2);
    for (uint32_t i = 1; i < 4; i += 2) {
        lw_instruction_info info;
        must(lw_query_instruction(schedule, i, &info, &said));
        cr_expect(info.command.packed_bytes && !(info.command.flags & LW_INFO_WEIGHTS_PLAIN));
    }
    must(lw_run_schedule(NULL, schedule, &made.program.regions[1].local, 1, NULL, &said));
    cr_expect_arr_eq(data_of(&made, "y"), wanted, BYTES);
    lw_free_schedule(schedule);
    unload(&made);
}

/* A copy and a layer in fixed point, between tensors of the caller's. */
Test(scheduling, small_commands_skip_their_checks_unless_buffers_overlap) {
    fill(*weights, sizeof weights, 1);
    lw_builder *builder = lw_new_builder();
    const lw_tensor row = scaled(DENSE(LW_INT8, NULL, 1, COLUMNS), 0.1F, 3);
    const lw_tensor x = ADD(builder, row, "x", .kind = LW_TENSOR_INPUT),
                    copied = ADD(builder, row, "copied", .kind = LW_TENSOR_OUTPUT, .memory = "other");
    const lw_tensor right =
        ADD(builder, DENSE(LW_INT8, weights, COLUMNS, COLUMNS), "w", .kind = LW_TENSOR_CONSTANT);
    const lw_tensor y = ADD(builder, row, "y", .kind = LW_TENSOR_OUTPUT);
    lw_gemm_command gemm = lw_make_gemm(&copied, &right, NULL, &y);
    gemm.multipliers =
        ADD(builder, DENSE(LW_INT32, ((int32_t[]){1 << 30, -8}), 1, 2), "m", .kind = LW_TENSOR_CONSTANT);
    gemm.requant = LW_REQUANT_DOUBLE_ROUND;
    append_copy(builder, &x, &copied);
    APPEND(builder, gemm);
    loaded made = finish(builder);
    int8_t wanted[COLUMNS];
    fill(data_of(&made, "x"), COLUMNS, 3);
    must(lw_run_program(NULL, &made.program, &said));
    memcpy(wanted, data_of(&made, "y"), COLUMNS);
    FOR_EACH_TIER (context) {
        lw_schedule *schedule;
        must(lw_schedule_program(&context, &made.program, &schedule, &said));
        memset(data_of(&made, "copied"), 0, COLUMNS);
        fill(data_of(&made, "x"), COLUMNS, 3);
        must(run_scheduled(&context, &made.program, schedule));
        cr_expect_arr_eq(data_of(&made, "y"), wanted, COLUMNS);
        int8_t shared[2 * COLUMNS + 1] = {0};
        EXPECT_FAILURE(lw_run_schedule(&context, schedule, (void *[]){shared, shared + 1}, 2, NULL, &said),
                       said, LW_INVALID, "overlaps");
        lw_free_schedule(schedule);
    }
    unload(&made);
}

enum { STAMPED = 40 };

typedef struct stamps {
    uint64_t bytes[STAMPED];
    uint32_t lists[STAMPED][3];
} stamps;

/* Instruction i fills buffer i with its number, and finds that two earlier ones still hold theirs. */
static lw_status stamp(const lw_instruction_call *call) {
    const stamps *self = call->user;
    memset(call->buffers[0], (int)call->index, (size_t)self->bytes[call->index]);
    for (int i = 1; i < 3; i++)
        for (uint64_t j = 0, buffer = self->lists[call->index][i]; j < self->bytes[buffer]; j++)
            if (((const uint8_t *)call->buffers[i])[j] != buffer)
                return LW_INVALID;
    return LW_OK;
}

Test(scheduling, buffers_that_are_alive_together_lie_apart) {
    for (uint32_t round = 0, state = 1; round < 60; round++) {
        stamps self;
        for (uint32_t i = 0; i < STAMPED; i++) {
            state = state * 1664525 + 1013904223;
            self.bytes[i] = (state >> 8) % 7 * (round % 2 ? 100 : 3000);
            self.lists[i][0] = i;
            self.lists[i][1] = i - (state >> 16) % 3 % (i + 1);
            self.lists[i][2] = i - (state >> 24) % (round + 1) % (i + 1);
        }
        lw_schedule *schedule = lw_new_schedule(self.bytes, STAMPED, 0);
        for (uint32_t i = 0; i < STAMPED; i++) {
            const lw_instruction next = {.function = stamp, .buffers = self.lists[i], .buffer_count = 3};
            cr_assert_eq(lw_add_instruction(schedule, &next, NULL), LW_OK);
        }
        cr_assert_eq(lw_finish_schedule(NULL, schedule, NULL), LW_OK);
        cr_assert_eq(lw_run_schedule(NULL, schedule, NULL, 0, &self, NULL), LW_OK, "round %u", round);
        lw_free_schedule(schedule);
    }
}
