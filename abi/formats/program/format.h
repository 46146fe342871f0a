/* The stored form of a program: a header, four tables, strings, and then whatever the tables point at.
 * Offsets count from the start of the file, and those of names from the start of the strings. */
#ifndef LW_ABI_FORMATS_PROGRAM_FORMAT_H
#define LW_ABI_FORMATS_PROGRAM_FORMAT_H

#include "abi/tensor/descriptor.h"

#include <lanewise/builder.h>
#include <lanewise/command.h>

enum { LW_PROGRAM_VERSION = 1, LW_MAX_ALIGNMENT = 65536 };

typedef enum lw_table { LW_MEMORIES, LW_SYMBOLS, LW_TENSORS, LW_COMMANDS, LW_STRINGS, LW_TABLES } lw_table;

typedef struct lw_program_header {
    char magic[4];
    uint32_t version;
    uint32_t checksum; /* CRC-32 of all that follows it. */
    uint32_t bytes;
    uint32_t counts[LW_TABLES];       /* The strings count bytes, and the last is 0. */
    uint32_t formulas, formula_count; /* Only binding and comparing read them, so those check them. */
    uint32_t reserved[5];
} lw_program_header;

typedef struct lw_memory_record {
    uint32_t name, alignment;
    uint64_t bytes;
} lw_memory_record;

typedef struct lw_symbol_record {
    uint32_t name, reserved;
    int64_t value;
} lw_symbol_record;

/* lw_tensor_record.sources. The values between are 1 + a symbol's index. */
enum { LW_SIZE_GIVEN = 0, LW_SIZE_INFERRED = 255 };

typedef struct lw_tensor_record {
    uint32_t name, label;
    uint32_t descriptor; /* Inside a command's block, if any uses the tensor. */
    uint32_t kind, flags;
    uint32_t memory; /* As declared, so LW_NO_INDEX for a constant in the file. */
    uint32_t alignment;
    uint32_t producer, output_index;
    uint32_t alias_of, packed_from;
    uint32_t data, data_bytes; /* A constant's values, or a persistent tensor's first ones. */
    uint32_t reserved;
    uint8_t sources[LW_MAX_RANK];
    uint8_t order[LW_MAX_RANK]; /* With open sizes: the axes, outermost first. */
} lw_tensor_record;

enum { LW_COMMAND_SAME_PADDED = 1 }; /* Binding works out its padding again. */

typedef struct lw_command_record {
    uint32_t operation; /* A name. */
    uint32_t block, block_bytes;
    uint32_t uses, use_count;
    uint32_t flags;
} lw_command_record;

/* A tensor's descriptor at an offset in a block. */
typedef struct lw_use {
    uint32_t offset, tensor;
} lw_use;

enum { LW_CONDITION = 255 }; /* lw_formula_record.target, besides LW_FORMULA_*. */

/* Conditions come first, then the tensors' formulas and the commands', each in the order of their owners. */
typedef struct lw_formula_record {
    uint32_t target;
    uint32_t owner; /* A tensor, a command, or a condition's name. */
    uint32_t place, text;
} lw_formula_record;

_Static_assert(sizeof(lw_program_header) == 64 && sizeof(lw_memory_record) == 16 &&
                   sizeof(lw_symbol_record) == 16 && sizeof(lw_tensor_record) == 72 &&
                   sizeof(lw_command_record) == 24 && sizeof(lw_use) == 8 && sizeof(lw_formula_record) == 16,
               "stored sizes");

/* An address is (1 + its region) * 2^48 + an offset. Region 0 is the file, and region 1 + i is memory i. */
enum { LW_REGION_SHIFT = 48 };

static inline uint64_t lw_region_address(uint32_t region) {
    return (uint64_t)(region + 1) << LW_REGION_SHIFT;
}

static inline uint64_t lw_offset_in_region(uint64_t address) {
    return address & (lw_region_address(0) - 1);
}

static inline const uint8_t *lw_program_file(const lw_program *program) {
    return program->regions[0].local;
}

/* Where a table starts; for LW_TABLES, where the last one ends. */
uint64_t lw_table_offset(const uint32_t counts[LW_TABLES], lw_table table);

uint32_t lw_program_checksum(const uint8_t *file, size_t bytes);

/* Refuses what lw_open_program did not fill. */
lw_status lw_check_open(const lw_program *program, const lw_report *report);

/* These read an open program, at indices that are in range. */
void lw_read_record(const lw_program *program, lw_table table, uint32_t index, void *record);
const char *lw_program_string(const lw_program *program, uint32_t offset);
lw_use lw_read_use(const lw_program *program, const lw_command_record *command, uint32_t index);

/* Whether the descriptor has arrays of scales. */
static inline bool lw_has_arrays(const lw_tensor *tensor) {
    return tensor->quant.scheme != LW_QUANT_NONE && tensor->quant.param_count;
}

#endif
