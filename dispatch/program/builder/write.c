/* Lays a planned draft out as a file: tables, values and scales, command blocks, other descriptors, formulas.
 */
#include "dispatch/program/builder/builder.h"

#include <stdlib.h>

enum { VALUES_ALIGNMENT = 16, FILE_ALIGNMENT = 64 };

typedef struct writing {
    lw_draft *draft;
    lw_bytes file;
    uint32_t counts[LW_TABLES];
    uint32_t formulas, formula_count;
    size_t alignment; /* The largest that anything in the file asked for. */
} writing;

static uint32_t add(writing *job, const void *data, uint64_t bytes, size_t alignment) {
    job->alignment = alignment > job->alignment ? alignment : job->alignment;
    return (uint32_t)lw_append(&job->file, data, (size_t)bytes, alignment);
}

static void put_record(writing *job, lw_table table, uint32_t index, const void *record, size_t bytes) {
    if (!job->file.failed)
        memcpy(job->file.data + lw_table_offset(job->counts, table) + index * bytes, record, bytes);
}

static void place_arrays(writing *job, uint32_t index) {
    const lw_declared_tensor *declared = lw_tensor_at(job->draft->builder, index);
    lw_draft_tensor *entry = &job->draft->tensors[index];
    const lw_tensor *root = &job->draft->tensors[declared->root].tensor;
    lw_quant *quant = &entry->tensor.quant;
    const uint64_t bytes = (uint64_t)quant->param_count * 4;
    if (entry->record.flags & LW_DYNAMIC_ARRAYS) {
        quant->scale_addr = root->storage.addr + lw_arrays_offset(root);
        quant->zero_point_addr = quant->zero_point_addr ? quant->scale_addr + bytes : 0;
        return;
    }
    if (declared->scales)
        quant->scale_addr = lw_region_address(0) + add(job, declared->scales, bytes, 4);
    if (declared->zero_points)
        quant->zero_point_addr = lw_region_address(0) + add(job, declared->zero_points, bytes, 4);
}

static void place_tensor(writing *job, uint32_t index) {
    const lw_draft *draft = job->draft;
    const lw_declared_tensor *declared = lw_tensor_at(draft->builder, index);
    lw_draft_tensor *entry = &draft->tensors[index];
    lw_tensor_record *record = &entry->record;
    lw_storage *storage = &entry->tensor.storage;
    const uint8_t *values = entry->packed ? entry->packed : declared->values;
    if (values && !lw_is_dropped(entry)) {
        const size_t usual = entry->tensor.physical_kind == LW_OPAQUE ? FILE_ALIGNMENT : VALUES_ALIGNMENT;
        record->data =
            add(job, values, storage->nbytes, record->alignment > usual ? record->alignment : usual);
        record->data_bytes = (uint32_t)storage->nbytes;
    }
    if (lw_is_dropped(entry))
        storage->addr = 0;
    else if (record->memory == LW_NO_INDEX)
        storage->addr = lw_region_address(0) + draft->tensors[declared->root].record.data;
    else
        storage->addr = lw_region_address(1 + record->memory) + draft->buffers[index].offset;
    place_arrays(job, index);
}

static void write_command(writing *job, uint32_t index, uint32_t name) {
    const lw_declared_command *command = lw_command_at(job->draft->builder, index);
    lw_command_record record = {.operation = name, .flags = command->flags};
    lw_fill_block(job->draft, command);
    record.block_bytes = (uint32_t)command->bytes;
    record.block = add(job, job->draft->block, record.block_bytes, 8);
    lw_slot slots[LW_MAX_SLOTS];
    lw_use uses[LW_MAX_SLOTS];
    for (uint32_t i = 0, count = lw_slots_of(command, slots); i < count; i++) {
        const uint32_t tensor = lw_tensor_in(job->draft, command, slots, i);
        if (tensor == LW_NO_INDEX)
            continue;
        uses[record.use_count++] = (lw_use){slots[i].offset, tensor};
        job->draft->tensors[tensor].record.descriptor = record.block + slots[i].offset;
    }
    record.uses = add(job, uses, record.use_count * sizeof *uses, 4);
    put_record(job, LW_COMMANDS, index, &record, sizeof record);
}

static void write_formulas(writing *job) {
    for (unsigned list = 0; list < LW_FORMULA_LISTS; list++) {
        const lw_bytes *records = &job->draft->builder->formulas[list];
        const uint32_t start = records->size ? add(job, records->data, records->size, 4) : 0;
        job->formulas = job->formula_count ? job->formulas : start;
        job->formula_count += (uint32_t)(records->size / sizeof(lw_formula_record));
    }
}

static void write_body(writing *job) {
    const lw_builder *builder = job->draft->builder;
    add(job, NULL, lw_table_offset(job->counts, LW_STRINGS), 1);
    add(job, builder->strings.data, builder->strings.size, 1);
    for (uint32_t i = 0; i < builder->command_count; i++) {
        const char *name = lw_command_at(builder, i)->operation->name;
        add(job, name, strlen(name) + 1, 1);
    }
    job->counts[LW_STRINGS] = (uint32_t)(job->file.size - lw_table_offset(job->counts, LW_STRINGS));
    for (uint32_t i = 0; i < builder->tensor_count; i++)
        place_tensor(job, i);
    size_t name = builder->strings.size;
    for (uint32_t i = 0; i < builder->command_count; i++) {
        write_command(job, i, (uint32_t)name);
        name += strlen(lw_command_at(builder, i)->operation->name) + 1;
    }
    for (uint32_t i = 0; i < builder->tensor_count; i++) {
        lw_draft_tensor *entry = &job->draft->tensors[i];
        if (!entry->record.descriptor)
            entry->record.descriptor = add(job, &entry->tensor, sizeof entry->tensor, 8);
        put_record(job, LW_TENSORS, i, &entry->record, sizeof entry->record);
    }
    for (uint32_t i = 0; i < builder->symbol_count; i++)
        put_record(job, LW_SYMBOLS, i, &builder->symbols[i], sizeof *builder->symbols);
    for (uint32_t i = 0; i < builder->memory_count; i++) {
        const lw_arena *arena = &job->draft->arenas[i];
        const lw_memory_record record = {builder->memories[i], arena->alignment, arena->bytes};
        put_record(job, LW_MEMORIES, i, &record, sizeof record);
    }
}

void lw_free_program(void *file) {
    lw_free_aligned(file);
}

static lw_status seal(const writing *job, void **file, size_t *bytes) {
    const lw_report report = {job->draft->error, "program"};
    const size_t size = job->file.size;
    if (job->file.failed)
        return LW_FAIL(&report, LW_NO_MEMORY, "the file passes its limit of 4 GiB, or memory ran out");
    lw_program_header header = {.version = LW_PROGRAM_VERSION,
                                .bytes = (uint32_t)size,
                                .formulas = job->formulas,
                                .formula_count = job->formula_count};
    memcpy(header.magic, LW_PROGRAM_MAGIC, sizeof header.magic);
    memcpy(header.counts, job->counts, sizeof header.counts);
    memcpy(job->file.data, &header, sizeof header);
    header.checksum = lw_program_checksum(job->file.data, size);
    memcpy(job->file.data, &header, sizeof header);
    void *aligned = lw_allocate_aligned(job->alignment, size);
    if (!aligned)
        return LW_OUT_OF_MEMORY(&report);
    *file = memcpy(aligned, job->file.data, size);
    *bytes = size;
    return LW_OK;
}

lw_status lw_write_draft(lw_draft *draft, void **file, size_t *bytes) {
    const lw_builder *builder = draft->builder;
    writing job = {.draft = draft,
                   .counts = {builder->memory_count, builder->symbol_count, builder->tensor_count,
                              builder->command_count},
                   .alignment = FILE_ALIGNMENT};
    write_body(&job);
    write_formulas(&job);
    const lw_status status = seal(&job, file, bytes);
    free(job.file.data);
    return status;
}
