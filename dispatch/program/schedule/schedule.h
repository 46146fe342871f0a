/* A schedule collects instructions. Finishing it fuses them, prepares the rest, and places the buffers. */
#ifndef LW_DISPATCH_PROGRAM_SCHEDULE_SCHEDULE_H
#define LW_DISPATCH_PROGRAM_SCHEDULE_SCHEDULE_H

#include "abi/commands/table.h"
#include "dispatch/program/arena/slots.h"
#include "dispatch/program/builder/bytes.h"

#include <lanewise/schedule.h>

typedef struct lw_buffer_place {
    uint64_t offset, bytes;
    uint32_t use; /* In the instruction's list of buffers. */
} lw_buffer_place;

/* A command that may run without its checks; see unchecked.c. For any other, `to` has no bytes. */
typedef struct lw_unchecked {
    lw_buffer_place from, to;
    bool is_copy;
} lw_unchecked;

/* An instruction as the schedule keeps it. */
typedef struct lw_scheduled {
    lw_status (*function)(const lw_instruction_call *call);
    void *prepared;
    uint64_t written;
    uint32_t block, block_bytes;   /* In `blocks`, with room for the operation's whole struct. */
    uint32_t first_use, use_count; /* In `uses`. */
    bool is_fallback;
    lw_unchecked unchecked;
    lw_instruction_info info;
} lw_scheduled;

typedef struct lw_scheduled_buffer {
    uint64_t bytes, offset;
    uint32_t users; /* The number of instructions that list it, as they were added. */
    /* These count instructions from 1, and 0 is none. Each pass over the instructions keeps its own. */
    uint32_t last_user, last_writer;
    uint32_t planned; /* 1 + its index among the planner's buffers, or 0. */
} lw_scheduled_buffer;

typedef enum lw_schedule_state {
    LW_SCHEDULE_OPEN,
    LW_SCHEDULE_FAILED,
    LW_SCHEDULE_FINISHED
} lw_schedule_state;

enum { LW_FILE_REGION, LW_PACKED_REGION };

struct lw_schedule {
    lw_schedule_state state;
    lw_bytes instructions, uses; /* Of lw_scheduled, and of buffers' indices. */
    lw_bytes blocks;             /* Freed once the commands are prepared. */
    lw_region regions[2];        /* Of a stored program; otherwise they have no bytes. */
    lw_status (*watcher)(const lw_instruction_call *call);
    uint64_t arena_bytes, kernel_scratch_bytes;
    uint32_t instruction_count, buffer_count, callers_buffers;
    lw_scheduled_buffer buffers[];
};

static inline lw_scheduled *lw_instruction_at(const lw_schedule *schedule, uint32_t index) {
    return (lw_scheduled *)schedule->instructions.data + index;
}

static inline uint32_t *lw_uses_of(const lw_schedule *schedule, const lw_scheduled *instruction) {
    return (uint32_t *)schedule->uses.data + instruction->first_use;
}

static inline void *lw_block_of(const lw_schedule *schedule, const lw_scheduled *instruction) {
    return schedule->blocks.data + instruction->block;
}

/* The distance from LW_BUFFER(k) to LW_BUFFER(k + 1). */
#define LW_BUFFER_SPAN (LW_BUFFER(1) - LW_BUFFER(0))

/* The k of an address within LW_BUFFER(k), or LW_NO_INDEX for a borrowed one. */
static inline uint32_t lw_use_at(uint64_t address) {
    const uint64_t use = (address - LW_BUFFER(0)) / LW_BUFFER_SPAN;
    return use <= UINT16_MAX ? (uint32_t)use : LW_NO_INDEX;
}

/* The schedule's buffer in which a tensor of the instruction's command lies, or LW_NO_INDEX. */
static inline uint32_t lw_buffer_of(const lw_schedule *schedule, const lw_scheduled *instruction,
                                    const lw_tensor *tensor) {
    const uint32_t use = tensor->dtype == LW_ABSENT ? LW_NO_INDEX : lw_use_at(tensor->storage.addr);
    return use == LW_NO_INDEX ? use : lw_uses_of(schedule, instruction)[use];
}

static inline bool lw_is_in_arena(const lw_schedule *schedule, uint32_t buffer) {
    return buffer != LW_NO_INDEX && buffer >= schedule->callers_buffers;
}

lw_status lw_check_schedule(const lw_schedule *schedule, lw_schedule_state wanted, const lw_report *report);

/* Reads the caller's context. A stored program's file takes the place of its regions. */
lw_status lw_schedule_context(const lw_schedule *schedule, const lw_context *given, lw_context *context,
                              const lw_report *report);

/* Gives the instruction this command, in place of any that it has prepared. A failure changes nothing. */
lw_status lw_prepare_instruction(const lw_context *context, lw_scheduled *instruction, const void *block,
                                 size_t bytes, lw_error *error);

/* pack.c: for a schedule whose instructions are the program's commands. */
lw_status lw_pack_schedule(const lw_context *given, lw_schedule *schedule, const lw_program *program,
                           const lw_report *report);

/* unchecked.c. The instruction is prepared, and a stored program's. */
void lw_plan_unchecked(const lw_schedule *schedule, lw_scheduled *instruction);
bool lw_allows_unchecked(const lw_schedule *schedule, void *const *buffers, const void *scratch,
                         uint64_t scratch_bytes);
void lw_run_unchecked(const lw_scheduled *instruction, void *const *buffers, uint8_t *scratch);

/* fuse.c */

/* Joins each GEMM or CONV to the addition and the table that alone read its result, and prepares those. */
void lw_fuse_schedule(const lw_context *context, lw_schedule *schedule);

/* The buffer of a fused sum's residual, if the sum may be written over it; otherwise LW_NO_INDEX. */
uint32_t lw_overwritable_residual(const lw_schedule *schedule, const lw_scheduled *instruction);

#endif
