/* What the firmware needs from its board. */
#ifndef LW_FIRMWARE_BOARD_H
#define LW_FIRMWARE_BOARD_H

#include <stdint.h>

/* The board calls this after reset. */
_Noreturn void serve(void);

/* Stops the firmware, with a line for whoever watches. */
_Noreturn void halt(const char *why);

/* Sleeps for a moment. A board with a doorbell would wait for that. */
void idle(void);

/* Measures the clock ticks and the stack that the calls between these two take. One function calls both. */
void start_meter(uint32_t float_mode);
void stop_meter(uint64_t *ticks, uint64_t *stack_bytes);

#endif
