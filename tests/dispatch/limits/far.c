/* Tensors that reach past 4 GiB. Each axis of each tensor in turn gets a stride that takes its last index
 * there, in a mapping of which only those pages are touched. */
#include "tests/dispatch/limits/samples.h"
#include "tests/support/expect.h"
#include "tests/support/tiers.h"

#include <string.h>
#include <sys/mman.h>

#if SIZE_MAX > UINT32_MAX
#define MAPPED_BYTES ((size_t)4104 << 20)

static sample near, far;
static void *memory;

static void copy_elements(const lw_tensor *dense, const lw_tensor *spread, bool back) {
    const lw_strided_view *form = &spread->logical;
    const size_t width = lw_dtype_bytes(dense->dtype);
    for (size_t index = 0; index < dense->storage.nbytes / width; index++) {
        uint8_t *there = data_of(spread) + spread->storage.storage_offset_bytes,
                *here = data_of(dense) + index * width;
        for (size_t axis = form->rank, rest = index; axis-- > 0; rest /= (size_t)form->sizes[axis])
            there += (int64_t)rest % form->sizes[axis] * form->strides_bytes[axis];
        memcpy(back ? here : there, back ? there : here, width);
    }
}

static void stretch(lw_tensor *tensor, uint32_t axis, int64_t sign) {
    lw_strided_view *form = &tensor->logical;
    form->strides_bytes[axis] = sign * (((int64_t)1 << 32) / (form->sizes[axis] - 1) + 4099);
    tensor->storage = lw_strided(tensor->dtype, NULL, form->rank, form->sizes, form->strides_bytes).storage;
    cr_assert(tensor->storage.nbytes > UINT32_MAX && tensor->storage.nbytes <= MAPPED_BYTES);
    tensor->storage.addr = (uintptr_t)memory;
}

/* With packed weights, so that the drivers that need those are reached too. */
static bool runs(const lw_context *context, sample job, bool packs) {
    static uint8_t packed[1 << 17];
    if (packs && lw_pack_weights(context, &job.header, job.bytes, packed, sizeof packed, NULL) == LW_OK)
        lw_set_packed(&job.gemm.gemm.weights, packed, sizeof packed);
    return lw_execute(context, &job.header, job.bytes, NULL) == LW_OK;
}

static void try_axis(size_t which, uint32_t axis, int64_t sign, const uint8_t *wanted) {
    far = near;
    const lw_tensor *dense = tensor_of(&near, which), *output = tensor_of(&near, 0);
    lw_tensor *spread = tensor_of(&far, which);
    stretch(spread, axis, sign);
    FOR_EACH_TIER (context) {
        memset(data_of(output), 0x5a, output->storage.nbytes);
        copy_elements(dense, spread, false);
        const bool ran = runs(&context, far, sign > 0);
        if (which == 0)
            copy_elements(dense, spread, true);
        if (!ran || memcmp(data_of(output), wanted, output->storage.nbytes) != 0)
            cr_assert_fail("%s on %s: axis %u of tensor %zu", near.name, context.isa, axis, which);
    }
}

Test(far, every_axis_of_every_tensor) {
    memory =
        mmap(NULL, MAPPED_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    cr_assert(memory != MAP_FAILED);
    madvise(memory, MAPPED_BYTES, MADV_NOHUGEPAGE);
    for (size_t i = 0; make_sample(i, 2, &near); i++) {
        guard_pool pool = {0};
        fill_sample(&near, &pool, 0);
        cr_assert(runs(NULL, near, false), "%s", near.name);
        const lw_tensor *output = tensor_of(&near, 0);
        const uint8_t *wanted = guard_copy(&pool, data_of(output), output->storage.nbytes, GUARD_END);
        for (size_t which = 0; which < near.count; which++) {
            const lw_strided_view *form = &tensor_of(&near, which)->logical;
            /* The bytes of a row of blocks must lie side by side. */
            const bool has_blocks =
                strncmp(near.name, "block_", 6) == 0 && tensor_of(&near, which) == &near.block_gemm.weights;
            for (uint32_t axis = 0; axis < form->rank - has_blocks; axis++)
                if (form->sizes[axis] > 1)
                    try_axis(which, axis, (i + which + axis) % 3 ? 1 : -1, wanted);
        }
        guard_release(&pool);
    }
}
#else
/* Cut to 32 bits, each output's size is that of the memory that it really has. */
Test(far, is_refused_where_pointers_have_32_bits) {
    static sample near, far;
    for (size_t i = 0; make_sample(i, 2, &near); i++) {
        guard_pool pool = {0};
        fill_sample(&near, &pool, 0);
        const int64_t item_bytes = (int64_t)tensor_of(&near, 0)->storage.nbytes / 2;
        make_sample(i, ((int64_t)1 << 32) / (item_bytes & -item_bytes) + 2, &far);
        for (size_t which = 0; which < near.count; which++)
            tensor_of(&far, which)->storage.addr = tensor_of(&near, which)->storage.addr;
        lw_error error = {""};
        EXPECT_FAILURE(lw_query(NULL, &far.header, far.bytes, NULL, &error), error, LW_UNSUPPORTED,
                       "can address");
        cr_expect(lw_execute(NULL, &far.header, far.bytes, &error) != LW_OK &&
                      strstr(error.message, "address"),
                  "%s: %s", far.name, error.message);
        guard_release(&pool);
    }
}
#endif
