/* A program's structure, spelled out as bytes. Equality compares them and the hash sums them up, so the two
 * cannot disagree. Tensors and symbols are numbered as they are first met. */
#include "dispatch/program/builder/builder.h"

#include <stdlib.h>

typedef struct spelling {
    lw_program program;
    lw_bytes text;
    uint32_t *numbers; /* For each tensor: 0, or 1 + its place in `met`. */
    uint32_t *met;
    uint32_t met_count, symbols_met, formula_count;
    uint8_t symbol_numbers[LW_MAX_SYMBOLS + 1];
} spelling;

static void spell_number(spelling *job, uint32_t number) {
    lw_append(&job->text, &number, sizeof number, 1);
}

static void spell_bytes(spelling *job, uint64_t pointer, uint64_t bytes) {
    spell_number(job, pointer ? (uint32_t)bytes : 0);
    if (pointer) // NOLINTNEXTLINE(performance-no-int-to-ptr): the ABI carries integers
        lw_append(&job->text, (const void *)(uintptr_t)pointer, (size_t)bytes, 1);
}

static void spell_reference(spelling *job, uint32_t index) {
    if (index != LW_NO_INDEX && !job->numbers[index]) {
        job->met[job->met_count++] = index;
        job->numbers[index] = job->met_count;
    }
    spell_number(job, index == LW_NO_INDEX ? 0 : job->numbers[index]);
}

static void spell_command(spelling *job, uint32_t index) {
    lw_command_record record;
    lw_read_record(&job->program, LW_COMMANDS, index, &record);
    const uintptr_t block = (uintptr_t)(lw_program_file(&job->program) + record.block);
    uint32_t done = 0;
    spell_number(job, record.use_count | record.flags << 16);
    for (uint32_t i = 0; i < record.use_count; i++) {
        const lw_use use = lw_read_use(&job->program, &record, i);
        spell_bytes(job, block + done, use.offset - done);
        spell_reference(job, use.tensor);
        done = use.offset + (uint32_t)sizeof(lw_tensor);
    }
    spell_bytes(job, block + done, record.block_bytes - done);
}

static void spell_tensor(spelling *job, uint32_t index) {
    lw_tensor_record record;
    lw_tensor_info info;
    lw_read_record(&job->program, LW_TENSORS, index, &record);
    lw_program_tensor(&job->program, index, &info, NULL);
    lw_tensor clean = lw_clean_descriptor(&info.tensor);
    for (unsigned axis = 0; axis < LW_MAX_RANK; axis++) {
        const uint8_t source = record.sources[axis];
        const bool is_symbol = info.symbols[axis] != LW_NO_INDEX;
        if (is_symbol && !job->symbol_numbers[source])
            job->symbol_numbers[source] = (uint8_t)++job->symbols_met;
        spell_number(job, is_symbol ? job->symbol_numbers[source] : source);
        if (clean.logical.sizes[axis] == 1 && !lw_has_open_sizes(&record))
            clean.logical.strides_bytes[axis] = 0;
    }
    lw_append(&job->text, &clean, sizeof clean, 1);
    spell_number(job, info.kind);
    spell_number(job, info.flags & LW_DYNAMIC_ARRAYS);
    spell_reference(job, info.alias_of);
    spell_reference(job, info.packed_from);
    spell_bytes(job, record.data ? (uintptr_t)(lw_program_file(&job->program) + record.data) : 0,
                record.data_bytes);
    spell_bytes(job, info.tensor.quant.scale_addr, (uint64_t)clean.quant.param_count * 4);
    spell_bytes(job, info.tensor.quant.zero_point_addr, (uint64_t)clean.quant.param_count * 4);
}

static void spell_formula(spelling *job, uint32_t index) {
    lw_formula_record record = lw_formula_at(&job->program, index);
    const char *text = lw_program_string(&job->program, record.text);
    const unsigned list = lw_list_of(record.target);
    record.owner = list == LW_OF_TENSORS    ? job->numbers[record.owner]
                   : list == LW_OF_COMMANDS ? record.owner
                                            : 0;
    record.text = (uint32_t)strlen(text);
    lw_append(&job->text, &record, sizeof record, 1);
    lw_append(&job->text, text, record.text, 1);
}

static void spell_program(spelling *job) {
    for (uint32_t kind = LW_TENSOR_INPUT; kind <= LW_TENSOR_OUTPUT; kind++) {
        for (uint32_t i = 0; i < job->program.tensor_count; i++) {
            lw_tensor_record record;
            lw_read_record(&job->program, LW_TENSORS, i, &record);
            if (record.kind == kind)
                spell_reference(job, i);
        }
        spell_number(job, 0);
    }
    spell_number(job, job->program.command_count);
    for (uint32_t i = 0; i < job->program.command_count; i++)
        spell_command(job, i);
    for (uint32_t i = 0; i < job->met_count; i++)
        spell_tensor(job, job->met[i]);
    for (uint32_t i = 0; i < job->formula_count; i++)
        spell_formula(job, i);
}

/* The caller frees the text, whatever the status. */
static lw_status spell(const lw_program *program, lw_bytes *text, const lw_report *report) {
    LW_TRY(lw_check_open(program, report));
    uint32_t formula_count;
    LW_TRY(lw_count_formulas(program, &formula_count, report));
    spelling job = {.program = lw_detached(program),
                    .formula_count = formula_count,
                    .numbers = calloc(2 * (size_t)program->tensor_count + 1, sizeof *job.numbers)};
    if (!job.numbers)
        return LW_OUT_OF_MEMORY(report);
    job.met = job.numbers + program->tensor_count;
    spell_program(&job);
    free(job.numbers);
    *text = job.text;
    return text->failed ? LW_OUT_OF_MEMORY(report) : LW_OK;
}

lw_status lw_programs_equal(const lw_program *a, const lw_program *b, int *equal, lw_error *error) {
    const lw_report report = {error, "program"};
    LW_REQUIRE(equal, &report);
    lw_bytes first = {0}, second = {0};
    lw_status status = spell(a, &first, &report);
    if (status == LW_OK)
        status = spell(b, &second, &report);
    if (status == LW_OK)
        *equal = first.size == second.size && memcmp(first.data, second.data, first.size) == 0;
    free(first.data);
    free(second.data);
    return status;
}

lw_status lw_hash_program(const lw_program *program, uint64_t *hash, lw_error *error) {
    const lw_report report = {error, "program"};
    LW_REQUIRE(hash, &report);
    lw_bytes text = {0};
    const lw_status status = spell(program, &text, &report);
    if (status == LW_OK)
        *hash = lw_hash_bytes(text.data, text.size);
    free(text.data);
    return status;
}
