#include "kernels/activation.h"
#include "kernels/avx2/lanes.h"

#include "kernels/avx2/lookup_template.h"
#include "kernels/shared/binary_template.h"
#include "kernels/shared/pool_template.h"
#include "kernels/shared/softmax_template.h"

const lw_binary_kernel lw_binary_avx2 = {LW_TIER_AVX2, binary};
const lw_lookup_kernel lw_lookup_avx2 = {LW_TIER_AVX2, lookup};
const lw_pool_kernel lw_pool_avx2 = {LW_TIER_AVX2, pool, planes};
const lw_softmax_kernel lw_softmax_avx2 = {LW_TIER_AVX2, softmax_fixed};
