#include "kernels/avx512/floats.h"

#define TIER avx512
#include "kernels/shared/channel_params_template.h"
