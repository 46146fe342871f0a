/* Prepared programs. A command that a routine takes is checked once, and leaves its constants and arguments
 * in the caller's memory. Any other goes through lw_execute on every run. */
#include "abi/formats/program/format.h"
#include "abi/tensor/overlap.h"
#include "dispatch/execute.h"
#include "dispatch/program/context.h"
#include "dispatch/routines/lower.h"

typedef struct step {
    lw_routine *routine; /* NULL for lw_execute. */
    const void *args;
} step;

/* Constants and arguments follow the steps. */
typedef struct prepared_program {
    const struct prepared_program *self; /* Shows that the bytes are whole, and have not moved. */
    const lw_program *program;
    void *scratch; /* Aligned. */
    const step *end;
    lw_context context;
    step steps[];
} prepared_program;

typedef struct preparing {
    lw_context context;
    lw_lowering lowering;
    uint8_t *memory;
    size_t capacity, used, wanted;
} preparing;

static size_t aligned(size_t bytes) {
    return lw_align(bytes, sizeof(void *));
}

static step lower_command(preparing *state, const uint8_t *block, size_t block_bytes) {
    lw_lowering *lowering = &state->lowering;
    const size_t left = state->capacity - state->used;
    lowering->command = block;
    lowering->command_bytes = block_bytes;
    lowering->capacity = left > sizeof lowering->args ? left - sizeof lowering->args : 0;
    lowering->constants = lowering->capacity ? (int32_t *)(state->memory + state->used) : NULL;
    if (lw_check_command(&state->context, block, block_bytes) != LW_OK)
        return (step){0};
    const bool fits = lowering->constants && lw_lower(lowering);
    lowering->constants = NULL;
    if ((!fits && !lw_lower(lowering)) ||
        (lowering->scratch_bytes && lowering->scratch_bytes + 3 > state->context.scratch_bytes))
        return (step){0};
    state->wanted += aligned(lowering->constant_bytes) + lowering->args_bytes;
    if (!fits)
        return (step){0};
    void *args = state->memory + state->used + aligned(lowering->constant_bytes);
    state->used += aligned(lowering->constant_bytes) + lowering->args_bytes;
    return (step){lw_find_routine(lowering), memcpy(args, &lowering->args, lowering->args_bytes)};
}

static lw_status check_memory(const preparing *state, const lw_report *report) {
    const lw_context *context = &state->context;
    if ((uintptr_t)state->memory % 8)
        return LW_REFUSE(report, "prepared is not aligned to 8 bytes");
    if (state->capacity && context->scratch_bytes &&
        lw_ranges_meet(state->memory, state->capacity, context->scratch, context->scratch_bytes))
        return LW_REFUSE(report, "prepared overlaps context.scratch");
    for (const lw_region *region = context->regions; region < context->regions + context->region_count;
         region++) {
        if (region->bytes && state->capacity &&
            lw_ranges_meet(region->local, region->bytes, state->memory, state->capacity))
            return LW_REFUSE(report, "prepared overlaps the file or a memory");
        if (region->bytes && context->scratch_bytes &&
            lw_ranges_meet(region->local, region->bytes, context->scratch, context->scratch_bytes))
            return LW_REFUSE(report, "context.scratch overlaps the file or a memory");
    }
    return LW_OK;
}

LW_STEPS void lower_commands(preparing *state, const lw_program *program, step *steps) {
    const lw_bus bus = {.regions = state->context.regions, .region_count = state->context.region_count};
    state->lowering.bus = &bus;
    state->lowering.lasting = true;
    for (uint32_t i = 0; i < program->command_count; i++) {
        lw_command_record command;
        lw_read_record(program, LW_COMMANDS, i, &command);
        const step lowered = LW_HAS_ROUTINES ? lower_command(state, lw_program_file(program) + command.block,
                                                             command.block_bytes)
                                             : (step){0};
        if (steps)
            steps[i] = lowered;
    }
    state->lowering.bus = NULL;
}

lw_status lw_prepare_program(const lw_context *context, const lw_program *program, void *prepared,
                             size_t prepared_bytes, size_t *wanted_bytes, lw_error *error) {
    const lw_report report = {error, "program"};
    preparing state = {.memory = prepared, .capacity = prepared ? prepared_bytes : 0};
    LW_TRY(lw_program_context(context, program, &state.context, &report));
    if (!state.context.scratch)
        state.context.scratch_bytes = 0;
    LW_TRY(check_memory(&state, &report));
    LW_TRY(lw_allowed_tiers(state.context.isa, &state.lowering.tiers, &report));
    const size_t least = sizeof(prepared_program) + program->command_count * sizeof(step);
    prepared_program *head = state.capacity >= least ? prepared : NULL;
    state.used = head ? least : state.capacity;
    state.wanted = least + (LW_HAS_ROUTINES ? sizeof state.lowering.args + 4 : 0);
    const uintptr_t float_mode = lw_enter_float_mode();
    lower_commands(&state, program, head ? head->steps : NULL);
    lw_leave_float_mode(float_mode);
    if (wanted_bytes)
        *wanted_bytes = state.wanted;
    if (!head)
        return prepared ? LW_FAIL(&report, LW_NO_MEMORY, "prepared_bytes is %zu, but the least is %zu",
                                  prepared_bytes, least)
                        : LW_OK;
    uint8_t *scratch = state.context.scratch;
    head->self = head;
    head->program = program;
    head->scratch = scratch ? scratch + (-(uintptr_t)scratch & 3) : NULL;
    head->end = head->steps + program->command_count;
    head->context = state.context;
    return LW_OK;
}

static __attribute__((noinline)) lw_status refuse(lw_error *error) {
    const lw_report report = {error, "program"};
    return LW_REFUSE(&report, "prepared is not where lw_prepare_program wrote a program");
}

lw_status lw_run_prepared_program(const void *prepared, lw_error *error) {
    const prepared_program *head = prepared;
    if (!head || (uintptr_t)head % 8 || head->self != head)
        return refuse(error);
    for (const step *next = head->steps, *end = head->end; next < end; next++) {
        if (LW_HAS_ROUTINES && next->routine)
            next->routine(next->args, head->scratch);
        else
            LW_TRY(lw_run_commands(&head->context, head->program, (uint32_t)(next - head->steps), 1, error));
    }
    return LW_OK;
}
