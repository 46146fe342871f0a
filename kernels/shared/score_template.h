/* lw_attention_kernel.score, for a tier with FIXED_LANES. The tier defines load_transposed, after which lane
 * j of columns[k] is element k of key j. */

/* The chains of a group of keys take turns, so that none waits for its last step. */
enum { GROUP = 32 };

/* The address need not be valid. */
LW_INLINE void prefetch_into_l2(uintptr_t address) {
    __builtin_prefetch((const void *)address, 0, 2); // NOLINT(performance-no-int-to-ptr)
}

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

/* The last vector of keys overlaps the one before, and its scores are moved into place at the end. */
LW_INLINE void score_as(const lw_score_job *given, unsigned dtype) {
    const lw_score_job job = *given;
    const size_t element = dtype == LW_FP32 ? 4 : 2, last = job.count - LANES;
    const size_t lines = (size_t)LANES * LW_KEY_STEP * element / 64, key_bytes = job.size * element;
    const size_t run = (size_t)job.key_stride == key_bytes ? SIZE_MAX : key_bytes;
    for (size_t key = 0; key < lw_min_size(job.count, GROUP); key++)
        for (size_t at = 0; at < key_bytes; at += 64)
            prefetch_into_l2((uintptr_t)job.keys + key * (size_t)job.key_stride + at);
    for (size_t first = 0; first < job.count; first += GROUP) {
        const size_t end = lw_min_size(job.count, first + GROUP);
        /* The next group and this one's values are prefetched in the order of their addresses, as fast as
         * this one is read. Two streams keep memory busier than one. */
        uintptr_t ahead = (uintptr_t)job.keys + (end < job.count ? end : first) * (size_t)job.key_stride;
        const uintptr_t to_values =
            job.values ? (uintptr_t)job.values + first * (size_t)job.key_stride - ahead : 0;
        size_t along = 0;
        for (size_t k = 0; k < job.size; k += LW_KEY_STEP) {
            for (size_t key = first; key < end; key += LANES) {
                LW_UNROLL
                for (size_t line = 0; line < lines; line++) {
                    prefetch_into_l2(ahead + along + 64 * line);
                    prefetch_into_l2(ahead + to_values + along + 64 * line);
                }
                along += 64 * lines;
                if (along >= run) {
                    along = 0;
                    ahead += (size_t)job.key_stride;
                }
                floats columns[LW_KEY_STEP];
                load_transposed(dtype,
                                job.keys + (ptrdiff_t)lw_min_size(key, last) * job.key_stride + k * element,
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
    const size_t rest = job->count % LANES;
    for (ptrdiff_t row = 0; rest && row < (ptrdiff_t)job->rows; row++) {
        float *end = (float *)((uint8_t *)job->scores + row * job->score_stride) + job->count;
        store_floats(end - LANES, load_floats(end - rest, LANES), LANES);
    }
}
