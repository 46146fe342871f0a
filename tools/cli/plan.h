#ifndef LW_CLI_PLAN_H
#define LW_CLI_PLAN_H

#include "io/files.h"

enum { MAX_ARENAS = 64 };

typedef struct named_plan {
    lw_buffer *buffers;
    const char **ids;
    size_t count;
    lw_arena arenas[MAX_ARENAS];
    const char *memories[MAX_ARENAS];
    size_t arena_count;
} named_plan;

/* One panel for each arena, with time to the right and offsets upward. */
void draw_plan(const named_plan *plan, const char *path);

#endif
