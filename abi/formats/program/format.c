#include "abi/formats/program/format.h"

static const uint8_t record_bytes[LW_TABLES] = {sizeof(lw_memory_record), sizeof(lw_symbol_record),
                                                sizeof(lw_tensor_record), sizeof(lw_command_record), 1};

uint64_t lw_table_offset(const uint32_t counts[LW_TABLES], lw_table table) {
    uint64_t offset = sizeof(lw_program_header);
    for (unsigned before = 0; before < (unsigned)table; before++)
        offset += (uint64_t)counts[before] * record_bytes[before];
    return offset;
}

/* The checksum's polynomial divides x^300 + x^155 + x^117 + x^89 + 1, and so also that with x^32 for x. A
 * word may therefore be dropped if it is added to those that lie 145, 183, 211 and 300 words after it. */
enum { RING = 300, NEAR = 89, MIDDLE = 117, FAR = 155 };

/* Inlined, so that the distances are constants. The ring does not wrap between `first` and `end`. */
static inline __attribute__((always_inline)) void drop_some(uint32_t *ring, const uint8_t *words,
                                                            size_t first, size_t end) {
    const ptrdiff_t near = (ptrdiff_t)((first + NEAR) % RING - first),
                    middle = (ptrdiff_t)((first + MIDDLE) % RING - first),
                    far = (ptrdiff_t)((first + FAR) % RING - first);
    uint32_t *own = ring + first, word;
    words += first * sizeof word;
    for (size_t left = end - first; left; left--, own++) {
        __builtin_memcpy(&word, words, sizeof word);
        words += sizeof word;
        *own ^= word ^ own[near] ^ own[middle] ^ own[far];
    }
}

/* `ring` holds the last words that were dropped, with what had been added to them. This drops as many more.
 */
static __attribute__((noinline)) void drop_words(uint32_t ring[RING], const uint8_t *words) {
    drop_some(ring, words, 0, RING - FAR);
    drop_some(ring, words, RING - FAR, RING - MIDDLE);
    drop_some(ring, words, RING - MIDDLE, RING - NEAR);
    drop_some(ring, words, RING - NEAR, RING);
}

/* zlib's CRC-32. All but the last words are dropped, and those go through a table a byte at a time. The table
 * takes 1 KiB of stack and no flash. It is linear, so each entry is the sum of its lowest bit's and an
 * earlier one. */
uint32_t lw_program_checksum(const uint8_t *file, size_t bytes) {
    uint32_t table[256], sum = UINT32_MAX;
    table[0] = 0;
    for (uint32_t bit = 128, entry = 1; bit; bit /= 2) {
        entry = entry >> 1 ^ (entry & 1 ? 0xedb88320U : 0);
        for (uint32_t higher = 0; higher < 256; higher += 2 * bit)
            table[higher + bit] = table[higher] ^ entry;
    }
    size_t i = offsetof(lw_program_header, bytes);
    if (bytes >= i + sizeof(uint32_t[2 * RING])) {
        uint32_t ring[RING] = {sum};
        for (sum = 0; bytes - i >= 2 * sizeof ring; i += sizeof ring)
            drop_words(ring, file + i);
        for (size_t at = 0; at < RING; ring[at++] = 0) {
            sum ^= ring[at] ^ ring[(at + NEAR) % RING] ^ ring[(at + MIDDLE) % RING] ^ ring[(at + FAR) % RING];
            for (int byte = 0; byte < 4; byte++)
                sum = sum >> 8 ^ table[(sum ^ file[i++]) & 255];
        }
    }
    for (; i < bytes; i++)
        sum = sum >> 8 ^ table[(sum ^ file[i]) & 255];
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
