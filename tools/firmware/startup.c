/* From reset to main, on Arm's MPS2 and MPS3 boards as QEMU emulates them. What main returns ends QEMU. */
#include "startup.h"

#include <string.h>

enum { LOOP_CACHE = 1 << 19 /* Cores without one ignore the bit. */ };

/* From the linker script. */
extern uint32_t stack_top[], data_image[], data_start[], data_end[], ram_end[];

int main(void);
_Noreturn void reset(void);

int32_t semihost(uint32_t operation, const void *argument) {
    register uint32_t r0 __asm__("r0") = operation;
    register const void *r1 __asm__("r1") = argument;
    __asm__ volatile("bkpt 0xab" : "+r"(r0) : "r"(r1) : "memory");
    return (int32_t)r0;
}

static _Noreturn void leave(int failed) {
    enum { EXIT = 0x18, RUN_TIME_ERROR = 0x20023, DONE = 0x20026 };
    for (;;)
        semihost(EXIT, (const void *)(failed ? RUN_TIME_ERROR : DONE));
}

void print(const char *text) {
    enum { WRITE_TEXT = 4 };
    semihost(WRITE_TEXT, text);
}

void halt(const char *why) {
    print(why);
    print("\n");
    leave(1);
}

static void fault(void) {
    halt("firmware: the processor faulted");
}

volatile uint32_t tick_periods;

static void count_period(void) {
    tick_periods++;
}

/* The stack pointer, reset, NMI, HardFault, to which all other faults escalate, and SysTick. */
__attribute__((section(".vectors"), used)) static const uintptr_t vectors[] = {
    (uintptr_t)stack_top, (uintptr_t)reset, (uintptr_t)fault,
    (uintptr_t)fault, [15] = (uintptr_t)count_period};

void reset(void) {
    CPACR |= 0xf << 20;
    CCR |= LOOP_CACHE;
    __asm__ volatile("dsb\n isb" : : : "memory");
    memcpy(data_start, data_image, (uintptr_t)data_end - (uintptr_t)data_start);
    memset(data_end, 0, (uintptr_t)ram_end - (uintptr_t)data_end);
    leave(main());
}
