/* What the firmware needs from its board. */
#ifndef LW_FIRMWARE_BOARD_H
#define LW_FIRMWARE_BOARD_H

#include "protocol.h"
#include "startup.h"

/* The memory that the host knows by DDR_ADDRESS. */
extern uint8_t shared_memory[];

static inline void *at_bus_address(uint32_t address) {
    return shared_memory + (address - DDR_ADDRESS);
}

/* Masks interrupts, and forbids all but the flash, the RAM, the mailbox and the windows. */
void protect_memory(void);

/* Sleeps for a moment. A board with a doorbell would wait for that. */
void idle(void);

/* Measures the clock ticks and the stack that the calls between these two take. One function calls both. */
void start_meter_at(uint32_t float_mode, uintptr_t caller_stack);
static inline __attribute__((always_inline)) void start_meter(uint32_t float_mode) {
    uintptr_t stack;
    __asm__ volatile("mov %0, sp" : "=r"(stack));
    start_meter_at(float_mode, stack);
}

void stop_meter(uint64_t *ticks, uint64_t *stack_bytes);

#endif
