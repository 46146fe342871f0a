/* What an open program holds, and its memories. */
#include "abi/formats/program/format.h"
#include "abi/tensor/overlap.h"

static lw_status fetch(const lw_program *program, lw_table table, uint32_t index, void *record,
                       const void *info, lw_error *error) {
    static const char names[][9] = {"memories", "symbols", "tensors", "commands"};
    const lw_report report = {error, "program"};
    LW_TRY(lw_check_open(program, &report));
    LW_REQUIRE(info, &report);
    const uint32_t counts[] = {program->memory_count, program->symbol_count, program->tensor_count,
                               program->command_count};
    if (index >= counts[table])
        return LW_REFUSE(&report, "index is %u, but it has %u %s", (unsigned)index, (unsigned)counts[table],
                         names[table]);
    lw_read_record(program, table, index, record);
    return LW_OK;
}

lw_status lw_program_memory(const lw_program *program, uint32_t index, lw_memory_info *info,
                            lw_error *error) {
    lw_memory_record record;
    LW_TRY(fetch(program, LW_MEMORIES, index, &record, info, error));
    *info = (lw_memory_info){lw_program_string(program, record.name), record.bytes, record.alignment, {0}};
    return LW_OK;
}

lw_status lw_program_symbol(const lw_program *program, uint32_t index, lw_symbol *info, lw_error *error) {
    lw_symbol_record record;
    LW_TRY(fetch(program, LW_SYMBOLS, index, &record, info, error));
    *info = (lw_symbol){lw_program_string(program, record.name), record.value};
    return LW_OK;
}

lw_status lw_program_command(const lw_program *program, uint32_t index, lw_command_info *info,
                             lw_error *error) {
    lw_command_record record;
    LW_TRY(fetch(program, LW_COMMANDS, index, &record, info, error));
    *info = (lw_command_info){lw_program_string(program, record.operation),
                              lw_program_file(program) + record.block,
                              record.block_bytes,
                              {0}};
    return LW_OK;
}

static uint64_t to_pointer(const lw_program *program, uint64_t address) {
    const void *start = address ? program->regions[(address >> LW_REGION_SHIFT) - 1].local : NULL;
    return start ? (uintptr_t)start + lw_offset_in_region(address) : 0;
}

lw_status lw_program_tensor(const lw_program *program, uint32_t index, lw_tensor_info *info,
                            lw_error *error) {
    lw_tensor_record record;
    LW_TRY(fetch(program, LW_TENSORS, index, &record, info, error));
    memset(info, 0, sizeof *info);
    lw_tensor *tensor = &info->tensor;
    memcpy(tensor, lw_program_file(program) + record.descriptor, sizeof *tensor);
    info->name = lw_program_string(program, record.name);
    info->label = lw_program_string(program, record.label);
    info->offset = lw_offset_in_region(tensor->storage.addr);
    info->kind = record.kind;
    info->flags = record.flags;
    info->memory = record.memory;
    info->alignment = record.alignment;
    info->producer = record.producer;
    info->output_index = record.output_index;
    info->alias_of = record.alias_of;
    info->packed_from = record.packed_from;
    for (unsigned axis = 0; axis < LW_MAX_RANK; axis++)
        info->symbols[axis] =
            record.sources[axis] == LW_SIZE_INFERRED ? LW_NO_INDEX : record.sources[axis] - 1U;
    const bool arrays = lw_has_arrays(tensor);
    tensor->storage.addr = to_pointer(program, tensor->storage.addr);
    tensor->quant.scale_addr = to_pointer(program, arrays ? tensor->quant.scale_addr : 0);
    tensor->quant.zero_point_addr = to_pointer(program, arrays ? tensor->quant.zero_point_addr : 0);
    return LW_OK;
}

uint32_t lw_find_tensor(const lw_program *program, const char *name) {
    lw_tensor_record record;
    for (uint32_t i = 0; fetch(program, LW_TENSORS, i, &record, name, NULL) == LW_OK; i++)
        if (strcmp(lw_program_string(program, record.name), name) == 0)
            return i;
    return LW_NO_INDEX;
}

uint32_t lw_nth_tensor(const lw_program *program, uint32_t kind, uint32_t n) {
    lw_tensor_record record;
    for (uint32_t i = 0; fetch(program, LW_TENSORS, i, &record, &record, NULL) == LW_OK; i++)
        if (record.kind == kind && n-- == 0)
            return i;
    return LW_NO_INDEX;
}

static void load_values(const lw_program *program, uint32_t index, uint8_t *memory) {
    const uint8_t *file = lw_program_file(program);
    for (uint32_t i = 0; i < program->tensor_count; i++) {
        lw_tensor_record record;
        lw_read_record(program, LW_TENSORS, i, &record);
        if (record.memory != index || !record.data)
            continue;
        uint64_t address;
        memcpy(&address, file + record.descriptor + offsetof(lw_tensor, storage.addr), sizeof address);
        memcpy(memory + (size_t)lw_offset_in_region(address), file + record.data, record.data_bytes);
    }
}

lw_status lw_reset_program(const lw_program *program, lw_error *error) {
    LW_TRY(lw_check_open(program, &(lw_report){error, "program"}));
    lw_tensor_info info;
    for (uint32_t i = 0; lw_program_tensor(program, i, &info, NULL) == LW_OK; i++) {
        lw_tensor_record record;
        lw_read_record(program, LW_TENSORS, i, &record);
        if (info.kind != LW_TENSOR_PERSISTENT || info.alias_of != LW_NO_INDEX || info.memory == LW_NO_INDEX ||
            !info.tensor.storage.addr)
            continue;
        uint8_t *values = (uint8_t *)program->regions[1 + info.memory].local + (size_t)info.offset;
        if (record.data)
            memcpy(values, lw_program_file(program) + record.data, record.data_bytes);
        else
            memset(values, 0, (size_t)info.tensor.storage.nbytes);
    }
    return LW_OK;
}

static bool meets(const lw_region *region, const void *start, uint64_t bytes) {
    return bytes && region->bytes && lw_ranges_meet(region->local, region->bytes, start, bytes);
}

lw_status lw_attach_memory(lw_program *program, uint32_t index, void *memory, size_t bytes, lw_error *error) {
    const lw_report report = {error, "program"};
    lw_memory_info wanted;
    LW_TRY(lw_program_memory(program, index, &wanted, error));
    if ((memory ? bytes : 0) < wanted.bytes)
        return LW_FAIL(&report, LW_NO_MEMORY, "%zu bytes are given, but %llu are needed for memory '%s'",
                       memory ? bytes : 0, (unsigned long long)wanted.bytes, wanted.name);
    if ((uintptr_t)memory & (wanted.alignment - 1))
        return LW_REFUSE(&report, "the address must be a multiple of %u for memory '%s'",
                         (unsigned)wanted.alignment, wanted.name);
    for (uint32_t other = 0; other <= program->memory_count; other++)
        if (other != 1 + index && meets(&program->regions[other], memory, wanted.bytes))
            return LW_REFUSE(&report, "the file or another memory overlaps memory '%s'", wanted.name);
    program->regions[1 + index].local = memory;
    program->regions[1 + index].bytes = wanted.bytes;
    if (memory) {
        memset(memory, 0, (size_t)wanted.bytes);
        load_values(program, index, memory);
    }
    return LW_OK;
}
