/* Makes tensors, and holds the library's result against the reference. */
#ifndef LW_TESTS_CONVERT_TRIAL_H
#define LW_TESTS_CONVERT_TRIAL_H

#include "tests/dispatch/convert/reference.h"
#include "tests/support/guard.h"
#include "tests/support/random.h"

typedef struct trial {
    uint64_t seed;
    rng random;
    guard_pool pool;
} trial;

static inline trial start_trial(uint64_t seed) {
    return (trial){seed, {seed}, {0}};
}

uint32_t random_dtype(rng *random);
uint32_t random_round_mode(rng *random, uint32_t dtype);

/* A dense tensor without storage, of about `elements` elements at most. */
lw_tensor random_shape(rng *random, uint32_t dtype, int64_t elements);

/* These change a dense tensor's layout. Only an input may have strides of 0. */
void set_axis_order(lw_tensor *tensor, const size_t *slowest_first);
lw_tiled_view *set_tiled(lw_tensor *tensor);
void randomize_layout(rng *random, lw_tensor *tensor, bool is_input);

/* Leaves floats alone. */
void randomize_quantization(trial *run, lw_tensor *tensor, uint32_t scheme);

/* Exactly the bytes that the layout needs, filled at random, against a guard page. */
uint8_t *give_storage(trial *run, lw_tensor *tensor);

/* Gives both tensors storage, fills the input with awkward values, and checks every tier. */
void check_command(trial *run, lw_convert_command *command, bool in_place);

#endif
