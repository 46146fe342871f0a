/* Lowering turns a command that the library has checked into a call of one routine, if there is one for it.
 * The exporter does that on the host, for another core, and firmware does it for itself. */
#ifndef LW_DISPATCH_ROUTINES_LOWER_H
#define LW_DISPATCH_ROUTINES_LOWER_H

#include "abi/tensor/view.h"
#include "kernels/routines.h"

/* LANEWISE_OPERATIONS may keep a firmware build from lowering its commands. Hosts never do. */
#ifndef LW_HAS_ROUTINES
#define LW_HAS_ROUTINES LW_FIRMWARE
#endif

#define LW_KIND_ENUMERATOR(KIND, name, args, tiers) LW_ROUTINE_##KIND,
typedef enum lw_routine_kind { LW_ROUTINE_KINDS(LW_KIND_ENUMERATOR) LW_ROUTINE_KIND_COUNT } lw_routine_kind;

typedef union lw_routine_args {
    lw_places at;
    lw_dense_args dense;
    lw_window_args window;
    lw_binary_args binary;
    lw_map_args map;
    lw_copy_args copy;
    lw_integer_args integer;
    lw_svdf_args svdf;
    lw_lstm_args lstm;
} lw_routine_args;

/* A routine's scratch stays within this wherever one row of a layer does. */
enum { LW_ROUTINE_SCRATCH = 8 << 10 };

typedef struct lw_lowering {
    /* The caller sets these. */
    const uint8_t *command;
    size_t command_bytes;
    lw_tiers tiers;    /* The core's. */
    const lw_bus *bus; /* With NULL no data is read, and the result is what the usual values would give. */
    bool lasting; /* The result will be run again, so it may depend only on regions that are not writable. */
    int32_t *constants; /* Gets what is worked out for the routine. With NULL, only the sizes are found. */
    size_t capacity;    /* Of `constants`, in bytes. */

    /* The result. */
    lw_routine_kind kind;
    lw_tier tier;
    size_t args_bytes, constant_bytes, scratch_bytes; /* Multiples of 4. */
    size_t second_bytes;                              /* What the routine reads at `args.at.second`. */
    lw_routine_args args;
} lw_lowering;

/* False if no routine takes the command, or if its constants do not fit. */
bool lw_lower(lw_lowering *lowering);

/* Such as "conv". The routine is lw_<kind>_routine_<tier>. */
const char *lw_routine_kind_name(lw_routine_kind kind);

/* The function, which must be of a tier that is built. */
lw_routine *lw_find_routine(const lw_lowering *lowered);

#endif
