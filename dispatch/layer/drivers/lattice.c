#include "abi/base/checked.h"
#include "dispatch/layer/drivers/drivers.h"

/* Output r + period * i, at tap t, reads input r * stride - pad + dilation * (i * stride / g + t), where g is
 * the greatest common divisor of stride and dilation, and period is dilation / g. */
lw_lattice lw_make_lattice(const lw_axis *axis) {
    const int64_t dilation = axis->kernel == 1 ? axis->stride : axis->dilation;
    if (dilation == 1)
        return (lw_lattice){1, 1, axis->stride, 1, axis->out};
    const int64_t divisor = lw_gcd(axis->stride, dilation), period = dilation / divisor;
    return (lw_lattice){period, dilation, axis->stride / divisor, lw_min(period, axis->out),
                        lw_ceil_div(axis->out, period)};
}
