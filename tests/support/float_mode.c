#include "tests/support/float_mode.h"

#include <fenv.h>

#if defined(__x86_64__)
#include <xmmintrin.h>

enum { MXCSR_FLAGS = 0x3f, MXCSR_FLUSH = 0x8040 };

uint64_t read_float_mode(void) {
    return _mm_getcsr() & ~(unsigned)MXCSR_FLAGS;
}

static void flush_denormals(void) {
    _mm_setcsr(_mm_getcsr() | MXCSR_FLUSH);
}
#elif defined(__aarch64__)
enum { FPCR_FLUSH = 1 << 26 | 1 << 25 | 1 << 24 | 1 << 19 }; /* AHP and DN too, with FZ and FZ16. */

uint64_t read_float_mode(void) {
    uint64_t mode;
    __asm__ volatile("mrs %0, fpcr" : "=r"(mode));
    return mode;
}

static void flush_denormals(void) {
    __asm__ volatile("msr fpcr, %0" : : "r"(read_float_mode() | FPCR_FLUSH));
}
#else
uint64_t read_float_mode(void) {
    return (uint64_t)fegetround();
}

static void flush_denormals(void) {
}
#endif

void enter_odd_float_mode(unsigned variant) {
    static const int roundings[] = {FE_UPWARD, FE_DOWNWARD, FE_TOWARDZERO};
    fesetround(roundings[variant % 3]);
    flush_denormals();
}

void leave_odd_float_mode(void) {
    fesetenv(FE_DFL_ENV);
#ifdef _WIN32 /* There, that leaves SSE's register as it is. */
    _mm_setcsr(_MM_MASK_MASK);
#endif
}
