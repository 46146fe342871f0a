/* Formulas and conditions: how a number in a program follows from its symbols. */
#include "dispatch/program/builder/builder.h"

#include <stdlib.h>

enum { MOST_OPERANDS = 64 };

static bool is_word(const char *token, size_t length, const char *word) {
    return strlen(word) == length && memcmp(token, word, length) == 0;
}

/* Operands are within LW_TOO_BIG of 0, so only a product can wrap. A result that cannot be had is that. */
static int64_t combine(const char *token, size_t length, int64_t a, int64_t b) {
    int64_t product;
    if (is_word(token, length, "+"))
        return a + b;
    if (is_word(token, length, "*"))
        return __builtin_mul_overflow(a, b, &product) ? LW_TOO_BIG : product;
    if (is_word(token, length, "/") && b)
        return a / b - (a % b && (a < 0) != (b < 0));
    if (is_word(token, length, "min"))
        return lw_min(a, b);
    return is_word(token, length, "max") ? lw_max(a, b) : LW_TOO_BIG;
}

static bool evaluate(const lw_builder *builder, const char *text, int64_t *result) {
    int64_t stack[MOST_OPERANDS];
    unsigned depth = 0;
    for (size_t length; *(text += strspn(text, " ")); text += length) {
        length = strcspn(text, " ");
        const char *digits = text + (*text == '$');
        char *end;
        int64_t value = strtoll(digits, &end, 10);
        if (end == digits && depth >= 2) {
            depth -= 2;
            value = combine(text, length, stack[depth], stack[depth + 1]);
        } else if (end == digits || end != text + length) {
            return false;
        } else if (*text == '$') {
            value = value >= 0 && value < builder->symbol_count ? builder->symbols[value].value : LW_TOO_BIG;
        }
        if (depth == MOST_OPERANDS || lw_magnitude(value) == LW_TOO_BIG)
            return false;
        stack[depth++] = value;
    }
    *result = depth ? stack[0] : 0;
    return depth == 1;
}

static lw_status value_of(const lw_builder *builder, const char *text, int64_t *value,
                          const lw_report *report) {
    LW_TRY(lw_check_builder(builder, report));
    LW_TRY(lw_check_name(text, "a formula", report));
    if (!evaluate(builder, text, value))
        return LW_REFUSE(report, "a formula is malformed, divides by 0 or passes 2^61: %s", text);
    return LW_OK;
}

static lw_status keep(lw_builder *builder, lw_formula_record record, const char *text,
                      const lw_report *report) {
    record.text = lw_add_string(builder, text);
    lw_append(&builder->formulas[lw_list_of(record.target)], &record, sizeof record, 1);
    return lw_check_builder(builder, report);
}

lw_status lw_add_condition(lw_builder *builder, const char *formula, const char *who, lw_error *error) {
    const lw_report report = {error, "program"};
    int64_t value;
    LW_TRY(value_of(builder, formula, &value, &report));
    LW_TRY(lw_check_name(who, "who", &report));
    if (value < 0)
        return LW_REFUSE(&report, "the symbols' values do not suit %s", who);
    return keep(builder, (lw_formula_record){LW_CONDITION, .owner = lw_add_string(builder, who)}, formula,
                &report);
}

/* Where a formula's number lies in its tensor's descriptor or its command's block, or NULL. */
static void *number_in(void *owner, size_t bytes, uint32_t target, uint32_t place) {
    lw_tensor *tensor = owner;
    if (target == LW_FORMULA_PARAMETER)
        return place >= sizeof(lw_header) && place % 4 == 0 && place < bytes - 3 ? (uint8_t *)owner + place
                                                                                 : NULL;
    if (target == LW_FORMULA_OFFSET)
        return place == 0 ? &tensor->storage.storage_offset_bytes : NULL;
    if (target > LW_FORMULA_PARAMETER || place >= lw_min(tensor->logical.rank, LW_MAX_RANK))
        return NULL;
    return target == LW_FORMULA_SIZE ? &tensor->logical.sizes[place] : &tensor->logical.strides_bytes[place];
}

lw_status lw_apply_formula(const lw_builder *builder, const lw_formula_record *record, const char *text,
                           void *owner, size_t bytes, const lw_report *report) {
    int64_t value;
    LW_TRY(value_of(builder, text, &value, report));
    void *number = number_in(owner, bytes, record->target, record->place);
    const bool is_parameter = record->target == LW_FORMULA_PARAMETER;
    if (!number)
        return LW_REFUSE(report, "a formula has the target %u and the place %u, which name no number",
                         (unsigned)record->target, (unsigned)record->place);
    if ((value < 0 && record->target == LW_FORMULA_SIZE) || (is_parameter && value != (uint32_t)value))
        return LW_REFUSE(report, "the symbols' values make a size or a parameter %lld", (long long)value);
    memcpy(number, &value, is_parameter ? 4 : 8); /* Little-endian. */
    return LW_OK;
}

lw_status lw_add_formula(lw_builder *builder, uint32_t target, uint32_t place, const char *formula,
                         lw_error *error) {
    const lw_report report = {error, "program"};
    LW_TRY(lw_check_builder(builder, &report));
    const bool is_parameter = target == LW_FORMULA_PARAMETER;
    const uint32_t owner = (is_parameter ? builder->command_count : builder->tensor_count) - 1;
    if (owner == LW_NO_INDEX)
        return LW_REFUSE(&report, "a formula must follow its tensor or command");
    const lw_formula_record record = {target, owner, place, 0};
    lw_declared_command *command = is_parameter ? lw_command_at(builder, owner) : NULL;
    const void *given = command ? (void *)command->block : &lw_tensor_at(builder, owner)->handle;
    const size_t bytes = command ? command->operation->bytes : sizeof(lw_tensor);
    void *copy = malloc(bytes);
    if (!copy)
        return LW_OUT_OF_MEMORY(&report);
    lw_status status =
        lw_apply_formula(builder, &record, formula, memcpy(copy, given, bytes), bytes, &report);
    if (status == LW_OK && memcmp(copy, given, bytes) != 0)
        status =
            LW_REFUSE(&report, "the number that was declared is not what its formula gives: %s", formula);
    free(copy);
    LW_TRY(status);
    /* A stored block ends with its last parameter that is not zero, or that may not stay so. */
    if (command)
        command->bytes = (size_t)lw_max((int64_t)command->bytes, lw_round_up(place + 4, 8));
    return keep(builder, record, formula, &report);
}

lw_status lw_count_formulas(const lw_program *program, uint32_t *count, const lw_report *report) {
    lw_program_header header;
    memcpy(&header, lw_program_file(program), sizeof header);
    const uint32_t strings = header.counts[LW_STRINGS];
    /* If records could share their texts, a small file could make its readers copy an enormous amount. */
    uint64_t bytes = header.formulas + (uint64_t)header.formula_count * sizeof(lw_formula_record), text = 0;
    for (uint32_t i = 0; i < header.formula_count && bytes <= header.bytes && text <= strings; i++) {
        const lw_formula_record record = lw_formula_at(program, i);
        const bool is_condition = record.target == LW_CONDITION;
        const uint32_t owners = is_condition                            ? strings
                                : record.target == LW_FORMULA_PARAMETER ? program->command_count
                                                                        : program->tensor_count;
        if (record.text >= strings || record.owner >= owners)
            bytes = UINT64_MAX;
        else
            text += strlen(lw_program_string(program, record.text)) +
                    (is_condition ? strlen(lw_program_string(program, record.owner)) : 0);
    }
    if (bytes > header.bytes || text > strings)
        return LW_REFUSE(report, "the file is damaged: its formulas are invalid");
    *count = header.formula_count;
    return LW_OK;
}

lw_formula_record lw_formula_at(const lw_program *program, uint32_t index) {
    uint32_t table;
    lw_formula_record record;
    memcpy(&table, lw_program_file(program) + offsetof(lw_program_header, formulas), sizeof table);
    memcpy(&record, lw_program_file(program) + table + (size_t)index * sizeof record, sizeof record);
    return record;
}
