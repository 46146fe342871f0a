/* GATHER and RESIZE, on tensors with any strides between guard pages. */
#include "tests/support/expect.h"
#include "tests/support/guard.h"
#include "tests/support/random.h"

#include <math.h>
#include <string.h>

#define DENSE(dtype, data, ...)                                                                              \
    lw_dense(dtype, data, sizeof((int64_t[]){__VA_ARGS__}) / sizeof(int64_t), (int64_t[]){__VA_ARGS__})

/* Random bytes. Half of the tensors are dense; the others have gaps, and axes that run backwards. */
static lw_tensor draw_tensor(rng *random, guard_pool *pool, uint32_t dtype, uint32_t rank,
                             const int64_t *sizes) {
    lw_tensor tensor = lw_dense(dtype, NULL, rank, sizes);
    const bool odd = rng_chance(random, 50);
    int64_t bytes = (int64_t)lw_dtype_bytes(dtype);
    for (uint32_t axis = rank; axis-- > 0;) {
        const int64_t stride = bytes + (odd ? rng_between(random, 0, 1) : 0),
                      reach = (sizes[axis] - 1) * stride;
        const bool backwards = odd && rng_chance(random, 30);
        tensor.logical.strides_bytes[axis] = backwards ? -stride : stride;
        tensor.storage.storage_offset_bytes += backwards ? reach : 0;
        bytes += reach;
    }
    uint8_t *data = guard_alloc(pool, (size_t)bytes, GUARD_END);
    rng_fill(random, data, (size_t)bytes);
    tensor.storage.addr = (uintptr_t)data;
    tensor.storage.nbytes = (uint64_t)bytes;
    return tensor;
}

static uint8_t *element(const lw_tensor *tensor, const int64_t *position) {
    int64_t offset = tensor->storage.storage_offset_bytes;
    for (uint32_t axis = 0; axis < tensor->logical.rank; axis++)
        offset += position[axis] * tensor->logical.strides_bytes[axis];
    return (uint8_t *)(uintptr_t)tensor->storage.addr + offset; // NOLINT(performance-no-int-to-ptr)
}

static bool next_position(const lw_tensor *tensor, int64_t *position) {
    for (uint32_t axis = tensor->logical.rank; axis-- > 0; position[axis] = 0)
        if (++position[axis] < tensor->logical.sizes[axis])
            return true;
    return false;
}

/* The axes of GATHER's tensors, in the groups that its header names. */
typedef struct groups {
    uint32_t batch, outer, picks, depth, inner;
} groups;

static void check_gather(const lw_gather_command *command, groups axes) {
    const uint32_t axis = axes.batch + axes.outer;
    int64_t to[LW_MAX_RANK] = {0}, from[LW_MAX_RANK], at[LW_MAX_RANK];
    do {
        memcpy(from, to, sizeof from);
        memcpy(from + axis + axes.depth, to + axis + axes.picks, axes.inner * sizeof *to);
        memcpy(at, to, sizeof at);
        memcpy(at + axes.batch, to + axis, axes.picks * sizeof *to);
        for (uint32_t i = 0; i < axes.depth; i++) {
            int32_t index;
            at[axes.batch + axes.picks] = i;
            memcpy(&index, element(&command->indices, at), sizeof index);
            from[axis + i] = index < 0 ? index + command->input.logical.sizes[axis + i] : index;
        }
        if (memcmp(element(&command->output, to), element(&command->input, from),
                   lw_dtype_bytes(command->input.dtype)) != 0)
            cr_assert_fail("axis %u, %u coordinates", axis, command->coordinates);
    } while (next_position(&command->output, to));
}

static void try_gather(rng *random, guard_pool *pool) {
    uint32_t counts[4];
    for (size_t i = 0; i < 4; i++)
        counts[i] = (uint32_t)rng_between(random, 0, i < 2 ? 1 : 2);
    const uint32_t coordinates = (uint32_t)rng_between(random, 0, 2), axis = counts[0] + counts[1];
    const groups axes = {counts[0], counts[1], counts[2], coordinates ? coordinates : 1, counts[3]};
    int64_t input[LW_MAX_RANK], indices[LW_MAX_RANK], output[LW_MAX_RANK], at[LW_MAX_RANK] = {0};
    for (size_t i = 0; i < LW_MAX_RANK; i++) {
        input[i] = rng_between(random, 1, 4);
        indices[i] = i < axes.batch ? input[i] : rng_between(random, 1, 4);
    }
    input[axis + axes.depth] *= rng_chance(random, 5) ? 300 : 1; /* Several items of work. */
    indices[axes.batch + axes.picks] = coordinates;
    memcpy(output, input, sizeof output);
    memcpy(output + axis, indices + axes.batch, axes.picks * sizeof *output);
    memcpy(output + axis + axes.picks, input + axis + axes.depth, axes.inner * sizeof *output);
    const uint32_t dtype = (uint32_t)RNG_PICK(random, LW_INT8, LW_INT16, LW_FP32, LW_INT64);
    const uint32_t index_dtype = (uint32_t)RNG_PICK(random, LW_INT32, LW_INT64);
    lw_gather_command command = lw_make_gather(NULL, axis, NULL, NULL);
    command.input = draw_tensor(random, pool, dtype, axis + axes.depth + axes.inner, input);
    command.indices =
        draw_tensor(random, pool, index_dtype, axes.batch + axes.picks + !!coordinates, indices);
    command.output = draw_tensor(random, pool, dtype, axis + axes.picks + axes.inner, output);
    command.batch_axes = axes.batch;
    command.coordinates = coordinates;
    do {
        const int64_t size = input[axis + at[axes.batch + axes.picks]],
                      index = rng_between(random, -size, size - 1);
        memcpy(element(&command.indices, at), &index, lw_dtype_bytes(index_dtype));
    } while (next_position(&command.indices, at));
    ASSERT_RUNS(NULL, command);
    check_gather(&command, axes);
}

static double value_at(const lw_tensor *tensor, const int64_t *position) {
    int16_t wide;
    const uint8_t *place = element(tensor, position);
    if (tensor->dtype != LW_INT16)
        return tensor->dtype == LW_INT8 ? (int8_t)*place : *place;
    memcpy(&wide, place, sizeof wide);
    return wide;
}

static double position_of(const lw_resize_command *command, unsigned axis, int64_t index) {
    const double size = (double)command->input.logical.sizes[axis],
                 resized = (double)command->output.logical.sizes[axis];
    const double gaps = command->align_corners && resized > 1, half = command->half_pixel_centers ? 0.5 : 0;
    if (command->interpolation == LW_RESIZE_NEAREST) {
        const float place = (float)((double)index + half) * ((float)(size - gaps) / (float)(resized - gaps));
        return fmin(command->align_corners ? roundf(place) : floorf(place), size - 1);
    }
    const double step = round(1024 * (size - gaps) / (resized - gaps));
    return fmin(fmax(((double)index * step + floor(step * half)) / 1024 - half, 0), size - 1);
}

static void try_resize(rng *random, guard_pool *pool) {
    const uint32_t dtype = (uint32_t)RNG_PICK(random, LW_INT8, LW_UINT8, LW_INT16);
    lw_resize_command command = lw_make_resize((uint32_t)rng_between(random, 0, 1), NULL, NULL);
    command.align_corners = rng_chance(random, 30);
    command.half_pixel_centers = rng_chance(random, 50) && (command.interpolation || !command.align_corners);
    int64_t sizes[4] = {rng_between(random, 1, 2)}, at[LW_MAX_RANK] = {0};
    sizes[3] = rng_chance(random, 80) ? rng_between(random, 1, 5) : rng_between(random, 15, 50);
    for (lw_tensor *tensor = &command.input; tensor;
         tensor = tensor == &command.input ? &command.output : NULL) {
        sizes[1] = rng_between(random, 1, 7);
        sizes[2] = rng_between(random, 1, 9);
        *tensor = draw_tensor(random, pool, dtype, 4, sizes);
    }
    ASSERT_RUNS(NULL, command);
    do {
        const double y = position_of(&command, 1, at[1]), x = position_of(&command, 2, at[2]);
        double sum = 0;
        for (int64_t row = (int64_t)y; row <= (int64_t)ceil(y); row++)
            for (int64_t column = (int64_t)x; column <= (int64_t)ceil(x); column++)
                sum += (1 - fabs(y - (double)row)) * (1 - fabs(x - (double)column)) *
                       value_at(&command.input, (int64_t[LW_MAX_RANK]){at[0], row, column, at[3]});
        if (value_at(&command.output, at) != round(sum))
            cr_assert_fail("%g, not %g", value_at(&command.output, at), sum);
    } while (next_position(&command.output, at));
}

static void try_many(void (*trial)(rng *, guard_pool *)) {
    for (uint64_t seed = 1; seed <= 200; seed++) {
        guard_pool pool = {0};
        trial(&(rng){seed}, &pool);
        guard_release(&pool);
    }
}

Test(gather, random) {
    try_many(try_gather);
}

Test(resize, random) {
    try_many(try_resize);
}

#define REFUSED(change, text)                                                                                \
    do {                                                                                                     \
        command = good;                                                                                      \
        (change);                                                                                            \
        EXPECT_FAILURE(lw_execute(NULL, &command, sizeof command, &said), said, LW_INVALID, text);           \
    } while (0)

Test(gather, refusals) {
    int8_t table[6] = {0}, rows[4] = {7, 7, 7, 7};
    const lw_tensor x = DENSE(LW_INT8, table, 3, 2), y = DENSE(LW_INT8, rows, 2, 2);
    const lw_tensor indices = DENSE(LW_INT32, ((int32_t[]){0, -3}), 2),
                    past = DENSE(LW_INT32, ((int32_t[]){0, 3}), 2);
    lw_gather_command good = lw_make_gather(&x, 0, &indices, &y), command;
    lw_error said;
    REFUSED(command.indices = past, "indices has 3 as its element 1, but input.sizes[0] is 3");
    REFUSED(command.indices.dtype = LW_FP32, "indices.dtype is fp32");
    REFUSED(command.output.dtype = LW_UINT8, "output.dtype is uint8");
    REFUSED(command.axis = 2, "axis is 2");
    REFUSED(command.axis = 1, "output.sizes[0] is 2, but input.sizes[0] is 3");
    REFUSED(command.batch_axes = 1, "batch_axes is 1");
    REFUSED(command.coordinates = 1, "indices must end with an axis of size 1");
    REFUSED(command.coordinates = 2, "output.rank is 2, but must be 0");
    REFUSED(command.reserved = 1, "reserved");
    REFUSED(command.output.storage.addr = x.storage.addr, "overlaps input");
    cr_expect_arr_eq(rows, ((int8_t[]){7, 7, 7, 7}), 4);
}

Test(resize, refusals) {
    float pixels[2] = {0}, more[4];
    const lw_tensor x = DENSE(LW_FP32, pixels, 1, 1, 2, 1), y = DENSE(LW_FP32, more, 1, 1, 4, 1);
    lw_resize_command good = lw_make_resize(LW_RESIZE_NEAREST, &x, &y), command;
    lw_error said;
    REFUSED(command.interpolation = LW_RESIZE_BILINEAR, "input.dtype is fp32");
    REFUSED(command.interpolation = LW_RESIZE_ANTIALIASED, "interpolation");
    REFUSED(command.align_corners = 2, "align_corners");
    REFUSED(command.output.dtype = LW_INT32, "output.dtype is int32");
    REFUSED(command.output = DENSE(LW_FP32, more, 1, 1, 2, 2), "output has 2 channels");
    REFUSED(command.input = DENSE(LW_FP32, pixels, 1, 2, 1), "input.rank is 3");
    REFUSED(command.input.logical.sizes[1] = 0, "no pixels");
    REFUSED(command.input.storage.addr = y.storage.addr, "overlaps input");
}
