/* The reference firmware under QEMU, as a host process sees it. */
#ifndef LW_TESTS_DEVICE_H
#define LW_TESTS_DEVICE_H

#include <stdint.h>

/* LANEWISE_TEST_BOARD holds a line of tools/firmware/boards.txt. Without it, the board is the Cortex-M55's.
 */
uint32_t device_window_bytes(void);
uint32_t device_megahertz(void);
#define WINDOW_BYTES device_window_bytes()

#include "tools/firmware/protocol.h"

#include <stdbool.h>
#include <sys/types.h>

typedef struct device {
    pid_t emulator;
    uint8_t *ddr;
    lw_mailbox mailbox;
    double timeout; /* Seconds that a reply may take. */
} device;

/* The status of a reply that never came. */
enum { DEVICE_DEAD = -1 };

/* Boots the image that LANEWISE_TEST_FIRMWARE names. Gives NULL, or why not. QEMU ends with this thread. */
const char *device_start(device *board);
void device_stop(device *board);

uint8_t *device_memory(const device *board, uint32_t address);

/* The next reply; or DEVICE_DEAD with a message, if QEMU has ended or the time is up. */
lw_reply device_await(device *board);
lw_reply device_call(device *board, uint32_t kind, const void *data, size_t bytes);

/* Posts the settings without waiting, and then makes the call. */
lw_reply device_call_with(device *board, const firmware_settings *settings, uint32_t kind, const void *data,
                          size_t bytes);

/* QEMU's clock takes 1 ns for each instruction. */
static inline uint64_t instructions_of(const lw_reply *reply) {
    return reply->values[VALUE_TICKS] * 1000 / device_megahertz();
}

#endif
