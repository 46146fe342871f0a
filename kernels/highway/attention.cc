extern "C" {
#include "kernels/attention.h"
}
#include "kernels/highway/floats.h"

#include "kernels/shared/attention_template.h"

constexpr lw_attention_kernel lw_attention_highway = {LW_TIER_HIGHWAY, nullptr, 0,
                                                      mask_scores,     weigh,   scale_rows};
