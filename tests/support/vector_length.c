#include "tests/support/vector_length.h"

#if defined(__aarch64__) && defined(__linux__)
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/auxv.h>
#include <sys/prctl.h>

#if defined(__GLIBC__)
unsigned long __getauxval(unsigned long type); // NOLINT(bugprone-reserved-identifier)

/* Stands in for the C library's. QEMU has no CPU with every vector length but without i8mm. */
unsigned long getauxval(unsigned long type) {
    return type == AT_HWCAP2 && getenv("LANEWISE_TEST_HIDE_I8MM") ? 0 : __getauxval(type);
}
#endif

void vary_vector_length(void) {
    static const int lengths[] = {16, 48, 256, 32, 80, 64, 128};
    static atomic_uint calls;
    if (!getenv("LANEWISE_TEST_VARY_SVE"))
        return;
    const int bytes = lengths[calls++ % (sizeof lengths / sizeof *lengths)];
    if ((prctl(PR_SVE_SET_VL, bytes) & PR_SVE_VL_LEN_MASK) != bytes) {
        fprintf(stderr, "this CPU has no vectors of %d bytes\n", bytes);
        abort();
    }
}
#else
void vary_vector_length(void) {
}
#endif
