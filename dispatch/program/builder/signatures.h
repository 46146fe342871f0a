/* All that programs know about each operation: where its tensors are, and what sizes its output has. */
#ifndef LW_DISPATCH_PROGRAM_BUILDER_SIGNATURES_H
#define LW_DISPATCH_PROGRAM_BUILDER_SIGNATURES_H

#include "abi/tensor/view.h"

#include <lanewise/command.h>

enum { LW_MAX_SLOTS = 2 * LW_MAX_LIST };

/* A tensor's place in a block. */
typedef struct lw_slot {
    char role[16]; /* What the operation's messages call it. */
    uint32_t offset;
    bool is_output;
    bool is_idle; /* Past a list's count, so whatever it holds is ignored. */
} lw_slot;

/* Sets the sizes that the inputs determine for an output, and leaves the others. The views are those of the
 * block's slots. The output's has only a rank and tags, and the inputs may not fit it or each other. */
typedef void (*lw_size_rule)(const void *block, const lw_view *views, const lw_view *output, int64_t *sizes);

typedef struct lw_signature {
    uint16_t op_type;
    const char *name;
    size_t bytes; /* Of its struct. */
    lw_size_rule infer;
    const struct lw_field *fields;
} lw_signature;

/* NULL for an operation that programs do not know. */
const lw_signature *lw_find_signature(uint16_t op_type);

/* Where the padding ends in the block of a CONV or POOL. 0 for any other operation. */
size_t lw_padding_end(uint16_t op_type);

/* Writes SAME padding into such a block. If its tensors are not valid it does nothing, and the command's own
 * check then refuses them. */
void lw_pad_same(void *block);

/* Lists a block's slots in the order of their offsets, and gives their number. */
uint32_t lw_list_slots(const lw_signature *signature, const lw_header *header, lw_slot slots[LW_MAX_SLOTS]);

#endif
