/* Arm's MPS3 board with the AN547 image, a Cortex-M55, as QEMU emulates it. */
#include "board.h"
#include "protocol.h"

#include <string.h>

#define REGISTER(address) (*(volatile uint32_t *)(address))
#define SYST_CSR REGISTER(0xe000e010)
#define SYST_RVR REGISTER(0xe000e014)
#define SYST_CVR REGISTER(0xe000e018)
#define ICSR REGISTER(0xe000ed04)
#define CCR REGISTER(0xe000ed14)
#define CPACR REGISTER(0xe000ed88)
#define MPU_CTRL REGISTER(0xe000ed94)
#define MPU_RNR REGISTER(0xe000ed98)
#define MPU_RBAR REGISTER(0xe000ed9c)
#define MPU_RLAR REGISTER(0xe000eda0)
#define MPU_MAIR0 REGISTER(0xe000edc0)

enum { TICK_ENABLE = 1, TICK_INTERRUPT = 2, TICK_FROM_CORE = 4, MOST_TICKS = 0xffffff, IDLE_TICKS = 6400 };
enum { CLEAR_PENDING_TICK = 1 << 25, LOOP_CACHE = 1 << 19, FLOAT_CONTROLS = 0x07c80000 };
enum { READ_ONLY = 4, NEVER_EXECUTE = 1, PAINT = 0x5ac3a53c };

/* From an547.ld. */
extern uint32_t flash_end[], ram_start[], ram_end[], stack_top[], data_image[], data_start[], data_end[];

_Noreturn void reset(void);

static void semihost(uint32_t operation, const void *argument) {
    register uint32_t r0 __asm__("r0") = operation;
    register const void *r1 __asm__("r1") = argument;
    __asm__ volatile("bkpt 0xab" : "+r"(r0) : "r"(r1) : "memory");
}

void halt(const char *why) {
    enum { WRITE_TEXT = 4, EXIT = 0x18, RUN_TIME_ERROR = 0x20023 };
    semihost(WRITE_TEXT, why);
    semihost(WRITE_TEXT, "\n");
    for (;;)
        semihost(EXIT, (const void *)RUN_TIME_ERROR);
}

static void fault(void) {
    halt("firmware: the processor faulted");
}

/* The stack pointer, reset, NMI and HardFault, to which all other faults escalate. Interrupts stay masked. */
__attribute__((section(".vectors"), used)) static const uintptr_t vectors[] = {
    (uintptr_t)stack_top, (uintptr_t)reset, (uintptr_t)fault, (uintptr_t)fault};

static void allow(uint32_t region, uintptr_t start, uintptr_t end, uint32_t access) {
    MPU_RNR = region;
    MPU_RBAR = start | access;
    MPU_RLAR = ((end - 1) & ~31U) | 1;
}

void reset(void) {
    CPACR |= 0xf << 20;
    CCR |= LOOP_CACHE;
    MPU_MAIR0 = 0x44; /* Normal memory, uncached. */
    allow(0, 0, (uintptr_t)flash_end, READ_ONLY);
    allow(1, (uintptr_t)ram_start, (uintptr_t)ram_end, NEVER_EXECUTE);
    allow(2, DDR_ADDRESS, DDR_ADDRESS + 2 * MAILBOX_BYTES, NEVER_EXECUTE);
    for (uint32_t i = 0; i < WINDOW_COUNT; i++)
        allow(3 + i, window_address(i), window_address(i) + WINDOW_BYTES, NEVER_EXECUTE);
    MPU_CTRL = 1;
    __asm__ volatile("cpsid i\n dsb\n isb" : : : "memory");
    memcpy(data_start, data_image, (uintptr_t)data_end - (uintptr_t)data_start);
    memset(data_end, 0, (uintptr_t)ram_end - (uintptr_t)data_end);
    serve();
}

static void start_ticks(uint32_t period, uint32_t flags) {
    SYST_CSR = 0;
    SYST_RVR = period;
    SYST_CVR = 0;
    SYST_CSR = TICK_ENABLE | TICK_FROM_CORE | flags;
}

void idle(void) {
    start_ticks(IDLE_TICKS, TICK_INTERRUPT);
    __asm__ volatile("dsb\n wfi" : : : "memory");
    SYST_CSR = 0;
    ICSR = CLEAR_PENDING_TICK;
}

static uint32_t *stack_mark;
static uint32_t expected_float_mode;

/* Returns the controls that were set before. */
static uint32_t swap_float_mode(uint32_t controls) {
    uint32_t fpscr;
    __asm__ volatile("vmrs %0, fpscr" : "=r"(fpscr));
    __asm__ volatile("vmsr fpscr, %0" : : "r"((fpscr & ~FLOAT_CONTROLS) | controls) : "memory");
    return fpscr & FLOAT_CONTROLS;
}

__attribute__((noinline)) void start_meter(uint32_t float_mode) {
    uint32_t *below;
    __asm__ volatile("mov %0, sp" : "=r"(below));
    stack_mark = __builtin_dwarf_cfa(); /* The caller's stack pointer. */
    for (volatile uint32_t *word = ram_start; word < below; word++)
        *word = PAINT;
    expected_float_mode = float_mode & FLOAT_CONTROLS;
    swap_float_mode(expected_float_mode);
    start_ticks(MOST_TICKS, 0);
}

__attribute__((noinline)) void stop_meter(uint64_t *ticks, uint64_t *stack_bytes) {
    *ticks = -SYST_CVR & MOST_TICKS;
    SYST_CSR = 0;
    const volatile uint32_t *word = ram_start;
    while (*word == PAINT)
        word++;
    *stack_bytes = (uintptr_t)stack_mark - (uintptr_t)word;
    if (swap_float_mode(0) != expected_float_mode)
        halt("firmware: a call changed the floating-point mode");
}
