/* What the reference firmware and its host agree on. */
#ifndef LW_FIRMWARE_PROTOCOL_H
#define LW_FIRMWARE_PROTOCOL_H

#include <lanewise/lanewise.h>

/* The MPS2 boards share only 16 MiB, and have windows of 512 KiB. */
#ifndef WINDOW_BYTES
#define WINDOW_BYTES (16U << 20)
#endif

/* Shared DDR holds the mailbox, an lw_info after it, and windows for tensors. The MPU forbids the gaps
 * between windows, so an access past the end of one is a fault. These are bus addresses, and the same on
 * every board. */
enum {
    DDR_ADDRESS = 0x60000000,
    MAILBOX_BYTES = 128 << 10,
    INFO_ADDRESS = DDR_ADDRESS + MAILBOX_BYTES,
    WINDOW_COUNT = 13,
    MAX_ALIASES = 200
};

/* No command may ask for more, so that none keeps the core for long. */
#define MAX_WORK ((uint64_t)1 << 32)

static inline uint32_t window_address(uint32_t index) {
    return DDR_ADDRESS + (index + 1) * 2 * WINDOW_BYTES;
}

enum {
    REQUEST_CONFIGURE = LW_REQUEST_USER, /* firmware_settings, up to its last alias */
    REQUEST_QUERY,                       /* A command. The answer goes to INFO_ADDRESS. */
    REQUEST_PACK,                        /* A command. The weights go to the start of the last window. */
    REQUEST_RUN,                         /* firmware_run */
    REQUEST_OPEN /* The same. It only opens the program, attaches its memories and prepares it, and measures
                    that. */
};

/* lw_reply.values. A tick is one of SysTick, and the stack is what the library's calls took. */
enum { VALUE_TICKS, VALUE_STACK_BYTES, VALUE_ARENA_BYTES, VALUE_SCRATCH_BYTES };

/* A range within one window. */
typedef struct firmware_range {
    uint32_t address, bytes;
} firmware_range;

/* A bus address of the host's choice for a range. */
typedef struct firmware_alias {
    uint64_t address;
    firmware_range range;
} firmware_alias;

/* All zeros is the state after reset: the best tier, scratch in RAM, and each window at its own address. */
typedef struct firmware_settings {
    uint32_t scalar;     /* Not 0: use no vector kernel. */
    uint32_t float_mode; /* FPSCR's controls during calls, which must change no result. */
    firmware_range scratch;
    uint32_t scratch_budget; /* Only with scratch in a window. */
    uint32_t alias_count;
    uint64_t work_limit; /* Not 0: a lower one than MAX_WORK. */
    firmware_alias aliases[MAX_ALIASES];
} firmware_settings;

/* Runs a program where it lies, as from flash, with its tensors in the firmware's own RAM. The host leaves
 * the file alone meanwhile. The inputs, and the outputs, lie end to end. */
typedef struct firmware_run {
    firmware_range program, inputs, outputs;
    firmware_range dump; /* Optional: gets as much of the arena as it holds, after the run. */
} firmware_run;

#endif
