/* Making and comparing programs. All of this allocates, so a freestanding build leaves it out. */
#ifndef LANEWISE_BUILDER_H
#define LANEWISE_BUILDER_H

#include "program.h"
#include "views.h"

/* A program's limits, besides a file of less than 4 GiB. */
#define LW_MAX_SYMBOLS 64
#define LW_MAX_TENSORS 65536
#define LW_MAX_COMMANDS 65536
#define LW_MAX_NAME_BYTES 4096

/* It copies all that it is given, and a refused call leaves it as it was. After LW_NO_MEMORY, free it. */
typedef struct lw_builder lw_builder;

/* NULL without memory, which the other functions report. */
LW_API lw_builder *lw_new_builder(void);
LW_API void lw_free_builder(lw_builder *builder);

/* Declares a symbol with its value for now. `size` gets what stands for it among a tensor's sizes. */
LW_API lw_status lw_add_symbol(lw_builder *builder, const char *name, int64_t value, int64_t *size,
                               lw_error *error);

typedef struct lw_tensor_spec {
    /* Its address is that of a constant's values, or of a persistent tensor's first ones (0: zero bytes), and
     * is otherwise ignored.
     *
     * A size may be open: a symbol, or LW_ANY_SIZE to have it follow from the command that writes the tensor,
     * or for an alias that none writes, from the number of elements. If an alias has several such sizes, they
     * are those of its alias_of. Axes with larger strides than an open one are then laid out around it
     * without gaps, so lw_dense serves as it is. */
    lw_tensor tensor;
    const char *name;  /* Not empty, and unlike any other. */
    const char *label; /* Free text, such as a codec or a route. This and the next three may be NULL. */
    /* An earlier tensor whose storage this one describes in its own way, as a view of its handle does. */
    const char *alias_of;
    /* For a constant: the earlier one that it is a packed copy of, and whose memory it takes unless it names
     * one. With address 0, lw_build_program packs it for the first command that has it as weights. A source
     * that has no other use keeps its name and sizes, but its values are not stored. The same goes for that
     * command's tensors with LW_FIELD_PACKED_ALONG. */
    const char *packed_from;
    const char *memory; /* Such as "DTCM". By default a constant stays in the file; the rest is in "arena". */
    uint64_t offset;    /* With LW_TENSOR_FIXED_OFFSET. Such tensors may overlap each other. */
    uint32_t kind, flags;
    uint32_t alignment; /* 0 or a power of two, up to 65536, on top of the dtype's. */
    uint32_t reserved[9];
} lw_tensor_spec;

/* `handle`, which may be NULL, gets the descriptor that stands for the tensor in commands. */
LW_API lw_status lw_add_tensor(lw_builder *builder, const lw_tensor_spec *spec, lw_tensor *handle,
                               lw_error *error);

/* Appends a command block in which every tensor is a handle, unchanged, or absent. */
LW_API lw_status lw_add_command(lw_builder *builder, const void *command, size_t command_bytes,
                                lw_error *error);

/* The same for a CONV or POOL whose padding is worked out whenever the program is built or bound, as for
 * TensorFlow's SAME: the least that gives ceil(size / stride) outputs, with the larger half at the end. */
LW_API lw_status lw_add_same_padded(lw_builder *builder, const void *command, size_t command_bytes,
                                    lw_error *error);

/* A formula says how a number follows from the symbols, so that lw_bind_program can work it out again. It is
 * postfix, with spaces between its tokens: whole numbers, $0 for the first symbol, and +, *, / (which rounds
 * down), min and max. Half of the second symbol, rounded up, is "$1 1 + 2 /". */
enum {
    LW_FORMULA_SIZE = 0,     /* Of the axis `place` of the tensor that was added last. */
    LW_FORMULA_STRIDE = 1,   /* The same. Both are for a tensor that has no open sizes. */
    LW_FORMULA_OFFSET = 2,   /* Its storage_offset_bytes; `place` is 0. */
    LW_FORMULA_PARAMETER = 3 /* The uint32_t at byte `place` of the command that was added last. */
};

/* The number must have been declared with the value that the formula has now. */
LW_API lw_status lw_add_formula(lw_builder *builder, uint32_t target, uint32_t place, const char *formula,
                                lw_error *error);

/* Refuses, now and in lw_bind_program, the symbols' values for which a formula is negative. The message names
 * `who`, the part of the program that needs this. */
LW_API lw_status lw_add_condition(lw_builder *builder, const char *formula, const char *who, lw_error *error);

/* Infers the open sizes, checks every command, plans the memories and makes the file, for lw_free_program to
 * free. The context chooses the tier that weights are packed for. */
LW_API lw_status lw_build_program(const lw_context *context, const lw_builder *builder, void **file,
                                  size_t *bytes, lw_error *error);

/* Builds a program again, with other values for some of its symbols. A value for "batch" also goes to
 * "batch#2", "batch#3" and so on, unless they are given their own. */
LW_API lw_status lw_bind_program(const lw_context *context, const lw_program *program,
                                 const lw_symbol *symbols, size_t count, void **file, size_t *bytes,
                                 lw_error *error);

LW_API void lw_free_program(void *file);

/* Two programs are structurally equal if they have the same inputs and outputs, in order, and the same
 * commands on tensors of the same kinds, descriptors, values, symbols and aliases. Names, labels, addresses,
 * memories, alignment and the order of the other declarations do not count. Formulas must be spelled
 * alike, and come in one order. Equal programs have one hash, which is not cryptographic. */
LW_API lw_status lw_programs_equal(const lw_program *a, const lw_program *b, int *equal, lw_error *error);
LW_API lw_status lw_hash_program(const lw_program *program, uint64_t *hash, lw_error *error);

#endif
