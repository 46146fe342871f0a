/* Narrowing to BF16 by bfcvtn. */
#include "kernels/neon/convert_casts.h"

static void to_BF16(const lw_rows *rows, const void *cast) {
    cast_rows(rows, cast, LW_BF16, false);
}

const lw_convert_kernels lw_casts_i8mm = {LW_TIER_I8MM, {[LW_FROM_FLOAT(LW_BF16)] = to_BF16}};
