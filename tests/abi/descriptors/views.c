/* Chains of views are held against a model that copies: a plain array of the real values. */
#include "tests/abi/descriptors/common.h"

enum { MOST = 4096 };

typedef struct model {
    uint32_t rank;
    int64_t sizes[LW_MAX_RANK];
    float values[MOST];
} model;

static int64_t count_of(uint32_t rank, const int64_t *sizes) {
    int64_t count = 1;
    for (uint32_t axis = 0; axis < rank; axis++)
        count *= sizes[axis];
    return count;
}

static int64_t pitch(const model *old, uint32_t axis) {
    return count_of(old->rank - axis - 1, old->sizes + axis + 1);
}

/* Element x of `made` is element first + sum(x * steps) of `old`. */
static void gather(model *made, const model *old, int64_t first, const int64_t *steps) {
    for (int64_t i = 0; i < count_of(made->rank, made->sizes); i++) {
        int64_t source = first;
        for (uint32_t axis = 0; axis < made->rank; axis++)
            source += i / pitch(made, axis) % made->sizes[axis] * steps[axis];
        made->values[i] = old->values[source];
    }
}

static lw_status slice(rng *random, const model *old, model *made, lw_tensor *view) {
    const uint32_t axis = (uint32_t)rng_between(random, 0, old->rank - 1);
    const int64_t size = old->sizes[axis], start = rng_between(random, 0, size - 1),
                  step = RNG_PICK(random, 1, 1, 2, -1, -2);
    int64_t steps[LW_MAX_RANK] = {0};
    made->sizes[axis] = rng_between(random, 1, (step > 0 ? (size - 1 - start) / step : start / -step) + 1);
    for (uint32_t i = 0; i < old->rank; i++)
        steps[i] = pitch(old, i) * (i == axis ? step : 1);
    gather(made, old, start * pitch(old, axis), steps);
    return lw_slice(view, axis, start, made->sizes[axis], step, view, &error);
}

static lw_status permute(rng *random, const model *old, model *made, lw_tensor *view) {
    size_t shuffled[LW_MAX_RANK];
    uint32_t order[LW_MAX_RANK] = {0};
    int64_t steps[LW_MAX_RANK] = {0};
    rng_permutation(random, shuffled, old->rank);
    for (uint32_t i = 0; i < old->rank; i++) {
        order[i] = (uint32_t)shuffled[i];
        made->sizes[i] = old->sizes[order[i]];
        steps[i] = pitch(old, order[i]);
    }
    gather(made, old, 0, steps);
    return lw_permute(view, order, view, &error);
}

static lw_status reshape(rng *random, const model *old, model *made, lw_tensor *view) {
    int64_t left = count_of(old->rank, old->sizes);
    made->rank = (uint32_t)rng_between(random, 1, 4);
    for (uint32_t i = 0; i < made->rank; i++) {
        int64_t size = i + 1 < made->rank ? rng_between(random, 1, 6) : left;
        while (left % size)
            size--;
        made->sizes[i] = size;
        left /= size;
    }
    return lw_reshape(view, made->rank, made->sizes, view, &error);
}

static lw_status broadcast(rng *random, const model *old, model *made, lw_tensor *view) {
    int64_t steps[LW_MAX_RANK] = {0};
    made->rank = old->rank + 1;
    made->sizes[0] = rng_between(random, 1, 2);
    for (uint32_t i = 0; i < old->rank; i++) {
        made->sizes[i + 1] = old->sizes[i] == 1 ? rng_between(random, 1, 2) : old->sizes[i];
        steps[i + 1] = old->sizes[i] == 1 ? 0 : pitch(old, i);
    }
    if (count_of(made->rank, made->sizes) > MOST)
        return LW_UNSUPPORTED;
    gather(made, old, 0, steps);
    return lw_broadcast(view, made->rank, made->sizes, view, &error);
}

static lw_status insert(rng *random, const model *old, model *made, lw_tensor *view) {
    const uint32_t axis = (uint32_t)rng_between(random, 0, old->rank);
    made->rank = old->rank + 1;
    for (uint32_t i = 0; i < made->rank; i++)
        made->sizes[i] = i == axis ? 1 : old->sizes[i - (i > axis)];
    return lw_insert_axis(view, axis, view, &error);
}

static lw_tensor first_tensor(rng *random, model *now) {
    static int16_t data[MOST];
    static float scales[MOST];
    static int32_t zero_points[MOST];
    now->rank = (uint32_t)rng_between(random, 1, 4);
    for (uint32_t axis = 0; axis < now->rank; axis++)
        now->sizes[axis] = RNG_PICK(random, 1, 2, 3, 4, 6);
    lw_tensor tensor = lw_dense(LW_INT16, data, now->rank, now->sizes);
    const int64_t scheme = rng_between(random, 0, 2);
    const uint32_t axis = (uint32_t)rng_between(random, 0, now->rank - 1);
    for (int64_t i = 0; i < count_of(now->rank, now->sizes); i++) {
        const int64_t pair =
            scheme == 1 ? i / pitch(now, axis) % now->sizes[axis] : i / now->sizes[now->rank - 1];
        data[i] = (int16_t)(i + 1);
        scales[i] = (float)(i + 2);
        zero_points[i] = (int32_t)-i;
        now->values[i] = (float)(scheme ? (i + 1 + pair) * (pair + 2) : i + 1);
    }
    if (scheme == 1)
        lw_set_axis_scales(&tensor, axis, scales, zero_points);
    if (scheme == 2)
        lw_set_row_scales(&tensor, scales, zero_points);
    return tensor;
}

Test(views, chains_keep_every_value_with_its_scale) {
    static lw_status (*const steps[])(rng *, const model *, model *, lw_tensor *) = {slice, permute, reshape,
                                                                                     broadcast, insert};
    static model now, next;
    static float found[MOST];
    uint64_t made = 0, tried = 0;
    FOR_EACH_SEED (seed, 3000) {
        rng random = {seed};
        lw_tensor view = first_tensor(&random, &now);
        for (int step = 0; step < 4; step++, tried++) {
            const lw_tensor before = view;
            next = now;
            const int64_t kind = rng_between(&random, 0, 4);
            const lw_status status = steps[kind](&random, &now, &next, &view);
            if (status == LW_UNSUPPORTED) {
                CHECK(view.quant.scheme != LW_QUANT_NONE || kind == 2 || kind == 3);
                CHECK(memcmp((const char *)&view, (const char *)&before, sizeof view) == 0);
                continue;
            }
            OK(status);
            now = next;
            made++;
            const lw_tensor real = lw_dense(LW_FP32, found, now.rank, now.sizes);
            convert(&view, &real);
            CHECK(memcmp((char *)found, (char *)now.values, (size_t)real.storage.nbytes) == 0);
            lw_step cost;
            OK(lw_query_step(&before, &view, &cost, &error));
            CHECK(cost.kind <= LW_STEP_VIEW && cost.bytes_read + cost.bytes_written == 0);
        }
    }
    CHECK(made >= tried * 3 / 4 || tried < 100);
}

Test(views, tags_and_schemes_follow_their_axes) {
    const float scales[24] = {0};
    lw_tensor tensor = tagged(DENSE(LW_INT8, NULL, 2, 3, 4, 5), "NCHW");
    lw_set_axis_scales(&tensor, 1, scales, NULL);
    OK(lw_pad_to_nhwc(&tensor, LW_ONES_BEFORE, &out, &error));
    CHECK(prints_as(&out,
                    "int8[N=2, H=4, W=5, C=3] byte strides [60, 5, 1, 20], scales along axis 3, 120 bytes"));
    OK(lw_reshape(&tensor, 3, SIZES(2, 3, LW_ANY_SIZE), &out, &error));
    CHECK(prints_as(&out, "int8[N=2, C=3, 20] dense, scales along axis 1, 120 bytes"));
    REFUSED(lw_reshape(&tensor, 2, SIZES(6, 20), &out, &error), LW_UNSUPPORTED, "tensor.quant");
    REFUSED(lw_slice(&tensor, 1, 0, 2, 2, &out, &error), LW_UNSUPPORTED, "per axis");
    OK(lw_slice(&tensor, 1, 3, 0, 1, &out, &error));
    CHECK(prints_as(&out, "int8[N=2, C=0, H=4, W=5] dense, scales along axis 1, 0 bytes"));
    OK(lw_reshape(&out, 2, SIZES(7, 0), &out, &error));

    tensor = DENSE(LW_INT8, NULL, 4, 5);
    lw_set_row_scales(&tensor, scales, NULL);
    OK(lw_permute(&tensor, ORDER(1, 0), &out, &error));
    CHECK(prints_as(&out, "int8[5, 4] byte strides [1, 5], scales along axis 1, 20 bytes"));
}

Test(views, pad_to_nhwc) {
    lw_tensor tensor = DENSE(LW_FP32, NULL, 4, 5);
    OK(lw_pad_to_nhwc(&tensor, LW_ONES_BEFORE, &out, &error));
    CHECK(prints_as(&out, "fp32[N=1, H=1, W=4, C=5] dense, 80 bytes"));
    OK(lw_pad_to_nhwc(&tensor, LW_ONES_AFTER, &out, &error));
    CHECK(prints_as(&out, "fp32[N=4, H=5, W=1, C=1] dense, 80 bytes"));
    tensor = tagged(tensor, "NC");
    OK(lw_pad_to_nhwc(&tensor, LW_ONES_BEFORE, &out, &error));
    CHECK(prints_as(&out, "fp32[N=4, H=1, W=1, C=5] dense, 80 bytes"));
    for (const char *const *tags = (const char *const[]){"DC", "CC", "C?", NULL}; *tags; tags++) {
        tensor = tagged(tensor, *tags);
        REFUSED(lw_pad_to_nhwc(&tensor, LW_ONES_BEFORE, &out, &error), LW_UNSUPPORTED, "no place");
    }
}

Test(views, bad_arguments) {
    const lw_tensor tensor = DENSE(LW_FP32, NULL, 2, 3, 4, 5), tiled = laid_out(tensor, "NC4HW4", NULL);
    const lw_tensor full = DENSE(LW_INT8, NULL, 1, 1, 1, 1, 1, 1, 1, 1);
    REFUSED(lw_slice(NULL, 0, 0, 1, 1, &out, &error), LW_INVALID, "tensor is NULL");
    REFUSED(lw_slice(&tensor, 0, 0, 1, 1, NULL, &error), LW_INVALID, "view is NULL");
    REFUSED(lw_slice(&tiled, 0, 0, 1, 1, &out, &error), LW_UNSUPPORTED, "tiled");
    REFUSED(lw_slice(&tensor, 4, 0, 1, 1, &out, &error), LW_INVALID, "axis is 4");
    REFUSED(lw_slice(&tensor, 1, 0, 1, 0, &out, &error), LW_INVALID, "step is 0");
    REFUSED(lw_slice(&tensor, 1, 0, -1, 1, &out, &error), LW_INVALID, "count is -1");
    REFUSED(lw_slice(&tensor, 1, 3, 1, 1, &out, &error), LW_INVALID, "has size 3");
    REFUSED(lw_slice(&tensor, 1, 1, 3, -1, &out, &error), LW_INVALID, "has size 3");
    REFUSED(lw_slice(&tensor, 1, 0, INT64_MAX, INT64_MIN, &out, &error), LW_INVALID, "has size 3");
    REFUSED(lw_permute(&tensor, ORDER(0, 1, 1, 2), &out, &error), LW_INVALID, "order[2] is 1");
    REFUSED(lw_permute(&tensor, NULL, &out, &error), LW_INVALID, "order is NULL");
    REFUSED(lw_reshape(&tensor, 2, SIZES(7, -1), &out, &error), LW_INVALID, "120 elements");
    REFUSED(lw_reshape(&tensor, 2, SIZES(-1, -1), &out, &error), LW_INVALID, "sizes[1]");
    REFUSED(lw_reshape(&tensor, 2, SIZES(INT64_MAX, INT64_MAX), &out, &error), LW_INVALID, "120 elements");
    REFUSED(lw_reshape(&tensor, 9, SIZES(1), &out, &error), LW_INVALID, "rank is 9");
    REFUSED(lw_insert_axis(&tensor, 5, &out, &error), LW_INVALID, "axis is 5");
    REFUSED(lw_insert_axis(&full, 0, &out, &error), LW_UNSUPPORTED, "rank is 8");
    REFUSED(lw_broadcast(&tensor, 4, SIZES(2, 3, 8, 5), &out, &error), LW_INVALID, "sizes[2] is 8");
    REFUSED(lw_broadcast(&tensor, 5, SIZES(1LL << 47, 2, 3, 4, 5), &out, &error), LW_INVALID, "2^48");
    REFUSED(lw_pad_to_nhwc(&full, 0, &out, &error), LW_UNSUPPORTED, "rank is 8");
    const lw_tensor planar = laid_out(tensor, "NCHW", NULL);
    REFUSED(lw_reshape(&planar, 1, SIZES(120), &out, &error), LW_UNSUPPORTED, "strides_bytes[2]");
}
