/* Attention with no blocks and no shortcuts. It borrows only the library's casts and its exp. */
#include "tests/dispatch/attention/problem.h"

#include "kernels/scalar/floats.h"
#include "kernels/shared/functions.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

static void cast(uint32_t from, void *source, uint32_t to, void *target, size_t count) {
    const lw_tensor input = lw_vector(from, source, (int64_t)count),
                    output = lw_vector(to, target, (int64_t)count);
    const lw_convert_command command = lw_make_convert(&input, &output);
    ASSERT_RUNS(NULL, command);
}

float *to_fp32(const operand *tensor) {
    float *values = zeroed(operand_count(tensor), sizeof *values);
    if (tensor->dtype)
        cast(tensor->dtype, tensor->values, LW_FP32, values, operand_count(tensor));
    return values;
}

void from_fp32(operand *tensor, float *values) {
    cast(LW_FP32, values, tensor->dtype, tensor->values, operand_count(tensor));
}

/* The tensor's axes are the last of these four, and those of size 1 broadcast. */
static size_t index_of(const operand *tensor, int64_t batch, int64_t head, int64_t row, int64_t column) {
    const int64_t place[] = {batch, head, row, column};
    int64_t index = 0;
    for (uint32_t axis = 0; axis < tensor->rank; axis++)
        index = index * tensor->sizes[axis] + (tensor->sizes[axis] == 1 ? 0 : place[axis + 4 - tensor->rank]);
    return (size_t)index;
}

static int64_t length_of(const operand *lengths, int64_t batch, int64_t otherwise) {
    int32_t low;
    if (!lengths->dtype)
        return otherwise;
    memcpy(&low, lengths->values + index_of(lengths, 0, 0, 0, batch) * lw_dtype_bytes(lengths->dtype),
           sizeof low);
    return low;
}

static int64_t past_of(const problem *drawn, int64_t batch) {
    return length_of(&drawn->tensors[PAST_LENGTHS], batch, drawn->command.past_length);
}

static void append(problem *drawn, unsigned which) {
    const operand *fresh = &drawn->tensors[KEY + which], *before = &drawn->caches_before[which];
    operand *cache = &drawn->tensors[KEY_CACHE + which];
    *cache = operand_make(before->dtype, 4, before->sizes);
    memcpy(cache->values, before->values, operand_bytes(before));
    float *values = to_fp32(fresh);
    for (int64_t b = 0; b < fresh->sizes[0] && fresh->sizes[2]; b++)
        for (int64_t h = 0; h < fresh->sizes[1]; h++)
            cast(LW_FP32, values + index_of(fresh, b, h, 0, 0), cache->dtype,
                 cache->values + index_of(cache, b, h, past_of(drawn, b), 0) * lw_dtype_bytes(cache->dtype),
                 (size_t)(fresh->sizes[2] * fresh->sizes[3]));
    free(values);
}

/* One query, and the keys that it sees. */
typedef struct row {
    const float *query, **keys, **values;
    float *added, scale;
    size_t count, size, value_size;
} row;

static void attend(const row *given, float *output) {
    float *weights = zeroed(given->count, sizeof *weights), greatest = -FLT_MAX;
    for (size_t j = 0; j < given->count; j++) {
        for (size_t k = 0; k < given->size; k++)
            weights[j] = fmaf(given->query[k] * given->scale, given->keys[j][k], weights[j]);
        weights[j] += given->added[j];
        greatest = fmaxf(greatest, weights[j]);
    }
    for (size_t j = 0; j < given->count; j++)
        weights[j] = weights[j] - greatest < -64 ? 0 : exp_of(weights[j] - greatest);
    double total = 0;
    for (size_t j = 0; j < given->count; j++)
        total += rintf(weights[j] * 0x1p30F);
    for (size_t k = 0; k < given->value_size; k++) {
        float sum = 0;
        for (size_t j = 0; j < given->count; j++)
            if (weights[j] != 0)
                sum = fmaf(weights[j], given->values[j][k], sum);
        output[k] = fmaf(sum, total == 0 ? 0 : 0x1p30F / (float)total, 0);
        if (isnan(output[k]))
            output[k] = NAN;
    }
    free(weights);
}

static void check_error(const row *given, const float *output) {
    double *weights = zeroed(given->count, sizeof *weights), greatest = -INFINITY, total = 0, largest = 0;
    for (size_t j = 0; j < given->count; j++) {
        double size = fabsf(given->added[j]);
        weights[j] = given->added[j];
        for (size_t k = 0; k < given->size; k++) {
            const double term = (double)given->query[k] * given->scale * given->keys[j][k];
            weights[j] += term;
            size += fabs(term);
        }
        greatest = fmax(greatest, weights[j]);
        largest = fmax(largest, size);
    }
    for (size_t j = 0; j < given->count; j++)
        total += weights[j] = exp(weights[j] - greatest);
    const double steps = 2 * ((double)given->size + 4) * largest + 1.1 * (double)given->count + 16;
    for (size_t k = 0; k < given->value_size; k++) {
        double wanted = 0, widest = 0;
        for (size_t j = 0; j < given->count; j++) {
            wanted += weights[j] / total * given->values[j][k];
            widest = fmax(widest, fabsf(given->values[j][k]));
        }
        if (isfinite(wanted) && !(fabs(output[k] - wanted) <= steps * 0x1p-24 * widest))
            cr_assert_fail("an output is %.9g, but should be %.9g", output[k], wanted);
    }
    free(weights);
}

static void list_keys(const problem *drawn, float *const *widened, const int64_t *at, row *found) {
    const operand *tensors = drawn->tensors, *mask = &tensors[MASK];
    const unsigned keys = tensors[KEY_CACHE].dtype ? KEY_CACHE : KEY;
    const int64_t past = past_of(drawn, at[0]), position = past + at[2], window = drawn->command.window;
    const int64_t head = at[1] / (tensors[QUERY].sizes[1] / tensors[KEY].sizes[1]);
    const int64_t length =
        length_of(&tensors[KEY_LENGTHS], at[0], tensors[KEY].sizes[2] + (keys == KEY ? 0 : past));
    found->count = 0;
    for (int64_t j = 0; j < length; j++) {
        float added = mask->dtype ? widened[MASK][index_of(mask, at[0], at[1], at[2], j)] : 0;
        if (lw_dtype_bytes(mask->dtype) == 1)
            added = added == 0 ? -INFINITY : 0;
        if (added == -INFINITY || (drawn->command.causal && j > position) ||
            (window && llabs(j - position) >= window))
            continue;
        found->keys[found->count] = widened[keys] + index_of(&tensors[keys], at[0], head, j, 0);
        found->values[found->count] = widened[keys + 1] + index_of(&tensors[keys + 1], at[0], head, j, 0);
        found->added[found->count++] = added;
    }
}

void solve(problem *drawn) {
    for (unsigned which = 0; which < 2 && drawn->caches_before[0].dtype; which++)
        append(drawn, which);
    float *widened[TENSORS];
    for (unsigned which = 0; which < TENSORS; which++)
        widened[which] = to_fp32(&drawn->tensors[which]);
    const int64_t *sizes = drawn->tensors[QUERY].sizes;
    const size_t most = (size_t)(drawn->tensors[KEY].sizes[2] + drawn->caches_before[0].sizes[2]);
    row found = {.keys = (const float **)zeroed(most, sizeof(float *)),
                 .values = (const float **)zeroed(most, sizeof(float *)),
                 .added = zeroed(most, sizeof(float)),
                 .scale = drawn->command.scale == 0 ? 1 / sqrtf((float)sizes[3]) : drawn->command.scale,
                 .size = (size_t)sizes[3],
                 .value_size = (size_t)drawn->tensors[VALUE].sizes[3]};
    for (int64_t i = 0; i < sizes[0] * sizes[1] * sizes[2]; i++) {
        float *output = widened[OUTPUT] + (size_t)i * found.value_size;
        found.query = widened[QUERY] + i * sizes[3];
        list_keys(drawn, widened, (int64_t[]){i / sizes[2] / sizes[1], i / sizes[2] % sizes[1], i % sizes[2]},
                  &found);
        attend(&found, output);
        check_error(&found, output);
    }
    from_fp32(&drawn->tensors[OUTPUT], widened[OUTPUT]);
    for (unsigned which = 0; which < TENSORS; which++)
        free(widened[which]);
    free((void *)found.keys);
    free((void *)found.values);
    free(found.added);
}
