#include "kernels/svdf.h"

#include "kernels/integers.h"

enum { GROUP = 8 };

/* The state's newest value for a filter, which wraps when it is stored in the state's dtype. */
LW_INLINE int32_t newest(const lw_svdf_job *job, uint32_t dtype, ptrdiff_t filter) {
    return lw_load_integer(dtype, job->features + filter * job->feature_stride) + job->zero_point;
}

static __attribute__((noinline)) void step_with_any_strides(const lw_svdf_job *job, int32_t *sums) {
    const ptrdiff_t last = (ptrdiff_t)job->memory - 1;
    for (ptrdiff_t filter = 0; filter < (ptrdiff_t)(job->units * job->rank); filter++) {
        const uint8_t *weights = job->weights + filter * job->weight_strides[0];
        uint8_t *state = job->state + filter * job->state_strides[0];
        uint32_t *sum = (uint32_t *)&sums[(size_t)filter / job->rank];
        for (ptrdiff_t t = 0; t <= last; t++) {
            uint8_t *place = state + t * job->state_strides[1];
            lw_store_integer(job->dtype, place,
                             t < last ? lw_load_integer(job->dtype, place + job->state_strides[1])
                                      : newest(job, job->dtype, filter));
            const int32_t value = lw_load_integer(job->dtype, place);
            *sum += (uint32_t)((value - job->zero_point) *
                               lw_load_integer(job->dtype, weights + t * job->weight_strides[1]));
        }
    }
}

/* The same for dense arrays, in a form that compilers vectorize. Values less their zero point fit int16. */
LW_INLINE void step_densely(const lw_svdf_job *given, int32_t *sums, uint32_t dtype) {
    const lw_svdf_job job = *given;
    const size_t bytes = lw_integer_bytes(dtype), filters = job.units * job.rank,
                 depth = job.rank * job.memory;
    memmove(job.state, job.state + bytes, (filters * job.memory - 1) * bytes);
    for (size_t filter = 0; filter < filters; filter++)
        lw_store_integer(dtype, job.state + ((filter + 1) * job.memory - 1) * bytes,
                         newest(&job, dtype, (ptrdiff_t)filter));
    for (size_t unit = 0; unit < job.units; unit++) {
        const uint8_t *state = job.state + unit * depth * bytes,
                      *weights = job.weights + unit * depth * bytes;
        uint32_t sum = (uint32_t)sums[unit];
        size_t t = 0;
        for (; t + GROUP <= depth; t += GROUP) {
            int16_t values[GROUP], factors[GROUP];
            for (size_t i = 0; i < GROUP; i++) {
                values[i] = (int16_t)(lw_load_integer(dtype, state + (t + i) * bytes) - job.zero_point);
                factors[i] = (int16_t)lw_load_integer(dtype, weights + (t + i) * bytes);
            }
            for (size_t i = 0; i < GROUP; i++)
                sum += (uint32_t)(values[i] * factors[i]);
        }
        for (; t < depth; t++)
            sum += (uint32_t)((lw_load_integer(dtype, state + t * bytes) - job.zero_point) *
                              lw_load_integer(dtype, weights + t * bytes));
        sums[unit] = (int32_t)sum;
    }
}

static bool is_dense(const ptrdiff_t strides[2], size_t memory, size_t bytes) {
    return strides[0] == (ptrdiff_t)(memory * bytes) && strides[1] == (ptrdiff_t)bytes;
}

void lw_step_svdf(const lw_svdf_job *job, int32_t *sums) {
    const size_t bytes = lw_integer_bytes(job->dtype);
    const bool dense =
        is_dense(job->state_strides, job->memory, bytes) && is_dense(job->weight_strides, job->memory, bytes);
    if (dense && job->dtype == LW_INT8)
        step_densely(job, sums, LW_INT8);
    else if (dense && job->zero_point == 0)
        step_densely(job, sums, LW_INT16);
    else
        step_with_any_strides(job, sums);
}
