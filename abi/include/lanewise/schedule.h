/* A schedule is a program in memory, at one set of sizes: instructions that run in order, over numbered
 * buffers. Finishing it fuses and prepares the commands, and plans one arena for the buffers that are not the
 * caller's. It allocates, so a freestanding build leaves it out. */
#ifndef LANEWISE_SCHEDULE_H
#define LANEWISE_SCHEDULE_H

#include "prepared.h"
#include "program.h"

#define LW_MAX_INSTRUCTION_BUFFERS 64

typedef struct lw_schedule lw_schedule;

/* Buffer i has buffer_bytes[i] bytes. Each run is given the first `callers_buffers`, which must not overlap
 * unless they are only read. The others hold values from their first instruction to their last. The result is
 * NULL without memory, which the other functions report. */
LW_API lw_schedule *lw_new_schedule(const uint64_t *buffer_bytes, uint32_t buffer_count,
                                    uint32_t callers_buffers);
LW_API void lw_free_schedule(lw_schedule *schedule);

/* What a caller's function is given. The first three are the arguments of lw_run_prepared. */
typedef struct lw_instruction_call {
    const lw_context *context;
    const void *prepared; /* NULL if the instruction has no command, or the library refused it. */
    void *const *buffers; /* As the instruction lists them. */
    uint32_t index;       /* Of the instruction. */
    void *user;           /* From lw_run_schedule. */
    lw_error *error;      /* May be NULL. */
} lw_instruction_call;

/* lw_instruction.flags */
enum { LW_INSTRUCTION_FALLBACK = 1 /* The function runs only if the library refuses the command. */ };

/* A command, a function, or both: the function then runs in the command's place, and may call it. With
 * neither, the instruction does nothing. */
typedef struct lw_instruction {
    /* LW_BUFFER(k) in it stands for the buffer buffers[k]. Any other address is borrowed: it must stay valid
     * as long as the schedule, and lw_prepare says what must stay unchanged too. */
    const void *command;
    size_t command_bytes;
    lw_status (*function)(const lw_instruction_call *call); /* Any status but LW_OK ends the run. */
    const uint32_t *buffers; /* All that the instruction touches. An entry may be LW_NO_INDEX, for none. */
    uint32_t buffer_count;
    uint32_t flags;
    uint64_t written; /* Bit k says that the function writes buffers[k]. A command's outputs need no bit. */
    uint64_t reserved[4];
} lw_instruction;

/* Copies the command and the list. A refused call leaves the schedule as it was. */
LW_API lw_status lw_add_instruction(lw_schedule *schedule, const lw_instruction *instruction,
                                    lw_error *error);

/* Every run will call `watcher` before each instruction, with `prepared` NULL. Any status but LW_OK ends the
 * run, which is how a caller cancels one. Give it before the schedule is finished. */
LW_API lw_status lw_watch_schedule(lw_schedule *schedule,
                                   lw_status (*watcher)(const lw_instruction_call *call), lw_error *error);

/* The context is that of lw_prepare. It fails on a refused command that has no function, and the schedule can
 * then only be freed. */
LW_API lw_status lw_finish_schedule(const lw_context *context, lw_schedule *schedule, lw_error *error);

/* Makes the finished schedule of a stored program, whose file it borrows, and packs copies of the weights
 * that are not packed for this CPU. Instruction i is command i, and the caller's buffers are the program's
 * memories, once lw_attach_memory has filled them. Scratch tensors move to the schedule's arena, unless they
 * have a fixed offset or share their storage with another kind. */
LW_API lw_status lw_schedule_program(const lw_context *context, const lw_program *program,
                                     lw_schedule **schedule, lw_error *error);

typedef struct lw_schedule_info {
    uint64_t scratch_bytes; /* All that a run needs, at any alignment. */
    uint64_t arena_bytes;   /* The part of that which holds buffers. */
    uint32_t instruction_count;
    uint32_t reserved[7];
} lw_schedule_info;

typedef struct lw_instruction_info {
    lw_info command;     /* All zeros if no command runs here. */
    uint32_t fused_with; /* The earlier instruction whose command is now part of this one, or LW_NO_INDEX. */
    uint32_t fused_into; /* The reverse. */
    uint32_t reserved[6];
} lw_instruction_info;

/* The rest need a finished schedule, and only read it, so any threads may call them at once. */

LW_API lw_status lw_query_schedule(const lw_schedule *schedule, lw_schedule_info *info, lw_error *error);
LW_API lw_status lw_query_instruction(const lw_schedule *schedule, uint32_t index, lw_instruction_info *info,
                                      lw_error *error);

/* The arena lies in the context's scratch, or without that is allocated for the call. If an instruction
 * fails, those before it have run. */
LW_API lw_status lw_run_schedule(const lw_context *context, const lw_schedule *schedule, void *const *buffers,
                                 size_t buffer_count, void *user, lw_error *error);

#endif
