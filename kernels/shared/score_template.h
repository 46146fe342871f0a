/* lw_attention_kernel.score, for a tier with FIXED_LANES. The tier defines load_transposed, after which lane
 * j of columns[k] is element k of key j, and GROUP, the keys whose chains are interleaved. */

/* The chains pass through memory between steps, so one loop serves any number of rows. */
LW_INLINE void add_step(const lw_score_job *job, const floats *columns, size_t key, size_t k) {
    const float *query = job->queries + k;
    uint8_t *scores = (uint8_t *)(job->scores + key);
    for (size_t left = job->rows; left; left--, query += job->size, scores += job->score_stride) {
        floats sums = k ? load_floats(scores, LANES) : spread(0);
        LW_UNROLL
        for (size_t i = 0; i < LW_KEY_STEP; i++)
            sums = multiply_add(spread(query[i]), columns[i], sums);
        store_floats(scores, sums, LANES);
    }
}

LW_INLINE void score_as(const lw_score_job *given, unsigned dtype) {
    const lw_score_job job = *given;
    const size_t element = dtype == LW_FP32 ? 4 : 2, lines = LANES * LW_KEY_STEP * element / 64;
    for (size_t first = 0; first < job.count; first += GROUP) {
        const size_t end = lw_min_size(job.count, first + GROUP);
        uintptr_t ahead = (uintptr_t)job.keys + (first + AHEAD) * (size_t)job.key_stride;
        size_t along = 0;
        for (size_t k = 0; k < job.size; k += LW_KEY_STEP) {
            for (size_t key = first; key < end; key += LANES) {
                LW_UNROLL
                for (size_t line = 0; line < lines; line++)
                    __builtin_prefetch((const void *)(ahead + along + 64 * line));
                along += 64 * lines;
                if (along >= job.size * element && job.key_stride != (ptrdiff_t)(job.size * element)) {
                    along = 0;
                    ahead += (size_t)job.key_stride;
                }
                floats columns[LW_KEY_STEP];
                load_transposed(dtype, job.keys + (ptrdiff_t)key * job.key_stride + k * element,
                                job.key_stride, columns);
                add_step(&job, columns, key, k);
            }
        }
    }
}

static void score(const lw_score_job *job) {
    if (job->dtype == LW_FP32)
        score_as(job, LW_FP32);
    else if (job->dtype == LW_BF16)
        score_as(job, LW_BF16);
    else
        score_as(job, LW_FP16);
}
