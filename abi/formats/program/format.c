#include "abi/formats/program/format.h"

static const uint8_t record_bytes[LW_TABLES] = {sizeof(lw_memory_record), sizeof(lw_symbol_record),
                                                sizeof(lw_tensor_record), sizeof(lw_command_record), 1};

uint64_t lw_table_offset(const uint32_t counts[LW_TABLES], lw_table table) {
    uint64_t offset = sizeof(lw_program_header);
    for (unsigned before = 0; before < (unsigned)table; before++)
        offset += (uint64_t)counts[before] * record_bytes[before];
    return offset;
}

/* zlib's CRC-32, four bits at a time: the table then takes 64 bytes of stack and no flash. */
uint32_t lw_program_checksum(const uint8_t *file, size_t bytes) {
    uint32_t table[16], sum = UINT32_MAX;
    for (uint32_t nibble = 0; nibble < 16; nibble++) {
        table[nibble] = nibble;
        for (int bit = 0; bit < 4; bit++)
            table[nibble] = table[nibble] >> 1 ^ (table[nibble] & 1 ? 0xedb88320U : 0);
    }
    for (size_t i = offsetof(lw_program_header, bytes); i < bytes; i++) {
        sum ^= file[i];
        sum = sum >> 4 ^ table[sum & 15];
        sum = sum >> 4 ^ table[sum & 15];
    }
    return ~sum;
}

lw_status lw_check_open(const lw_program *program, const lw_report *report) {
    if (!program || program->version != LW_PROGRAM_VERSION || !lw_program_file(program))
        return LW_REFUSE(report, "it is not open");
    return LW_OK;
}

static const uint8_t *table_start(const lw_program *program, lw_table table) {
    const uint32_t counts[LW_TABLES] = {program->memory_count, program->symbol_count, program->tensor_count,
                                        program->command_count};
    return lw_program_file(program) + (size_t)lw_table_offset(counts, table);
}

void lw_read_record(const lw_program *program, lw_table table, uint32_t index, void *record) {
    memcpy(record, table_start(program, table) + (size_t)index * record_bytes[table], record_bytes[table]);
}

const char *lw_program_string(const lw_program *program, uint32_t offset) {
    return (const char *)table_start(program, LW_STRINGS) + offset;
}

lw_use lw_read_use(const lw_program *program, const lw_command_record *command, uint32_t index) {
    lw_use use;
    memcpy(&use, lw_program_file(program) + command->uses + (size_t)index * sizeof use, sizeof use);
    return use;
}
