#include "kernels/shared/convert_copy.h"

LW_INLINE void move(uint8_t *target, const uint8_t *source, size_t bytes) {
    __builtin_memcpy(target, source, bytes);
}

static void copy(const lw_rows *rows, const void *unused) {
    (void)unused;
    lw_copy_rows(*rows, 2 * sizeof(size_t), 32 * sizeof(size_t), move);
}

const lw_convert_kernels lw_moves_scalar = {LW_TIER_SCALAR, {[LW_SLOT_COPY] = copy}};
