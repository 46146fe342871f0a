/* Programs: built from recipes with any attributes, damaged behind a right checksum, and then opened,
 * inspected, attached, run, compared and bound again. */
#include "abi/formats/program/format.h"
#include "tests/dispatch/fuzz/recipe.h"

#include <stdio.h>

enum { MOST_MEMORY_BYTES = 1 << 20 };

typedef struct draft {
    source *input;
    lw_builder *builder;
    int64_t symbol;
    unsigned count;
    lw_tensor last; /* The latest output's handle. */
    const char *last_name;
} draft;

static bool declare(draft *job, lw_tensor_spec *spec, lw_tensor *handle) {
    static const char *const memories[] = {"arena", "SRAM", "DTCM"};
    source *input = job->input;
    char *name = fresh(16, 0);
    snprintf(name, 16, "t%u", job->count++);
    spec->name = name;
    if (take_rarely(input, 4)) {
        spec->label = "label";
        spec->memory = memories[take_below(input, LENGTH(memories))];
        spec->alignment = 1U << take_below(input, 10);
        spec->flags |= take_rarely(input, 4) ? LW_TENSOR_FIXED_OFFSET : 0;
        spec->offset = spec->flags & LW_TENSOR_FIXED_OFFSET ? (uint64_t)take_extreme(input) : 0;
    }
    return SUCCEEDS(lw_add_tensor(job->builder, spec, handle, &error), handle, sizeof *handle);
}

/* The builder reads values and scales through pointers. */
static void declare_operand(draft *job, const recipe *made, size_t slot, bool open) {
    lw_tensor *tensor = made->tensors[slot];
    const bool is_output = made->is_output[slot],
               is_weights = has_weights(made) && tensor == &made->gemm.weights;
    lw_tensor_spec spec = {.tensor = *tensor, .kind = is_output ? LW_TENSOR_OUTPUT : LW_TENSOR_INPUT};
    lw_quant *quant = &spec.tensor.quant;
    spec.tensor.storage.addr = (uintptr_t)local_of(made, tensor->storage.addr);
    quant->scale_addr = (uintptr_t)local_of(made, quant->scale_addr);
    quant->zero_point_addr = (uintptr_t)local_of(made, quant->zero_point_addr);
    if (slot && !is_output)
        spec.kind = take_rarely(job->input, 4) ? LW_TENSOR_PERSISTENT : LW_TENSOR_CONSTANT;
    if (is_output && made->header.op_type == LW_OP_DYNAMIC_QUANTIZE)
        spec.flags = LW_TENSOR_DYNAMIC_SCALES | (quant->zero_point_addr ? LW_TENSOR_DYNAMIC_ZERO_POINTS : 0);
    if (open && slot == 0)
        spec.tensor.logical.sizes[0] = job->symbol;
    for (uint32_t axis = 0; open && is_output && axis < LW_MAX_RANK; axis++)
        spec.tensor.logical.sizes[axis] =
            axis && take_below(job->input, 2) ? tensor->logical.sizes[axis] : LW_ANY_SIZE;
    if (!declare(job, &spec, tensor))
        return;
    if (is_output) {
        job->last = *tensor;
        job->last_name = spec.name;
    } else if (is_weights && take_below(job->input, 2)) {
        spec.packed_from = spec.name;
        spec.tensor.storage.addr = 0;
        declare(job, &spec, tensor);
    }
}

static void add_command(const draft *job, const void *block, size_t bytes) {
    (void)SUCCEEDS(lw_add_command(job->builder, block, bytes, &error), NULL, 0);
}

/* The latest output, through a flat alias, as floats. */
static void add_epilogue(draft *job) {
    lw_tensor_spec alias = {.tensor = lw_vector(job->last.dtype, NULL, LW_ANY_SIZE),
                            .alias_of = job->last_name};
    lw_tensor_spec result = {.tensor = lw_vector(LW_FP32, NULL, LW_ANY_SIZE),
                             .kind = take_below(job->input, 3)};
    lw_tensor from = {0}, to = {0};
    if (declare(job, &alias, &from) && declare(job, &result, &to)) {
        const lw_convert_command command = lw_make_convert(&from, &to);
        add_command(job, &command, sizeof command);
    }
}

static bool build(source *input, lw_context *context, void **file, size_t *bytes) {
    draft job = {.input = input, .builder = lw_new_builder()};
    REQUIRE(lw_add_symbol(job.builder, "batch", 1 + take_below(input, 3), &job.symbol, &error) == LW_OK);
    for (int64_t left = TAKE_ONE(input, 1, 1, 1, 2, 3); left--;) {
        recipe *made = take_recipe(input);
        const bool open = made->plain && take_below(input, 2);
        *context = take_context(made);
        for (size_t slot = 0; slot < made->tensor_count; slot++)
            declare_operand(&job, made, slot, open);
        add_command(&job, &made->header, made->bytes);
        if (job.last_name && take_rarely(input, 3))
            add_epilogue(&job);
    }
    const bool built =
        SUCCEEDS(lw_build_program(context, job.builder, file, bytes, &error), (void *)file, sizeof *file);
    lw_free_builder(job.builder);
    return built;
}

/* A descriptor must be the same wherever it stands, so all its copies get the same damage. */
static bool spoil_descriptor(source *input, const lw_program *program, uint8_t *file, size_t bytes) {
    lw_tensor_record record;
    lw_tensor old;
    lw_read_record(program, LW_TENSORS, take_below(input, program->tensor_count), &record);
    memcpy(&old, file + record.descriptor, sizeof old);
    lw_tensor new = old;
    const bool damaged = damage(input, &new, sizeof new);
    for (uint8_t *at = file; (at = memmem(at, bytes - (size_t)(at - file), &old, sizeof old));
         at += sizeof old)
        memcpy(at, &new, sizeof new);
    return damaged;
}

static bool spoil(source *input, const lw_program *program, uint8_t *file, size_t bytes) {
    lw_program_header *header = (lw_program_header *)file;
    bool damaged = false;
    if (program->tensor_count && take_rarely(input, 2))
        damaged |= spoil_descriptor(input, program, file, bytes);
    if (take_rarely(input, 2))
        damaged |= damage(input, file, (size_t)lw_table_offset(header->counts, LW_TABLES));
    if (take_rarely(input, 4))
        damaged |= damage(input, file, bytes);
    if (damaged && header->bytes <= bytes)
        header->checksum = lw_program_checksum(file, header->bytes);
    return damaged;
}

/* A caller may touch all of a tensor's storage and read its names. */
static void inspect(const lw_program *program) {
    lw_tensor_info tensor = {0};
    lw_command_info command = {0};
    lw_symbol symbol = {0};
    for (uint32_t i = 0; SUCCEEDS(lw_program_tensor(program, i, &tensor, &error), &tensor, sizeof tensor);
         i++) {
        REQUIRE(lw_find_tensor(program, tensor.name) <= i &&
                strlen(tensor.label) < program->regions[0].bytes);
        const uint8_t *data =
            (const uint8_t *)(uintptr_t)tensor.tensor.storage.addr; /* NOLINT(performance-*) */
        if (data)
            copy_of(data, (size_t)tensor.tensor.storage.nbytes);
    }
    for (uint32_t i = 0; lw_program_command(program, i, &command, NULL) == LW_OK; i++)
        copy_of(command.block, command.block_bytes);
    for (uint32_t i = 0; lw_program_symbol(program, i, &symbol, NULL) == LW_OK; i++)
        copy_of(symbol.name, strlen(symbol.name));
}

static void run_as_schedule(lw_context context, const lw_program *program, void *const *memories) {
    lw_schedule *schedule = NULL;
    lw_schedule_info info;
    lw_memory_info memory;
    for (uint32_t i = 0; lw_program_memory(program, i, &memory, NULL) == LW_OK; i++)
        if (memory.bytes > MOST_MEMORY_BYTES)
            return;
    if (!SUCCEEDS(lw_schedule_program(&context, program, &schedule, &error), NULL, 0))
        return;
    REQUIRE(lw_query_schedule(schedule, &info, NULL) == LW_OK);
    context.scratch_bytes = info.scratch_bytes <= MOST_MEMORY_BYTES ? (size_t)info.scratch_bytes : 1;
    context.scratch = fresh(context.scratch_bytes, 0);
    (void)SUCCEEDS(lw_run_schedule(&context, schedule, memories, program->memory_count, NULL, &error), NULL,
                   0);
    lw_free_schedule(schedule);
}

static void run(lw_context context, lw_program program) {
    void *memories[LW_MAX_MEMORIES] = {0};
    lw_memory_info memory;
    for (uint32_t i = 0; lw_program_memory(&program, i, &memory, NULL) == LW_OK; i++) {
        const size_t bytes = memory.bytes <= MOST_MEMORY_BYTES ? (size_t)memory.bytes : 1;
        REQUIRE(posix_memalign(&memories[i], memory.alignment < 8 ? 8 : memory.alignment, bytes) == 0);
        REQUIRE(SUCCEEDS(lw_attach_memory(&program, i, memories[i], bytes, &error), &program,
                         sizeof program) == (bytes == memory.bytes));
    }
    inspect(&program);
    lw_info info = {0};
    (void)SUCCEEDS(lw_query_program(&context, &program, &info, &error), &info, sizeof info);
    context.scratch_bytes = info.scratch_bytes <= MOST_MEMORY_BYTES ? (size_t)info.scratch_bytes : 0;
    context.scratch = fresh(context.scratch_bytes, 0);
    const size_t bytes = (size_t)program.regions[0].bytes;
    const void *before = copy_of(lw_program_file(&program), bytes);
    (void)SUCCEEDS(lw_run_program(&context, &program, &error), NULL, 0);
    run_as_schedule(context, &program, memories);
    REQUIRE(memcmp(before, lw_program_file(&program), bytes) == 0);
    for (size_t i = 0; i < LENGTH(memories); i++)
        free(memories[i]);
}

/* Whatever the builder writes must open. With the same symbols, a sound program stays what it was. */
static void bind(source *input, const lw_context *context, const lw_program *program, bool damaged) {
    const lw_symbol symbol = {"batch", take_extreme(input)};
    const size_t count = take_below(input, 2);
    void *file = NULL;
    size_t bytes;
    if (!SUCCEEDS(lw_bind_program(context, program, &symbol, count, &file, &bytes, &error), (void *)&file,
                  sizeof file)) {
        REQUIRE(damaged || count);
        return;
    }
    lw_program bound;
    int equal;
    uint64_t hashes[2];
    REQUIRE(lw_open_program(&bound, file, bytes, &error) == LW_OK);
    REQUIRE(lw_programs_equal(program, &bound, &equal, &error) == LW_OK && (equal || damaged || count));
    REQUIRE(!lw_hash_program(program, &hashes[0], &error) && !lw_hash_program(&bound, &hashes[1], &error));
    REQUIRE(!equal || hashes[0] == hashes[1]);
    if (count)
        run(*context, bound);
    lw_free_program(file);
}

void fuzz_one(source *input) {
    lw_context context;
    lw_program program;
    void *built = NULL;
    size_t bytes;
    if (!build(input, &context, &built, &bytes))
        return;
    uint8_t *file = copy_of(built, bytes);
    REQUIRE(lw_open_program(&program, built, bytes, &error) == LW_OK);
    const bool damaged = spoil(input, &program, file, bytes);
    lw_free_program(built);
    if (!SUCCEEDS(lw_open_program(&program, file, bytes, &error), &program, sizeof program))
        return;
    run(context, program);
    bind(input, &context, &program, damaged);
}

void make_seeds(void) {
    add_random_seeds(300, 400);
}
