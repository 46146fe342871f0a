#include "tests/support/vector_length.h"

#if defined(__aarch64__) && defined(__linux__)
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>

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
