/* The table of operations: where each block has its tensors and parameters, and what sizes its outputs have.
 * It lists every operation of this release, including any that the build leaves out. */
#ifndef LANEWISE_TABLE_H
#define LANEWISE_TABLE_H

#include "command.h"

/* lw_field.type */
enum { LW_FIELD_TENSOR = 0, LW_FIELD_UINT32 = 1, LW_FIELD_INT32 = 2, LW_FIELD_FLOAT = 3, LW_FIELD_UINT8 = 4 };

/* lw_field.flags */
enum {
    LW_FIELD_READ = 1,          /* A tensor that the command reads. */
    LW_FIELD_WRITTEN = 2,       /* One that it writes. A cache that it extends has both flags. */
    LW_FIELD_OPTIONAL = 4,      /* The tensor may be absent. */
    LW_FIELD_WEIGHTS = 8,       /* lw_pack_weights packs this tensor. */
    LW_FIELD_PACKED_ALONG = 16, /* Packed weights hold this tensor too, and it is absent beside them. */
    LW_FIELD_LISTED = 32,       /* The header's number of inputs or outputs says how many entries count. */
    LW_FIELD_SPATIAL = 64,      /* One entry counts for each spatial axis of the first tensor. */
    LW_FIELD_ZERO_MEANS_ONE = 128
};

/* A tensor, a parameter, or an array of either. */
typedef struct lw_field {
    const char *name;
    /* NULL, or the names of its values, separated by commas. They count up from 0, and as in an enum, "=128"
     * after a name gives it that value. */
    const char *choices;
    uint32_t offset; /* Of the first entry, in the block. */
    uint16_t count;  /* Of entries. */
    uint16_t stride; /* Bytes from one entry to the next. */
    uint32_t type;
    uint32_t flags;
} lw_field;

typedef struct lw_operation {
    const char *name;       /* The word that starts its messages. */
    const lw_field *fields; /* In the order of their offsets. Reserved fields are left out. */
    uint32_t field_count;
    uint32_t op_type;
    uint32_t num_inputs, num_outputs; /* For the header. Both are LW_MAX_LIST if its tensors are in lists. */
    uint32_t least_bytes;             /* To the end of the outputs. */
    uint32_t bytes;                   /* To the end of the last field that this release knows. */
} lw_operation;

/* These give a static row, or NULL. Later releases may add rows, fields, flags and choices. */
LW_API const lw_operation *lw_operation_at(size_t index);
LW_API const lw_operation *lw_find_operation(uint32_t op_type);

/* The sizes that a command's inputs and parameters determine for a tensor that it writes. `output` counts
 * those tensors from 0, present or not. Of that tensor only the rank and the axes' tags are read. A size that
 * does not follow, such as a resized picture's height or any size of an output of the wrong rank, is
 * LW_ANY_SIZE. Only the inputs' ranks and sizes are checked; the rest is left to lw_query. */
LW_API lw_status lw_infer_sizes(const void *command, size_t command_bytes, uint32_t output,
                                int64_t sizes[LW_MAX_RANK], lw_error *error);

#endif
