/* A builder's life, its symbols and its commands. */
#include "dispatch/program/builder/builder.h"

#include <stdlib.h>

lw_short_name lw_shorten(const char *name, size_t most_bytes) {
    const size_t length = strlen(name), end = (most_bytes - strlen("...")) / 2;
    const bool cut = length > most_bytes;
    size_t head = cut ? end : length, tail = cut ? length - end : length;
    /* Not within a UTF-8 character. */
    while (head && (name[head] & 0xc0) == 0x80)
        head--;
    while ((name[tail] & 0xc0) == 0x80)
        tail++;
    lw_short_name made;
    memcpy(made.text, name, head);
    lw_format(made.text + head, sizeof made.text - head, "%s%s", cut ? "..." : "", name + tail);
    return made;
}

lw_report lw_about(lw_subject *subject, const char *name, lw_error *error) {
    lw_format(subject->text, sizeof subject->text, "program: tensor '%s'",
              lw_shorten(name, LW_LONGEST_SHOWN_NAME).text);
    return (lw_report){error, subject->text};
}

uint32_t lw_add_string(lw_builder *builder, const char *text) {
    return text && *text ? (uint32_t)lw_append(&builder->strings, text, strlen(text) + 1, 1) : 0;
}

lw_builder *lw_new_builder(void) {
    lw_builder *builder = calloc(1, sizeof *builder);
    if (builder) {
        lw_append(&builder->strings, "", 1, 1);
        builder->memories[builder->memory_count++] = lw_add_string(builder, "arena");
    }
    return builder;
}

void lw_free_builder(lw_builder *builder) {
    if (!builder)
        return;
    for (uint32_t i = 0; i < builder->tensor_count; i++) {
        free(lw_tensor_at(builder, i)->values);
        free(lw_tensor_at(builder, i)->scales);
        free(lw_tensor_at(builder, i)->zero_points);
    }
    for (uint32_t i = 0; i < builder->command_count; i++) {
        free(lw_command_at(builder, i)->block);
        free(lw_command_at(builder, i)->tensors);
    }
    for (unsigned list = 0; list < LW_FORMULA_LISTS; list++)
        free(builder->formulas[list].data);
    free(builder->strings.data);
    free(builder->tensors.data);
    free(builder->commands.data);
    free(builder);
}

lw_status lw_check_builder(const lw_builder *builder, const lw_report *report) {
    if (!builder)
        return LW_FAIL(report, LW_NO_MEMORY, "builder is NULL, as lw_new_builder gives without memory");
    bool failed = builder->strings.failed || builder->tensors.failed || builder->commands.failed;
    for (unsigned list = 0; list < LW_FORMULA_LISTS; list++)
        failed |= builder->formulas[list].failed;
    return failed ? LW_OUT_OF_MEMORY(report) : LW_OK;
}

lw_status lw_check_name(const char *name, const char *field, const lw_report *report) {
    if (!name || !*name)
        return LW_REFUSE(report, "%s is %s", field, name ? "empty" : "NULL");
    if (strlen(name) > LW_MAX_NAME_BYTES)
        return LW_CANNOT(report, "%s is longer than the limit of 4096 bytes", field);
    return LW_OK;
}

lw_status lw_add_symbol(lw_builder *builder, const char *name, int64_t value, int64_t *size,
                        lw_error *error) {
    const lw_report report = {error, "program"};
    LW_TRY(lw_check_builder(builder, &report));
    LW_TRY(lw_check_name(name, "a symbol's name", &report));
    LW_REQUIRE(size, &report);
    if (builder->symbol_count == LW_MAX_SYMBOLS)
        return LW_CANNOT(&report, "there are more than the limit of 64 symbols");
    for (uint32_t i = 0; i < builder->symbol_count; i++)
        if (strcmp(lw_string_at(builder, builder->symbols[i].name), name) == 0)
            return LW_REFUSE(&report, "there is already a symbol '%s'", name);
    if (value < 0 || value > LW_MAX_ELEMENTS)
        return LW_REFUSE(&report, "a size is from 0 to 2^48, but %lld is given for symbol '%s'",
                         (long long)value, name);
    builder->symbols[builder->symbol_count] = (lw_symbol_record){lw_add_string(builder, name), 0, value};
    LW_TRY(lw_check_builder(builder, &report));
    *size = LW_FIRST_SYMBOL - (int64_t)builder->symbol_count++;
    return LW_OK;
}

static lw_status identify(const lw_builder *builder, const lw_tensor *given, const lw_slot *slot,
                          uint32_t *index, const lw_report *report) {
    *index = LW_NO_INDEX;
    if (slot->is_idle || given->dtype == LW_ABSENT)
        return LW_OK;
    const uint64_t found = given->storage.addr - LW_HANDLE_BASE;
    if (found >= builder->tensor_count)
        return LW_REFUSE(report, "%s is no handle that lw_add_tensor gave", lw_role_of(slot).text);
    const lw_declared_tensor *tensor = lw_tensor_at(builder, (uint32_t)found);
    lw_subject subject;
    const lw_report about = lw_about(&subject, lw_string_at(builder, tensor->record.name), report->error);
    // NOLINTNEXTLINE(bugprone-suspicious-memory-comparison): a handle is a copy, bit for bit
    if (memcmp(given, &tensor->handle, sizeof *given) != 0)
        return LW_REFUSE(&about, "%s differs from its handle; declare a view as a tensor, with alias_of",
                         lw_role_of(slot).text);
    if ((slot->flags & LW_FIELD_WRITTEN) &&
        lw_tensor_at(builder, tensor->root)->record.kind == LW_TENSOR_CONSTANT)
        return LW_REFUSE(&about, "it is constant, but is the %s of command %u", lw_role_of(slot).text,
                         (unsigned)builder->command_count);
    *index = (uint32_t)found;
    return LW_OK;
}

static lw_status take_block(const lw_builder *builder, lw_declared_command *command,
                            const lw_report *report) {
    lw_slot slots[LW_MAX_SLOTS];
    const uint32_t count = lw_slots_of(command, slots);
    command->tensors = calloc(count + 1, sizeof *command->tensors);
    if (!command->tensors)
        return LW_OUT_OF_MEMORY(report);
    size_t needed =
        command->flags ? lw_padding_end(command->operation->op_type) : command->operation->least_bytes;
    for (uint32_t i = 0; i < count; i++) {
        lw_tensor *given = (lw_tensor *)(command->block + slots[i].offset);
        LW_TRY(identify(builder, given, &slots[i], &command->tensors[i], report));
        memset(given, 0, sizeof *given);
        if (command->tensors[i] != LW_NO_INDEX && slots[i].offset >= needed)
            needed = slots[i].offset + sizeof *given;
    }
    command->bytes = command->operation->bytes;
    while (command->bytes > needed && lw_all_zero(command->block + command->bytes - 8, 8))
        command->bytes -= 8;
    return LW_OK;
}

static lw_status add_command(lw_builder *builder, const void *command, size_t command_bytes, uint32_t flags,
                             lw_error *error) {
    lw_report report = {error, "program"};
    LW_TRY(lw_check_builder(builder, &report));
    char subject[40];
    lw_format(subject, sizeof subject, "program: command %u", (unsigned)builder->command_count);
    report.subject = subject;
    LW_REQUIRE(command, &report);
    lw_header header;
    if (command_bytes < sizeof header)
        return LW_REFUSE(&report, "command_bytes is %zu, but the header alone takes 24", command_bytes);
    memcpy(&header, command, sizeof header);
    lw_declared_command added = {.operation = lw_find_operation(header.op_type), .flags = flags};
    if (builder->command_count == LW_MAX_COMMANDS)
        return LW_CANNOT(&report, "there are more than the limit of 65536 commands");
    if (!added.operation)
        return LW_CANNOT(&report, "header.op_type is %u, which programs do not know", header.op_type);
    if (flags && !lw_padding_end(header.op_type))
        return LW_REFUSE(&report, "header.op_type is %u, but only CONV and POOL have SAME padding",
                         header.op_type);
    const size_t known = added.operation->bytes;
    if (command_bytes > known && !lw_all_zero((const uint8_t *)command + known, command_bytes - known))
        return LW_REFUSE(&report, "the last known field ends at byte %zu, but what follows is not zero",
                         known);
    added.block = calloc(known, 1);
    if (!added.block)
        return LW_OUT_OF_MEMORY(&report);
    memcpy(added.block, command, command_bytes < known ? command_bytes : known);
    lw_status status = take_block(builder, &added, &report);
    if (status == LW_OK) {
        lw_append(&builder->commands, &added, sizeof added, 1);
        status = lw_check_builder(builder, &report);
    }
    builder->command_count += status == LW_OK;
    if (status != LW_OK) {
        free(added.block);
        free(added.tensors);
    }
    return status;
}

lw_status lw_add_command(lw_builder *builder, const void *command, size_t command_bytes, lw_error *error) {
    return add_command(builder, command, command_bytes, 0, error);
}

lw_status lw_add_same_padded(lw_builder *builder, const void *command, size_t command_bytes,
                             lw_error *error) {
    return add_command(builder, command, command_bytes, LW_COMMAND_SAME_PADDED, error);
}
