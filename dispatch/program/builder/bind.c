/* Binding declares a file's contents again, through the checks that any caller meets, and builds them. */
#include "dispatch/program/builder/builder.h"

#include <stdlib.h>

static const char *name_of(const lw_program *program, lw_table table, uint32_t index) {
    union {
        lw_tensor_record tensor;
        lw_memory_record memory;
        lw_symbol_record symbol;
    } record;
    if (index == LW_NO_INDEX)
        return NULL;
    lw_read_record(program, table, index, &record);
    return lw_program_string(program, record.memory.name); /* Each record starts with its name. */
}

static lw_status check_bindings(const lw_program *program, const lw_symbol *symbols, size_t count,
                                const lw_report *report) {
    for (size_t i = 0; i < count; i++) {
        LW_TRY(lw_check_name(symbols[i].name, "a symbol's name", report));
        uint32_t index = 0;
        while (index < program->symbol_count &&
               strcmp(name_of(program, LW_SYMBOLS, index), symbols[i].name) != 0)
            index++;
        if (index == program->symbol_count)
            return LW_REFUSE(report, "it has no symbol '%s'", symbols[i].name);
        for (size_t before = 0; before < i; before++)
            if (strcmp(symbols[before].name, symbols[i].name) == 0)
                return LW_REFUSE(report, "two values are given for symbol '%s'", symbols[i].name);
    }
    return LW_OK;
}

/* Whether a name is the leader's, then '#' and a number. */
static bool follows(const char *name, const char *leader) {
    const size_t length = strlen(leader);
    if (strncmp(name, leader, length) != 0 || name[length] != '#')
        return false;
    const char *number = name + length + 1;
    return *number && number[strspn(number, "0123456789")] == 0;
}

static lw_status load_symbol(lw_builder *builder, const lw_program *program, uint32_t index,
                             const lw_symbol *symbols, size_t count, lw_error *error) {
    lw_symbol symbol;
    int64_t size;
    LW_TRY(lw_program_symbol(program, index, &symbol, error));
    for (size_t i = 0; i < count; i++)
        if (follows(symbol.name, symbols[i].name))
            symbol.value = symbols[i].value;
    for (size_t i = 0; i < count; i++)
        if (strcmp(symbols[i].name, symbol.name) == 0)
            symbol.value = symbols[i].value;
    return lw_add_symbol(builder, symbol.name, symbol.value, &size, error);
}

/* A file on its way into a builder. */
typedef struct loading {
    lw_builder *builder;
    const lw_program *program;
    const lw_report *report;
    uint32_t next_formula, formula_count;
} loading;

/* Gives a descriptor or a block the values of its formulas, which are the next ones in the file. */
static lw_status apply_formulas(loading *job, unsigned list, uint32_t index, void *owner, size_t bytes) {
    for (; job->next_formula < job->formula_count; job->next_formula++) {
        const lw_formula_record record = lw_formula_at(job->program, job->next_formula);
        if (lw_list_of(record.target) != list || record.owner != index)
            break;
        const char *text = lw_program_string(job->program, record.text);
        LW_TRY(lw_apply_formula(job->builder, &record, text, owner, bytes, job->report));
    }
    return LW_OK;
}

/* Declares again those that have been applied since `first`. */
static lw_status keep_formulas(const loading *job, uint32_t first) {
    for (uint32_t i = first; i < job->next_formula; i++) {
        const lw_formula_record record = lw_formula_at(job->program, i);
        const char *text = lw_program_string(job->program, record.text);
        LW_TRY(lw_add_formula(job->builder, record.target, record.place, text, job->report->error));
    }
    return LW_OK;
}

static lw_status load_conditions(loading *job) {
    for (; job->next_formula < job->formula_count; job->next_formula++) {
        const lw_formula_record record = lw_formula_at(job->program, job->next_formula);
        if (record.target != LW_CONDITION)
            break;
        LW_TRY(lw_add_condition(job->builder, lw_program_string(job->program, record.text),
                                lw_program_string(job->program, record.owner), job->report->error));
    }
    return LW_OK;
}

static lw_status load_tensor(loading *job, uint32_t index) {
    const lw_program *program = job->program;
    const uint32_t first_formula = job->next_formula;
    lw_error *error = job->report->error;
    lw_tensor_info info;
    lw_tensor_record record;
    LW_TRY(lw_program_tensor(program, index, &info, error));
    lw_read_record(program, LW_TENSORS, index, &record);
    lw_tensor_spec spec = {.tensor = info.tensor,
                           .name = info.name,
                           .label = info.label,
                           .alias_of = name_of(program, LW_TENSORS, info.alias_of),
                           .packed_from = name_of(program, LW_TENSORS, info.packed_from),
                           .memory = name_of(program, LW_MEMORIES, info.memory),
                           .offset = info.offset,
                           .kind = info.kind,
                           .flags = info.flags,
                           .alignment = info.alignment};
    spec.tensor.storage.addr = record.data ? (uintptr_t)(lw_program_file(program) + record.data) : 0;
    for (unsigned axis = 0; axis < LW_MAX_RANK; axis++)
        if (record.sources[axis] != LW_SIZE_GIVEN)
            spec.tensor.logical.sizes[axis] = info.symbols[axis] == LW_NO_INDEX
                                                  ? LW_ANY_SIZE
                                                  : LW_FIRST_SYMBOL - (int64_t)info.symbols[axis];
    LW_TRY(apply_formulas(job, LW_OF_TENSORS, index, &spec.tensor, sizeof spec.tensor));
    LW_TRY(lw_declare_tensor(job->builder, &spec, &record, error));
    return keep_formulas(job, first_formula);
}

static lw_status load_command(loading *job, uint32_t index) {
    const lw_program *program = job->program;
    const lw_report *report = job->report;
    const uint32_t first_formula = job->next_formula;
    lw_builder *builder = job->builder;
    lw_command_record record;
    lw_read_record(program, LW_COMMANDS, index, &record);
    uint8_t *block = malloc(record.block_bytes);
    if (!block)
        return LW_OUT_OF_MEMORY(report);
    memcpy(block, lw_program_file(program) + record.block, record.block_bytes);
    lw_status status = apply_formulas(job, LW_OF_COMMANDS, index, block, record.block_bytes);
    for (uint32_t i = 0; i < record.use_count; i++) {
        const lw_use use = lw_read_use(program, &record, i);
        memcpy(block + use.offset, &lw_tensor_at(builder, use.tensor)->handle, sizeof(lw_tensor));
    }
    if (status == LW_OK)
        status = (record.flags & LW_COMMAND_SAME_PADDED ? lw_add_same_padded : lw_add_command)(
            builder, block, record.block_bytes, report->error);
    free(block);
    return status == LW_OK ? keep_formulas(job, first_formula) : status;
}

static lw_status load(lw_builder *builder, const lw_program *program, const lw_symbol *symbols, size_t count,
                      const lw_report *report) {
    LW_TRY(lw_check_builder(builder, report));
    for (uint32_t i = 0; i < program->symbol_count; i++)
        LW_TRY(load_symbol(builder, program, i, symbols, count, report->error));
    loading job = {builder, program, report, 0, 0};
    LW_TRY(lw_count_formulas(program, &job.formula_count, report));
    LW_TRY(load_conditions(&job));
    for (uint32_t i = 0; i < program->tensor_count; i++)
        LW_TRY(load_tensor(&job, i));
    for (uint32_t i = 0; i < program->command_count; i++)
        LW_TRY(load_command(&job, i));
    if (job.next_formula < job.formula_count)
        return LW_REFUSE(report, "the file is damaged: its formulas are out of order");
    return LW_OK;
}

lw_status lw_bind_program(const lw_context *context, const lw_program *program, const lw_symbol *symbols,
                          size_t count, void **file, size_t *bytes, lw_error *error) {
    const lw_report report = {error, "program"};
    LW_TRY(lw_check_open(program, &report));
    if (count)
        LW_REQUIRE(symbols, &report);
    LW_TRY(check_bindings(program, symbols, count, &report));
    const lw_program detached = lw_detached(program);
    lw_builder *builder = lw_new_builder();
    lw_status status = load(builder, &detached, symbols, count, &report);
    if (status == LW_OK)
        status = lw_build_program(context, builder, file, bytes, error);
    lw_free_builder(builder);
    return status;
}
