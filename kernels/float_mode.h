/* Results must not depend on the caller's rounding mode or flush-to-zero setting, so every entry point and
 * every task runs between these two. Writing the register is slow, and is skipped when it is already right.
 */
#ifndef LW_KERNELS_FLOAT_MODE_H
#define LW_KERNELS_FLOAT_MODE_H

#include "kernels/tiers.h"

#if defined(__SSE__)
#include <xmmintrin.h>

enum { LW_FLOAT_CONTROL_BITS = 0xffc0, LW_FLOAT_DEFAULT = 0x1f80 /* To nearest, exceptions masked. */ };

static inline uintptr_t lw_get_float_mode(void) {
    return _mm_getcsr();
}

static inline void lw_set_float_mode(uintptr_t mode) {
    _mm_setcsr((unsigned)mode);
}
#elif defined(__aarch64__)
/* FPCR holds only controls: rounding, FZ, FZ16, DN, AHP, the traps, and FIZ, AH and NEP. All must be 0. */
enum { LW_FLOAT_CONTROL_BITS = 0x07ffffff, LW_FLOAT_DEFAULT = 0 };

static inline uintptr_t lw_get_float_mode(void) {
    uint64_t mode;
    __asm__ volatile("mrs %0, fpcr" : "=r"(mode));
    return (uintptr_t)mode;
}

static inline void lw_set_float_mode(uintptr_t mode) {
    __asm__ volatile("msr fpcr, %0" : : "r"((uint64_t)mode) : "memory");
}
#elif defined(__riscv_flen)
/* frm rounds for scalars and vectors alike. RISC-V has no flushing and no traps. */
enum { LW_FLOAT_CONTROL_BITS = 7, LW_FLOAT_DEFAULT = 0 };

static inline uintptr_t lw_get_float_mode(void) {
    uintptr_t mode;
    __asm__ volatile("frrm %0" : "=r"(mode));
    return mode;
}

static inline void lw_set_float_mode(uintptr_t mode) {
    __asm__ volatile("fsrm %0" : : "r"(mode) : "memory");
}
#elif defined(__arm__) && defined(__ARM_FP)
/* FPSCR's controls are FZ16, the rounding mode, FZ, DN and AHP. Its other bits include Helium's loop state.
 */
enum { LW_FLOAT_CONTROL_BITS = 0x07c80000, LW_FLOAT_DEFAULT = 0 };

static inline uintptr_t lw_get_float_mode(void) {
    uintptr_t mode;
    __asm__ volatile("vmrs %0, fpscr" : "=r"(mode));
    return mode;
}

static inline void lw_set_float_mode(uintptr_t mode) {
    mode = (mode & LW_FLOAT_CONTROL_BITS) | (lw_get_float_mode() & ~(uintptr_t)LW_FLOAT_CONTROL_BITS);
    __asm__ volatile("vmsr fpscr, %0" : : "r"(mode) : "memory");
}
#elif !LW_HOSTED
/* Floats in software have no modes. A port to another floating-point unit adds a branch above. */
enum { LW_FLOAT_CONTROL_BITS = 0, LW_FLOAT_DEFAULT = 0 };

static inline uintptr_t lw_get_float_mode(void) {
    return 0;
}

static inline void lw_set_float_mode(uintptr_t mode) {
    (void)mode;
}
#else
#include <fenv.h>

enum { LW_FLOAT_CONTROL_BITS = 0x7fffffff, LW_FLOAT_DEFAULT = FE_TONEAREST };

static inline uintptr_t lw_get_float_mode(void) {
    return (uintptr_t)fegetround();
}

static inline void lw_set_float_mode(uintptr_t mode) {
    fesetround((int)mode);
}
#endif

static inline uintptr_t lw_enter_float_mode(void) {
    const uintptr_t saved = lw_get_float_mode();
    if ((saved & LW_FLOAT_CONTROL_BITS) != LW_FLOAT_DEFAULT)
        lw_set_float_mode(LW_FLOAT_DEFAULT);
    return saved;
}

static inline void lw_leave_float_mode(uintptr_t saved) {
    if ((saved & LW_FLOAT_CONTROL_BITS) != LW_FLOAT_DEFAULT)
        lw_set_float_mode(saved);
}

#endif
