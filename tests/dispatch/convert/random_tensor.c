#include "tests/dispatch/convert/trial.h"

#include "tests/support/layout.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

uint32_t random_dtype(rng *random) {
    return (uint32_t)RNG_PICK(random, LW_INT8, LW_INT8, LW_UINT8, LW_UINT8, LW_INT16, LW_UINT16, LW_INT32,
                              LW_UINT32, LW_INT64, LW_BF16, LW_FP16, LW_FP32, LW_FP32, LW_FP32, LW_FP64);
}

uint32_t random_round_mode(rng *random, uint32_t dtype) {
    return (uint32_t)(is_float(dtype) ? rng_between(random, 0, 2)
                                      : RNG_PICK(random, 0, 0, 0, 1, 2, 3, 4, 128));
}

lw_tensor random_shape(rng *random, uint32_t dtype, int64_t elements) {
    const uint32_t rank = (uint32_t)RNG_PICK(random, 0, 1, 2, 2, 2, 2, 3, 3, 3, 3, 4, 4, 4, 5, 6, 8);
    int64_t sizes[LW_MAX_RANK];
    size_t order[LW_MAX_RANK];
    rng_permutation(random, order, rank);
    for (uint32_t i = 0; i < rank; i++) {
        int64_t size =
            rank > 4 ? rng_between(random, 1, 6) : RNG_PICK(random, 1, 2, 3, 4, 8, 16, 32, 64, 0, 0, 0, 0);
        if (size == 0 || i + 1 == rank)
            size = rng_between(random, 1, i + 1 == rank ? elements : RNG_PICK(random, 12, 40, 200));
        sizes[order[i]] = size = size < elements ? size : elements;
        elements /= size;
    }
    if (rank && rng_chance(random, 1))
        sizes[order[0]] = 0;
    return lw_dense(dtype, NULL, rank, sizes);
}

void set_axis_order(lw_tensor *tensor, const size_t *slowest_first) {
    int64_t stride = (int64_t)lw_dtype_bytes(tensor->dtype);
    for (uint32_t i = tensor->logical.rank; i--;) {
        tensor->logical.strides_bytes[slowest_first[i]] = stride;
        stride *= tensor->logical.sizes[slowest_first[i]];
    }
}

lw_tiled_view *set_tiled(lw_tensor *tensor) {
    tensor->physical_kind = LW_TILED;
    tensor->physical.tiled = (lw_tiled_view){.rank = tensor->logical.rank};
    return &tensor->physical.tiled;
}

void randomize_layout(rng *random, lw_tensor *tensor, bool is_input) {
    const int64_t kind = rng_chance(random, 40) ? LAYOUT_TILED : rng_between(random, 0, LAYOUT_PADDED);
    const bool repeats = is_input && rng_chance(random, 15);
    layout_choose(tensor, (layout_kind)kind, repeats ? (unsigned)rng_between(random, 0, 255) : 0, random);
}

static uint8_t *guarded(trial *run, size_t bytes) {
    const size_t gap = rng_chance(&run->random, 25) ? (size_t)rng_between(&run->random, 1, 63) : 0;
    return guard_alloc_apart(&run->pool, bytes, rng_chance(&run->random, 60) ? GUARD_END : GUARD_START, gap);
}

static float random_scale(rng *random) {
    const int exponent =
        (int)(rng_chance(random, 85) ? rng_between(random, -9, 3) : rng_between(random, -149, 127));
    const int64_t digits = RNG_PICK(random, 0x800000, 0xffffff, 0xe00000, 0, 0, 0);
    return ldexpf((float)(digits ? digits : rng_between(random, 0x800000, 0xffffff)), exponent - 23);
}

static int32_t random_zero_point(rng *random, uint32_t dtype) {
    const int64_t least = (int64_t)fmaxl(least_of(dtype), INT32_MIN),
                  most = (int64_t)fminl(most_of(dtype), INT32_MAX);
    return (int32_t)RNG_PICK(random, 0, 1, least, most, rng_between(random, least, most),
                             rng_between(random, least, most));
}

void randomize_quantization(trial *run, lw_tensor *tensor, uint32_t scheme) {
    rng *random = &run->random;
    const lw_strided_view *shape = &tensor->logical;
    lw_quant *quant = &tensor->quant;
    if (is_float(tensor->dtype) || scheme == LW_QUANT_NONE || (scheme == LW_QUANT_PER_AXIS && !shape->rank))
        return;
    tensor->flags = rng_chance(random, 25) ? LW_INVERSE_SCALE : 0;
    quant->scheme = scheme;
    quant->scale = random_scale(random);
    quant->zero_point = random_zero_point(random, tensor->dtype);
    quant->param_count = scheme != LW_QUANT_PER_TENSOR || rng_chance(random, 20);
    if (scheme == LW_QUANT_PER_AXIS) {
        quant->quant_axis = (uint32_t)rng_between(random, 0, shape->rank - 1);
        quant->param_count = (uint32_t)shape->sizes[quant->quant_axis];
    }
    for (uint32_t axis = 0; scheme == LW_QUANT_PER_ROW && axis + 1 < shape->rank; axis++)
        quant->param_count *= (uint32_t)shape->sizes[axis];
    if (quant->param_count == 0)
        return;
    uint8_t *scales = guarded(run, 4 * (size_t)quant->param_count);
    uint8_t *zero_points = guarded(run, 4 * (size_t)quant->param_count);
    for (size_t i = 0; i < quant->param_count; i++) {
        memcpy(scales + 4 * i, &(float){random_scale(random)}, 4);
        memcpy(zero_points + 4 * i, &(int32_t){random_zero_point(random, tensor->dtype)}, 4);
    }
    quant->scale_addr = (uintptr_t)scales;
    quant->zero_point_addr = rng_chance(random, 70) ? (uintptr_t)zero_points : 0;
}

uint8_t *give_storage(trial *run, lw_tensor *tensor) {
    int64_t below = 0, above = 0;
    if (tensor->physical_kind == LW_TILED) {
        const element_map map = map_elements(tensor);
        above = map.tiled_bytes;
        free(map.places);
    } else if (element_count(tensor)) {
        const lw_strided_view *view =
            tensor->physical.strided.rank ? &tensor->physical.strided : &tensor->logical;
        above = (int64_t)lw_dtype_bytes(tensor->dtype);
        for (uint32_t axis = 0; axis < view->rank; axis++) {
            const int64_t reach = view->strides_bytes[axis] * (view->sizes[axis] - 1);
            *(reach < 0 ? &below : &above) += llabs(reach);
        }
    }
    const size_t bytes = (size_t)(below + above);
    uint8_t *storage = guarded(run, bytes);
    rng_fill(&run->random, storage, bytes);
    tensor->storage =
        (lw_storage){.addr = (uintptr_t)storage, .nbytes = bytes, .storage_offset_bytes = below};
    return storage;
}
