#include "kernels/neon/floats.h"

#define TIER neon
#include "kernels/shared/channel_params_template.h"
