/* Running programs: lists of commands over named tensors, each in one file. builder.h makes them, and
 * docs/reference/programs.md gives the bytes.
 *
 * Nothing here allocates. The file is read in place, at any address and alignment, and is never trusted: a
 * damaged or hostile one reaches nothing but itself and the memories that the caller attached. */
#ifndef LANEWISE_PROGRAM_H
#define LANEWISE_PROGRAM_H

#include "execute.h"

/* The first four bytes of a program. */
#define LW_PROGRAM_MAGIC "LWPG"

#define LW_MAX_MEMORIES 8
#define LW_NO_INDEX 0xffffffffU

/* What a tensor is to its program. */
enum {
    LW_TENSOR_SCRATCH = 0,   /* Alive from the command that writes it to the last that reads it. */
    LW_TENSOR_INPUT = 1,     /* Filled before every run, since the run reuses its memory. */
    LW_TENSOR_OUTPUT = 2,    /* Valid after a run, until an input is filled again. */
    LW_TENSOR_CONSTANT = 3,  /* Read from the file, or from a copy in a named memory. */
    LW_TENSOR_PERSISTENT = 4 /* Keeps its values from run to run. */
};

/* A tensor's flags */
enum {
    LW_TENSOR_FIXED_OFFSET = 1,
    /* The array of scales, or of zero points, is written at run time, and is planned with the tensor. */
    LW_TENSOR_DYNAMIC_SCALES = 2,
    LW_TENSOR_DYNAMIC_ZERO_POINTS = 4
};

/* An open program. It owns nothing, needs no closing and may be copied; the file must stay as it is. Copies
 * with memories of their own may run at the same time. Callers only read the fields. */
typedef struct lw_program {
    uint32_t version; /* Of the file's format. */
    uint32_t memory_count, symbol_count, tensor_count, command_count;
    uint32_t reserved[11];
    /* What the addresses in its commands mean: the file, then each memory, with no bytes until attached. */
    lw_region regions[1 + LW_MAX_MEMORIES];
} lw_program;

/* Checks the checksum and the tables. `bytes` may be more than the file, as a flash partition is. */
LW_API lw_status lw_open_program(lw_program *program, const void *file, size_t bytes, lw_error *error);

/* The strings in the following structs lie in the file. */
typedef struct lw_memory_info {
    const char *name; /* Memory 0 is "arena", and holds every tensor that names no other. */
    uint64_t bytes;
    uint32_t alignment;
    uint32_t reserved[7];
} lw_memory_info;

typedef struct lw_symbol {
    const char *name;
    int64_t value;
} lw_symbol;

typedef struct lw_tensor_info {
    lw_tensor tensor; /* Its addresses are pointers, or 0 while its memory is not attached. */
    const char *name, *label;
    uint64_t offset; /* Of its storage in its memory, or in the file. */
    uint32_t kind, flags;
    uint32_t memory;                 /* LW_NO_INDEX in the file. */
    uint32_t alignment;              /* The hint, or 0. */
    uint32_t producer, output_index; /* The first command that writes it; LW_NO_INDEX and 0 without one. */
    uint32_t alias_of, packed_from;  /* Tensors, or LW_NO_INDEX. */
    uint32_t symbols[LW_MAX_RANK];   /* The symbol that each size is, or LW_NO_INDEX. */
    uint32_t reserved[8];
} lw_tensor_info;

typedef struct lw_command_info {
    const char *operation; /* "conv" */
    const void *block;     /* For lw_execute or lw_query, with the program's regions. */
    size_t block_bytes;
    uint32_t reserved[8];
} lw_command_info;

LW_API lw_status lw_program_memory(const lw_program *program, uint32_t index, lw_memory_info *info,
                                   lw_error *error);
LW_API lw_status lw_program_symbol(const lw_program *program, uint32_t index, lw_symbol *info,
                                   lw_error *error);
LW_API lw_status lw_program_tensor(const lw_program *program, uint32_t index, lw_tensor_info *info,
                                   lw_error *error);
LW_API lw_status lw_program_command(const lw_program *program, uint32_t index, lw_command_info *info,
                                    lw_error *error);

/* The index of the tensor with this name, or of the nth of a kind, from 0. LW_NO_INDEX if there is none. */
LW_API uint32_t lw_find_tensor(const lw_program *program, const char *name);
LW_API uint32_t lw_nth_tensor(const lw_program *program, uint32_t kind, uint32_t n);

/* Gives the program one of its memories, which it clears and loads with the constants and the first values
 * of the persistent tensors that lie there. Attaching it again starts afresh. */
LW_API lw_status lw_attach_memory(lw_program *program, uint32_t index, void *memory, size_t bytes,
                                  lw_error *error);

/* Gives the persistent tensors in the attached memories their first values again, and changes no other. */
LW_API lw_status lw_reset_program(const lw_program *program, lw_error *error);

/* The next three need every memory attached, and use the program's regions in place of the context's. */

/* Checks every command. Gives the most scratch that one needs and its kernel, the flags of all, and the sum
 * of their work. */
LW_API lw_status lw_query_program(const lw_context *context, const lw_program *program, lw_info *info,
                                  lw_error *error);

/* Runs all commands, or `count` from `first` on. If one fails, those before it have run. */
LW_API lw_status lw_run_program(const lw_context *context, const lw_program *program, lw_error *error);
LW_API lw_status lw_run_commands(const lw_context *context, const lw_program *program, uint32_t first,
                                 uint32_t count, lw_error *error);

/* For firmware, where checking and planning a small layer take longer than its arithmetic. This does both
 * once, for each command that has a routine, and keeps what it works out in `prepared`, which is aligned to 8
 * bytes. A command that finds no room there is left to every run, and on a host all are. `wanted_bytes` is
 * optional, and gets a size in which all find room. With a `prepared` of NULL, nothing else is done.
 *
 * The result holds pointers to `program`, its memories and the context's scratch, so none of them may move.
 */
LW_API lw_status lw_prepare_program(const lw_context *context, const lw_program *program, void *prepared,
                                    size_t prepared_bytes, size_t *wanted_bytes, lw_error *error);
LW_API lw_status lw_run_prepared_program(const void *prepared, lw_error *error);

#endif
