#include "tests/dispatch/routines/cases.h"

#include <stdlib.h>

static _Thread_local void *allocations[24];
static _Thread_local size_t allocation_count;

static void *allocate(size_t bytes) {
    return allocations[allocation_count++] = malloc(bytes ? bytes : 1);
}

void *bytes_of(const lw_tensor *tensor) {
    return (void *)(uintptr_t)tensor->storage.addr; // NOLINT(performance-no-int-to-ptr)
}

lw_tensor random_tensor(rng *random, uint32_t dtype, int64_t gap, uint32_t rank, const int64_t *sizes) {
    int64_t strides[LW_MAX_RANK], stride = (int64_t)lw_dtype_bytes(dtype), bytes = stride;
    for (uint32_t axis = rank; axis--; stride *= sizes[axis] + (axis + 1 == rank ? gap : 0)) {
        strides[axis] = stride;
        bytes += (sizes[axis] - 1) * stride;
    }
    void *data = allocate((size_t)bytes);
    rng_fill(random, data, (size_t)bytes);
    return lw_strided(dtype, data, rank, sizes, strides);
}

lw_tensor random_activations(rng *random, uint32_t dtype, int64_t gap, uint32_t rank, const int64_t *sizes) {
    lw_tensor tensor = random_tensor(random, dtype, gap, rank, sizes);
    const int64_t zero = RNG_PICK(random, -128, 127, 0, rng_between(random, -128, 127));
    const float scale = (float)RNG_PICK(random, 16, 32, rng_between(random, 1, 99)) / 256;
    lw_set_scale(&tensor, scale, dtype == LW_INT16 ? 0 : (int32_t)zero + (dtype == LW_UINT8 ? 128 : 0));
    return tensor;
}

lw_requant_params random_params(rng *random) {
    const int64_t low = rng_between(random, -140, 20);
    return (lw_requant_params){LW_REQUANT_DOUBLE_ROUND, rng_chance(random, 30), (float)low,
                               (float)rng_between(random, low, 300)};
}

static unsigned run_routine(const void *command, size_t bytes) {
    /* Addresses are pointers, and whatever is only read counts as a constant. */
    const lw_region everything = {.address = 4096, .bytes = UINTPTR_MAX - 4096, .local = (void *)4096};
    lw_region regions[] = {everything, everything};
    regions[1].writable = 1;
    const lw_bus bus = {.regions = regions, .region_count = 2};
    lw_lowering lowering = {command, bytes, LW_FEATURES(SCALAR), &bus, .lasting = true};
    if (!lw_lower(&lowering))
        return NO_ROUTINE;
    lowering.constants = allocate(lowering.capacity = lowering.constant_bytes);
    if (!lw_lower(&lowering) || lowering.scratch_bytes > LW_ROUTINE_SCRATCH)
        return NO_ROUTINE;
    lw_find_routine (&lowering)(&lowering.args, allocate(lowering.scratch_bytes));
    return lowering.kind;
}

static void *copy_of(const lw_tensor *tensor) {
    return memcpy(allocate((size_t)tensor->storage.nbytes), bytes_of(tensor), (size_t)tensor->storage.nbytes);
}

unsigned lower_and_compare_all(const void *command, size_t bytes, const lw_tensor *const *outputs,
                               uint64_t seed) {
    const void *before[3], *wanted[3];
    size_t count = 0;
    for (; outputs[count]; count++)
        before[count] = copy_of(outputs[count]);
    lw_error error;
    if (lw_execute(NULL, command, bytes, &error) != LW_OK)
        cr_assert_fail("seed %llu: %s", (unsigned long long)seed, error.message);
    for (size_t i = 0; i < count; i++) {
        wanted[i] = copy_of(outputs[i]);
        memcpy(bytes_of(outputs[i]), before[i], (size_t)outputs[i]->storage.nbytes);
    }
    const unsigned kind = run_routine(command, bytes);
    for (size_t i = 0; kind != NO_ROUTINE && i < count; i++)
        if (memcmp(bytes_of(outputs[i]), wanted[i], (size_t)outputs[i]->storage.nbytes) != 0)
            cr_assert_fail("seed %llu: the %s routine differs", (unsigned long long)seed,
                           lw_routine_kind_name((lw_routine_kind)kind));
    while (allocation_count)
        free(allocations[--allocation_count]);
    return kind;
}

unsigned lower_and_compare(const void *command, size_t bytes, const lw_tensor *output, uint64_t seed) {
    return lower_and_compare_all(command, bytes, (const lw_tensor *[]){output, NULL}, seed);
}
