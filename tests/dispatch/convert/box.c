/* The converter's services to the other operations. */
#include "dispatch/convert/box.h"
#include "dispatch/cpu/cpu.h"
#include "tests/dispatch/convert/trial.h"
#include "tests/support/expect.h"
#include "tests/support/tiers.h"

#include <stdlib.h>

typedef struct fixture {
    trial run;
    lw_tensor tensor, block; /* The block has the box's extents. */
    uint8_t *storage, *block_storage;
    lw_view view;
    lw_box box;
} fixture;

static void set_up(fixture *f, uint64_t seed) {
    f->run = start_trial(seed);
    rng *random = &f->run.random;
    const uint32_t dtype = rng_chance(random, 50) ? LW_UINT8 : random_dtype(random);
    do
        f->tensor = random_shape(random, dtype, 6000);
    while (element_count(&f->tensor) == 0);
    randomize_layout(random, &f->tensor, false);
    f->storage = give_storage(&f->run, &f->tensor);
    const lw_report report = {NULL, ""};
    if (lw_view_open(&f->view, &f->tensor, "tensor", LW_VIEW_OUTPUT, &report) != LW_OK ||
        lw_view_bind_data(&f->view, &(lw_bus){0}, &report) != LW_OK)
        cr_assert_fail("seed %llu makes no valid tensor", (unsigned long long)seed);

    lw_box_init(&f->box);
    for (uint32_t axis = 0; axis < f->view.rank; axis++) {
        const int64_t size = f->view.sizes[axis], step = RNG_PICK(random, 1, 1, 1, 1, 2, 3, 4);
        const int64_t origin = rng_chance(random, 50) ? 0 : rng_between(random, 0, size - 1);
        const int64_t most = (size - 1 - origin) / step + 1;
        f->box.origin[axis] = origin;
        f->box.step[axis] = step;
        f->box.extent[axis] = rng_chance(random, 60) ? most : rng_between(random, 1, most);
    }
    size_t order[LW_MAX_RANK];
    rng_permutation(random, order, f->view.rank);
    f->block = lw_dense(dtype, NULL, f->view.rank, f->box.extent);
    set_axis_order(&f->block, order);
    memcpy(f->box.strides, f->block.logical.strides_bytes, sizeof f->box.strides);
    f->block_storage = give_storage(&f->run, &f->block);
}

/* Does to `origin` or `block` what the library should. */
static void copy_by_formula(const fixture *f, uint8_t *origin, uint8_t *block, bool reading) {
    const element_map in_tensor = map_elements(&f->tensor), in_block = map_elements(&f->block);
    const size_t bytes = f->view.type->bytes;
    int64_t index[LW_MAX_RANK] = {0};
    const struct place *there = in_block.places;
    do {
        int64_t at = 0;
        for (uint32_t axis = 0; axis < f->view.rank; axis++)
            at = at * f->view.sizes[axis] + f->box.origin[axis] + index[axis] * f->box.step[axis];
        if (reading)
            write_element(block, *there, bytes, read_element(origin, in_tensor.places[at], bytes));
        else
            write_element(origin, in_tensor.places[at], bytes, read_element(block, *there, bytes));
        there++;
    } while (next_index(index, f->box.extent, f->view.rank));
    free(in_tensor.places);
    free(in_block.places);
}

static void finish(fixture *f, const uint8_t *found, const uint8_t *wanted, size_t bytes, const char *tier) {
    if (memcmp(found, wanted, bytes) != 0 || !guard_intact(&f->run.pool))
        cr_assert_fail("seed %llu is wrong on %s", (unsigned long long)f->run.seed, tier);
    guard_release(&f->run.pool);
}

Test(box, reads_and_writes_only_its_elements) {
    FOR_EACH_SEED (seed, 1500)
        FOR_EACH_TIER (context) {
            fixture f;
            set_up(&f, seed);
            lw_tiers tiers = 0;
            lw_allowed_tiers(context.isa, &tiers, &(lw_report){NULL, ""});
            const bool reading = seed % 2;
            const uint8_t *found = reading ? f.block_storage : f.storage;
            const size_t bytes = (reading ? f.block : f.tensor).storage.nbytes;
            uint8_t *wanted = guard_copy(&f.run.pool, found, bytes, GUARD_END);
            if (reading) {
                copy_by_formula(&f, f.view.data, wanted, true);
                lw_read_box(tiers, &f.view, &f.box, f.block_storage);
            } else {
                copy_by_formula(&f, wanted + (f.view.data - f.storage), f.block_storage, false);
                lw_write_box(tiers, &f.view, &f.box, f.block_storage);
            }
            finish(&f, found, wanted, bytes, context.isa);
        }
}

Test(box, zeroes_only_padding) {
    FOR_EACH_SEED (seed, 1000) {
        fixture f;
        set_up(&f, seed);
        const size_t bytes = f.tensor.storage.nbytes;
        uint8_t *wanted = guard_copy(&f.run.pool, f.storage, bytes, GUARD_END);
        const lw_convert_command copy = lw_make_convert(&f.tensor, &f.tensor);
        reference_convert(&copy, f.storage, wanted);
        lw_zero_padding(&f.view);
        finish(&f, f.storage, wanted, bytes, "any tier");
    }
}
