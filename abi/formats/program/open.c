/* Checks a file's header and tables, so that whatever reads an open program may trust them. The commands'
 * contents are left to lw_execute, which bounds every address by the program's regions. */
#include "abi/formats/program/format.h"

typedef struct opening {
    lw_program program;
    uint32_t string_bytes;
    uint64_t unclaimed; /* The file's bytes, less the values, arrays and blocks so far. */
} opening;

static lw_status read_header(lw_program_header *header, const uint8_t *file, size_t bytes,
                             const lw_report *report) {
    if (!file || bytes < sizeof header->magic || memcmp(file, LW_PROGRAM_MAGIC, sizeof header->magic) != 0)
        return LW_REFUSE(report, "the file does not start with " LW_PROGRAM_MAGIC ", so it is no program");
    *header = (lw_program_header){.version = LW_PROGRAM_VERSION, .bytes = sizeof *header};
    if (bytes >= sizeof *header)
        memcpy(header, file, sizeof *header);
    if (header->version != LW_PROGRAM_VERSION)
        return LW_CANNOT(report, "the file has format %u, but this release knows only 1",
                         (unsigned)header->version);
    if (header->bytes > bytes)
        return LW_REFUSE(report, "the file is cut short: it has %zu bytes of %u", bytes,
                         (unsigned)header->bytes);
    if (header->checksum != lw_program_checksum(file, header->bytes))
        return LW_REFUSE(report, "the file is damaged: its checksum does not match");
    const uint32_t *counts = header->counts;
    const uint64_t end = lw_table_offset(counts, LW_TABLES);
    if (end > header->bytes || counts[LW_STRINGS] == 0 || file[end - 1] != 0 || counts[LW_MEMORIES] == 0 ||
        counts[LW_MEMORIES] > LW_MAX_MEMORIES || counts[LW_SYMBOLS] > LW_MAX_SYMBOLS ||
        counts[LW_TENSORS] > LW_MAX_TENSORS || counts[LW_COMMANDS] > LW_MAX_COMMANDS ||
        !lw_all_zero(header->reserved, sizeof header->reserved))
        return LW_REFUSE(report, "the file is damaged: its header is invalid");
    return LW_OK;
}

/* Until the checks are over, the regions have their planned sizes. */
static bool in_region(const lw_program *program, uint32_t region, uint64_t offset, uint64_t bytes) {
    return region <= program->memory_count && offset <= program->regions[region].bytes &&
           bytes <= program->regions[region].bytes - offset;
}

static bool is_mapped(const lw_program *program, uint64_t address, uint64_t bytes) {
    return in_region(program, (uint32_t)(address >> LW_REGION_SHIFT) - 1, lw_offset_in_region(address),
                     bytes);
}

/* If records could share their bytes, a small file could make its readers copy an enormous amount. */
static bool claim(opening *state, uint64_t bytes) {
    const bool fits = bytes <= state->unclaimed;
    state->unclaimed -= bytes;
    return fits;
}

static bool take_array(opening *state, uint64_t address, uint64_t bytes) {
    return is_mapped(&state->program, address, bytes) &&
           (address >= lw_region_address(1) || claim(state, bytes));
}

static bool is_alignment(uint32_t value) {
    return value <= LW_MAX_ALIGNMENT && !(value & (value - 1));
}

static bool take_memory(opening *state, uint32_t index) {
    lw_memory_record record;
    lw_read_record(&state->program, LW_MEMORIES, index, &record);
    state->program.regions[1 + index] =
        (lw_region){.address = lw_region_address(1 + index), .bytes = record.bytes, .writable = 1};
    return record.name < state->string_bytes && record.alignment && is_alignment(record.alignment) &&
           record.bytes < lw_region_address(0);
}

static bool take_symbol(opening *state, uint32_t index) {
    lw_symbol_record record;
    lw_read_record(&state->program, LW_SYMBOLS, index, &record);
    return record.name < state->string_bytes && !record.reserved;
}

static bool take_descriptor(opening *state, const lw_tensor_record *record) {
    const lw_program *program = &state->program;
    lw_view view;
    const lw_report silent = {0};
    if (!in_region(program, 0, record->descriptor, sizeof(lw_tensor)) ||
        lw_view_open(&view, lw_program_file(program) + record->descriptor, "", LW_VIEW_MAY_BE_PACKED,
                     &silent) != LW_OK)
        return false;
    const uint64_t address = view.storage.addr, array_bytes = (uint64_t)view.quant.count * 4;
    if (array_bytes &&
        (!take_array(state, view.quant.scale_addr, array_bytes) ||
         (view.quant.zero_point_addr && !take_array(state, view.quant.zero_point_addr, array_bytes))))
        return false;
    if (record->data && record->data_bytes != view.storage.nbytes)
        return false;
    if (address == 0) /* The source of packed weights, without its values. */
        return record->kind == LW_TENSOR_CONSTANT && !record->data;
    /* LW_NO_INDEX + 1 is the file's region. */
    return address - lw_offset_in_region(address) == lw_region_address(record->memory + 1) &&
           is_mapped(program, address, view.storage.nbytes);
}

static bool is_below(uint32_t index, uint32_t count) {
    return index < count || index == LW_NO_INDEX;
}

static bool take_tensor(opening *state, uint32_t index) {
    const lw_program *program = &state->program;
    lw_tensor_record record;
    lw_read_record(program, LW_TENSORS, index, &record);
    for (unsigned axis = 0; axis < LW_MAX_RANK; axis++)
        if (record.sources[axis] > program->symbol_count && record.sources[axis] != LW_SIZE_INFERRED)
            return false;
    /* A caller writes to an input, so it must not lie in the file. */
    if (record.kind == LW_TENSOR_INPUT && record.memory == LW_NO_INDEX)
        return false;
    return record.name < state->string_bytes && record.label < state->string_bytes &&
           record.kind <= LW_TENSOR_PERSISTENT && record.flags < 2 * LW_TENSOR_DYNAMIC_ZERO_POINTS &&
           !record.reserved && is_alignment(record.alignment) &&
           is_below(record.memory, program->memory_count) &&
           is_below(record.producer, program->command_count) && is_below(record.alias_of, index) &&
           is_below(record.packed_from, index) && in_region(program, 0, record.data, record.data_bytes) &&
           claim(state, record.data_bytes) && take_descriptor(state, &record);
}

/* Uses come in the order of their offsets, and each has the descriptor that its tensor's record shows. */
static bool take_command(opening *state, uint32_t index) {
    const lw_program *program = &state->program;
    const uint8_t *file = lw_program_file(program);
    lw_command_record record;
    lw_read_record(program, LW_COMMANDS, index, &record);
    if (record.operation >= state->string_bytes || record.flags > LW_COMMAND_SAME_PADDED ||
        record.use_count > 2 * LW_MAX_LIST || record.block_bytes < sizeof(lw_header) ||
        record.block_bytes > UINT16_MAX || !in_region(program, 0, record.block, record.block_bytes) ||
        !claim(state, record.block_bytes) ||
        !in_region(program, 0, record.uses, record.use_count * sizeof(lw_use)))
        return false;
    uint64_t end = sizeof(lw_header);
    for (uint32_t i = 0; i < record.use_count; i++) {
        const lw_use use = lw_read_use(program, &record, i);
        if (use.offset < end || use.tensor >= program->tensor_count)
            return false;
        end = (uint64_t)use.offset + sizeof(lw_tensor);
        lw_tensor_record tensor;
        lw_read_record(program, LW_TENSORS, use.tensor, &tensor);
        if (end > record.block_bytes ||
            memcmp(file + record.block + use.offset, file + tensor.descriptor, sizeof(lw_tensor)) != 0)
            return false;
    }
    return true;
}

lw_status lw_open_program(lw_program *program, const void *file, size_t bytes, lw_error *error) {
    static const struct {
        bool (*take)(opening *, uint32_t);
        char name[8];
    } tables[] = {
        {take_memory, "memory"}, {take_symbol, "symbol"}, {take_tensor, "tensor"}, {take_command, "command"}};
    const lw_report report = {error, "program"};
    lw_program_header header;
    LW_REQUIRE(program, &report);
    LW_TRY(read_header(&header, file, bytes, &report));
    opening state = {.program = {.version = header.version,
                                 .memory_count = header.counts[LW_MEMORIES],
                                 .symbol_count = header.counts[LW_SYMBOLS],
                                 .tensor_count = header.counts[LW_TENSORS],
                                 .command_count = header.counts[LW_COMMANDS],
                                 .regions = {{.address = lw_region_address(0),
                                              .bytes = header.bytes,
                                              .local = (void *)file}}},
                     .string_bytes = header.counts[LW_STRINGS],
                     .unclaimed = header.bytes};
    for (unsigned table = 0; table < LW_STRINGS; table++)
        for (uint32_t i = 0; i < header.counts[table]; i++)
            if (!tables[table].take(&state, i))
                return LW_REFUSE(&report, "the file is damaged: %s %u is invalid", tables[table].name,
                                 (unsigned)i);
    for (uint32_t i = 1; i <= LW_MAX_MEMORIES; i++)
        state.program.regions[i].bytes = 0;
    *program = state.program;
    return LW_OK;
}
