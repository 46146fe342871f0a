/* Arm's MPS2 and MPS3 boards, as QEMU emulates them. boards.txt has their addresses. */
#include "board.h"

#define ICSR REGISTER(0xe000ed04)
#define MPU_TYPE REGISTER(0xe000ed90)
#define MPU_CTRL REGISTER(0xe000ed94)
#define MPU_RNR REGISTER(0xe000ed98)
#define MPU_RBAR REGISTER(0xe000ed9c)
#define MPU_RLAR REGISTER(0xe000eda0) /* On Armv7-M, RASR. */
#define MPU_MAIR0 REGISTER(0xe000edc0)

enum { IDLE_TICKS = 6400, CLEAR_PENDING_TICK = 1 << 25, FLOAT_CONTROLS = 0x07c80000 };

/* From board.ld. */
extern uint32_t flash_start[], flash_end[], ram_end[];

static void set_region(uint32_t region, uint32_t base, uint32_t rest) {
    MPU_RNR = region;
    MPU_RBAR = base;
    MPU_RLAR = rest;
}

#if __ARM_ARCH >= 8
static void allow(uint32_t region, const void *start, uintptr_t bytes, uint32_t access) {
    set_region(region, (uintptr_t)start | access, (((uintptr_t)start + bytes - 1) & ~31U) | 1);
}

/* If there are too few regions, the last takes all the windows that are left. */
static void set_regions(void) {
    enum { READ_ONLY = 4, NEVER_EXECUTE = 1 };
    const uint32_t last = (MPU_TYPE >> 8 & 0xff) - 4;
    MPU_MAIR0 = 0x44; /* Normal memory, uncached. */
    allow(0, flash_start, (uintptr_t)flash_end - (uintptr_t)flash_start, READ_ONLY);
    allow(1, ram_start, (uintptr_t)ram_end - (uintptr_t)ram_start, NEVER_EXECUTE);
    allow(2, shared_memory, 2 * MAILBOX_BYTES, NEVER_EXECUTE);
    for (uint32_t i = 0; i < WINDOW_COUNT && i <= last; i++)
        allow(3 + i, at_bus_address(window_address(i)),
              window_address(i < last ? i : WINDOW_COUNT - 1) - window_address(i) + WINDOW_BYTES,
              NEVER_EXECUTE);
}
#else
/* A region is a power of two, of which any eighth can be left out. */
static void allow(uint32_t region, const void *start, uint32_t bytes, uint32_t access) {
    enum { UNCACHED = 1 << 19 };
    set_region(region, (uintptr_t)start, access | UNCACHED | (uint32_t)(__builtin_ctz(bytes) - 1) << 1 | 1);
}

static void set_regions(void) {
    enum { READ_ONLY = 6 << 24, DATA = 3 << 24 | 1 << 28, ODD_EIGHTHS = 0xaa << 8 };
    allow(0, flash_start, (uintptr_t)flash_end - (uintptr_t)flash_start, READ_ONLY);
    allow(1, ram_start, 256 << 10, DATA);
    for (uint32_t i = 0; 4 * i <= WINDOW_COUNT; i++)
        allow(2 + i, shared_memory + i * 8 * WINDOW_BYTES, 8 * WINDOW_BYTES, DATA | ODD_EIGHTHS);
}
#endif

void protect_memory(void) {
    set_regions();
    MPU_CTRL = 1;
    __asm__ volatile("cpsid i\n dsb\n isb" : : : "memory");
}

void idle(void) {
    start_ticks(IDLE_TICKS, TICK_INTERRUPT);
    __asm__ volatile("dsb\n wfi" : : : "memory");
    SYST_CSR = 0;
    ICSR = CLEAR_PENDING_TICK;
}

static uintptr_t stack_mark;
static uint32_t expected_float_mode;

/* Returns the controls that were set before. */
static uint32_t swap_float_mode(uint32_t controls) {
    uint32_t fpscr;
    __asm__ volatile("vmrs %0, fpscr" : "=r"(fpscr));
    __asm__ volatile("vmsr fpscr, %0" : : "r"((fpscr & ~FLOAT_CONTROLS) | controls) : "memory");
    return fpscr & FLOAT_CONTROLS;
}

__attribute__((noinline)) void start_meter_at(uint32_t float_mode, uintptr_t caller_stack) {
    stack_mark = caller_stack;
    paint_stack();
    swap_float_mode(float_mode & FLOAT_CONTROLS);
    expected_float_mode =
        swap_float_mode(float_mode & FLOAT_CONTROLS); /* A core may lack some of the bits. */
    start_ticks(MOST_TICKS, 0);
}

__attribute__((noinline)) void stop_meter(uint64_t *ticks, uint64_t *stack_bytes) {
    *ticks = -SYST_CVR & MOST_TICKS;
    SYST_CSR = 0;
    *stack_bytes = stack_mark - deepest_stack();
    if (swap_float_mode(0) != expected_float_mode)
        halt("firmware: a call changed the floating-point mode");
}
