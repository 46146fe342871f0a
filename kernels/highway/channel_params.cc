extern "C" {
#include "kernels/output.h"
}
#include "kernels/highway/floats.h"

#define TIER highway
#include "kernels/shared/channel_params_template.h"
