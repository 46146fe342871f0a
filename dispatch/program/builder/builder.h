/* A builder keeps declarations. Building works on a draft of them: it resolves the sizes, packs, plans, and
 * writes the file. */
#ifndef LW_DISPATCH_PROGRAM_BUILDER_BUILDER_H
#define LW_DISPATCH_PROGRAM_BUILDER_BUILDER_H

#include "abi/base/checked.h"
#include "abi/commands/shapes.h"
#include "abi/commands/table.h"
#include "abi/formats/program/format.h"
#include "abi/tensor/view.h"
#include "dispatch/program/arena/input.h"
#include "dispatch/program/builder/bytes.h"

enum { LW_DYNAMIC_ARRAYS = LW_TENSOR_DYNAMIC_SCALES | LW_TENSOR_DYNAMIC_ZERO_POINTS };

typedef struct lw_declared_tensor {
    lw_tensor handle;
    lw_tensor_record record; /* Without the places in the file. */
    uint64_t offset;
    uint32_t same_bucket; /* 1 + the index of the tensor before it in its bucket, or 0. */
    uint32_t root;        /* At the end of its aliases. */
    uint8_t *values, *scales, *zero_points;
} lw_declared_tensor;

typedef struct lw_declared_command {
    const lw_operation *operation;
    uint8_t *block;    /* The operation's whole struct. Its descriptors are zero. */
    size_t bytes;      /* Without the zeros at the end. */
    uint32_t *tensors; /* For each slot, or LW_NO_INDEX. */
    uint32_t flags;    /* Of its record. */
} lw_declared_command;

enum { LW_NAME_BUCKETS = 4093 };

enum { LW_OF_PROGRAM, LW_OF_TENSORS, LW_OF_COMMANDS, LW_FORMULA_LISTS };

static inline unsigned lw_list_of(uint32_t target) {
    return target == LW_CONDITION           ? LW_OF_PROGRAM
           : target == LW_FORMULA_PARAMETER ? LW_OF_COMMANDS
                                            : LW_OF_TENSORS;
}

struct lw_builder {
    lw_bytes strings, tensors, commands, formulas[LW_FORMULA_LISTS];
    uint32_t tensor_count, command_count, symbol_count, memory_count;
    lw_symbol_record symbols[LW_MAX_SYMBOLS];
    uint32_t memories[LW_MAX_MEMORIES]; /* Their names. */
    uint32_t
        buckets[LW_NAME_BUCKETS]; /* By the hash of a name: 1 + the index of the last such tensor, or 0. */
};

static inline lw_declared_tensor *lw_tensor_at(const lw_builder *builder, uint32_t index) {
    return (lw_declared_tensor *)builder->tensors.data + index;
}

static inline lw_declared_command *lw_command_at(const lw_builder *builder, uint32_t index) {
    return (lw_declared_command *)builder->commands.data + index;
}

static inline const char *lw_string_at(const lw_builder *builder, uint32_t offset) {
    return (const char *)builder->strings.data + offset;
}

static inline uint32_t lw_slots_of(const lw_declared_command *command, lw_slot slots[LW_MAX_SLOTS]) {
    return lw_list_slots(command->operation, (const lw_header *)command->block, slots);
}

/* A handle's address is this plus the tensor's index. No pointer has these high bits. */
#define LW_HANDLE_BASE ((uint64_t)0x4c57 << 48)

/* The size that stands for symbol 0. Later ones count down. */
enum { LW_FIRST_SYMBOL = -2 };

/* A program without its memories, whose tensors then have pointers only into the file. */
static inline lw_program lw_detached(const lw_program *program) {
    lw_program copy = *program;
    memset(&copy.regions[1], 0, LW_MAX_MEMORIES * sizeof *copy.regions);
    return copy;
}

lw_status lw_check_builder(const lw_builder *builder, const lw_report *report);
lw_status lw_check_name(const char *name, const char *field, const lw_report *report);
uint32_t lw_add_string(lw_builder *builder, const char *text);

/* A name for a message, whose middle is cut out if it has more than `most_bytes`, which is at least 3. */
enum { LW_LONGEST_SHOWN_NAME = 75 };
typedef struct lw_short_name {
    char text[LW_LONGEST_SHOWN_NAME + 1];
} lw_short_name;
lw_short_name lw_shorten(const char *name, size_t most_bytes);

/* "program: tensor 'name'" as a message's subject, with a long name shortened so that the cause fits. */
typedef struct lw_subject {
    char text[112];
} lw_subject;

lw_report lw_about(lw_subject *subject, const char *name, lw_error *error);

/* lw_add_tensor, for one from a file: a constant may have no values, and open sizes keep their axes' order.
 */
lw_status lw_declare_tensor(lw_builder *builder, const lw_tensor_spec *spec, const lw_tensor_record *stored,
                            lw_error *error);

/* formula.c */

/* Checks a file's table of formulas, after which lw_formula_at may read it. */
lw_status lw_count_formulas(const lw_program *program, uint32_t *count, const lw_report *report);
lw_formula_record lw_formula_at(const lw_program *program, uint32_t index);

/* Writes a formula's value into a descriptor, or into a block of `bytes`. */
lw_status lw_apply_formula(const lw_builder *builder, const lw_formula_record *record, const char *text,
                           void *owner, size_t bytes, const lw_report *report);

/* descriptor.c */

/* Keeps the fields that are in use, and clears the others and all addresses. */
lw_tensor lw_clean_descriptor(const lw_tensor *tensor);
bool lw_has_open_sizes(const lw_tensor_record *record);

/* Gives a descriptor whose open sizes now have values the strides, storage and array lengths that go with
 * them, and checks it. */
lw_status lw_settle_descriptor(lw_tensor *tensor, const lw_tensor_record *record, const lw_report *report);

typedef struct lw_draft_tensor {
    lw_tensor tensor; /* With pointers to the values at hand, until the file is written. */
    lw_tensor_record record;
    bool resolved, written;
    bool used;       /* By a command or an alias. */
    bool is_source;  /* Its values went into packed weights. */
    uint8_t *packed; /* Values that the draft made. */
} lw_draft_tensor;

typedef struct lw_draft {
    const lw_builder *builder;
    lw_context context;
    lw_error *error;
    lw_draft_tensor *tensors;
    lw_buffer *buffers; /* One for each tensor. */
    lw_arena arenas[LW_MAX_MEMORIES];
    lw_any_block *block;
} lw_draft;

/* lw_about for a tensor of the draft. With LW_NO_INDEX, the subject is the program. */
lw_report lw_about_tensor(const lw_draft *draft, uint32_t index, lw_subject *subject);

/* The tensor that the built command has in a slot, or LW_NO_INDEX. One that went into packed weights is gone.
 */
uint32_t lw_tensor_in(const lw_draft *draft, const lw_declared_command *command, const lw_slot *slots,
                      uint32_t slot);

/* Copies a command to the draft's block, with the draft's descriptors. */
void lw_fill_block(const lw_draft *draft, const lw_declared_command *command);

/* Whether a constant is there only to say what another was packed from. */
static inline bool lw_is_dropped(const lw_draft_tensor *tensor) {
    return tensor->record.kind == LW_TENSOR_CONSTANT && tensor->is_source && !tensor->used;
}

/* Where a root's dynamic arrays start, from its storage. */
static inline uint64_t lw_arrays_offset(const lw_tensor *root) {
    return (uint64_t)lw_round_up((int64_t)root->storage.nbytes, 4);
}

lw_status lw_resolve_draft(lw_draft *draft);
lw_status lw_write_draft(lw_draft *draft, void **file, size_t *bytes);

#endif
