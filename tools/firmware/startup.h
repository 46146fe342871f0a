/* What startup.c gives a program, and the registers that every Cortex-M has. */
#ifndef LW_FIRMWARE_STARTUP_H
#define LW_FIRMWARE_STARTUP_H

#include <stdint.h>

#define REGISTER(address) (*(volatile uint32_t *)(address))
#define SYST_CSR REGISTER(0xe000e010)
#define SYST_RVR REGISTER(0xe000e014)
#define SYST_CVR REGISTER(0xe000e018)
#define CCR REGISTER(0xe000ed14)
#define CPACR REGISTER(0xe000ed88)

enum { TICK_ENABLE = 1, TICK_INTERRUPT = 2, TICK_FROM_CORE = 4, MOST_TICKS = 0xffffff };

/* Counts SysTick's interrupts. */
extern volatile uint32_t tick_periods;

static inline void start_ticks(uint32_t period, uint32_t flags) {
    SYST_CSR = 0;
    SYST_RVR = period;
    SYST_CVR = 0;
    SYST_CSR = TICK_ENABLE | TICK_FROM_CORE | flags;
}

/* The stack grows down to ram_start. Painted, it shows how deep it has been. */
enum { PAINT = 0x5ac3a53c };
extern uint32_t ram_start[];

static inline __attribute__((always_inline)) uintptr_t paint_stack(void) {
    uint32_t *below;
    __asm__ volatile("mov %0, sp" : "=r"(below));
    for (volatile uint32_t *word = ram_start; word < below; word++)
        *word = PAINT;
    return (uintptr_t)below;
}

static inline __attribute__((always_inline)) uintptr_t deepest_stack(void) {
    const volatile uint32_t *word = ram_start;
    while (*word == PAINT)
        word++;
    return (uintptr_t)word;
}

/* A request to the debugger, or to QEMU. */
int32_t semihost(uint32_t operation, const void *argument);
void print(const char *text);

/* Stops the firmware, with a line for whoever watches. */
_Noreturn void halt(const char *why);

#endif
