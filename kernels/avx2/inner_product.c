#include "kernels/avx2/inner_product_template.h"
#include "kernels/shared/twice.h"

LW_SIMPLIFIED_TWICE(extern, lw_multiply_wide_avx2, (const lw_inner_product_job *job, const lw_outlet *outlet),
                    (job, outlet)) {
    if (outlet->columns > 8)
        multiply_rows(job, outlet, 2);
    else
        multiply_rows(job, outlet, 1);
}
