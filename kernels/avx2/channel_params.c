#include "kernels/avx2/floats.h"

#define TIER avx2
#include "kernels/shared/channel_params_template.h"
