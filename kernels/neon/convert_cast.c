#include "kernels/neon/convert_casts.h"

LW_VECTOR_DTYPES(LW_CAST_KERNELS)
const lw_convert_kernels lw_casts_neon = {LW_TIER_NEON, {LW_VECTOR_DTYPES(LW_CAST_SLOTS)}};
