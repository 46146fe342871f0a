#include "kernels/neon/strip.h"

#include "kernels/shared/finish_template.h"

const lw_output_kernel lw_output_neon = {LW_TIER_NEON, LW_COLUMN_STEPS(neon), finish};
