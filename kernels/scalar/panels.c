#include "kernels/gemm.h"

/* `weights` is NULL for a column of padding. */
static int32_t pack_column(const lw_panels_job *job, const uint8_t *weights, uint8_t *place) {
    const size_t group = job->k_group, end = job->k;
    int32_t sum = 0;
    for (size_t k = 0; k < end; place += job->panel_columns * group) {
        for (size_t i = 0; i < group; i++, k++) {
            const uint8_t value = weights && k < end ? weights[(ptrdiff_t)k * job->k_stride] ^ job->flip : 0;
            place[i] = value;
            sum += (int8_t)value;
        }
    }
    return sum;
}

static void pack(const lw_panels_job *job) {
    uint8_t *panel = job->panels;
    for (size_t column = 0; column < job->columns; panel += job->panel_bytes) {
        for (size_t i = 0; i < job->panel_columns; i++, column++) {
            const uint8_t *weights =
                column < job->columns ? job->weights + (ptrdiff_t)column * job->column_stride : NULL;
            const int32_t sum =
                lw_load_i32(job->sums + 4 * column) + pack_column(job, weights, panel + i * job->k_group);
            memcpy(job->sums + 4 * column, &sum, 4);
        }
    }
}

const lw_panels_kernel lw_panels_scalar = {LW_TIER_SCALAR, 0, 0, pack};
