/* The library's own uses of the table of operations. Firmware links none of this. */
#ifndef LW_ABI_COMMANDS_TABLE_H
#define LW_ABI_COMMANDS_TABLE_H

#include <lanewise/table.h>

#include <stdbool.h>

enum { LW_MAX_SLOTS = 2 * LW_MAX_LIST };

/* Where the outputs end in a block whose header has these counts. */
#define LW_LEAST_BYTES(inputs, outputs)                                                                      \
    (sizeof(lw_header) +                                                                                     \
     ((inputs) == LW_MAX_LIST ? 2 * sizeof(lw_tensor_list) : ((inputs) + (outputs)) * sizeof(lw_tensor)))

/* Room for the block of any operation. */
typedef union lw_any_block {
    lw_header header;
    uint8_t bytes[sizeof(lw_detessdequant_command)];
    uint64_t alignment;
} lw_any_block;

/* A tensor's place in a block. */
typedef struct lw_slot {
    const lw_field *field;
    uint32_t offset;
    uint32_t flags; /* The field's. */
    bool is_idle;   /* It is past a list's count, so whatever it holds is ignored. */
} lw_slot;

/* Lists a block's slots in the order of their offsets, and gives their number. */
uint32_t lw_list_slots(const lw_operation *operation, const lw_header *header, lw_slot slots[LW_MAX_SLOTS]);

/* What the operation's messages call a slot: "bias" or "inputs[3]". */
typedef struct lw_role {
    char text[32];
} lw_role;

lw_role lw_role_of(const lw_slot *slot);

/* Applies the operation's shape rule, on the terms of shapes.h, to the tensor at `output_offset`. */
void lw_apply_shape_rule(const lw_operation *operation, const lw_any_block *block, uint32_t output_offset,
                         int64_t sizes[LW_MAX_RANK]);

#endif
