#include "tests/dispatch/convert/trial.h"
#include "tests/support/expect.h"
#include "tests/support/prepared.h"
#include "tests/support/tiers.h"

#include <string.h>

static lw_detessdequant_command list;

static void start_list(uint32_t count) {
    memset(&list, 0, sizeof list);
    list.header = (lw_header){LW_ABI_VERSION, LW_OP_DETESSDEQUANT, 0, count, count, {0, 0}};
    list.inputs.count = list.outputs.count = count;
}

/* Returns what the output should become. */
static uint8_t *add_random_pair(trial *run, uint32_t index, uint8_t **target) {
    rng *random = &run->random;
    const lw_tensor input =
        random_shape(random, (uint32_t)RNG_PICK(random, LW_INT8, LW_INT16, LW_INT32), 500);
    const lw_tensor output = lw_dense((uint32_t)RNG_PICK(random, LW_FP32, LW_FP16, LW_BF16), NULL,
                                      input.logical.rank, input.logical.sizes);
    lw_convert_command pair = lw_make_convert(&input, &output);
    pair.round_mode = random_round_mode(random, output.dtype);
    randomize_quantization(run, &pair.input, index % 2 ? LW_QUANT_PER_TENSOR : LW_QUANT_PER_ROW);
    randomize_layout(random, &pair.input, true);
    const uint8_t *source = give_storage(run, &pair.input);
    *target = give_storage(run, &pair.output);
    uint8_t *wanted = guard_alloc(&run->pool, pair.output.storage.nbytes, GUARD_END);
    reference_convert(&pair, source, wanted);
    list.inputs.tensors[index] = pair.input;
    list.outputs.tensors[index] = pair.output;
    list.params[index] = (lw_dequant_params){output.dtype == LW_FP16 && index % 3, pair.round_mode, {0, 0}};
    return wanted;
}

Test(detessdequant, converts_every_pair) {
    FOR_EACH_SEED (seed, 33) {
        FOR_EACH_TIER (context) {
            trial run = start_trial(seed);
            const uint32_t count = (uint32_t)(seed % 33);
            uint8_t *found[LW_MAX_LIST], *wanted[LW_MAX_LIST];
            start_list(count);
            for (uint32_t i = 0; i < count; i++)
                wanted[i] = add_random_pair(&run, i, &found[i]);
            ASSERT_RUNS(&context, list);
            for (uint32_t i = 0; i < count; i++)
                if (memcmp(found[i], wanted[i], list.outputs.tensors[i].storage.nbytes) != 0)
                    cr_assert_fail("seed %llu on %s: output %u", (unsigned long long)seed, context.isa, i);
            guard_release(&run.pool);
        }
    }
}

static float results[3][4];

static void make_three_pairs(void) {
    static const int8_t values[4] = {1, 2, 3, 4};
    start_list(3);
    for (size_t i = 0; i < 3; i++) {
        list.inputs.tensors[i] = lw_vector(LW_INT8, values, 4);
        lw_set_scale(&list.inputs.tensors[i], 2, 1);
        list.outputs.tensors[i] = lw_vector(LW_FP32, results[i], 4);
    }
}

#define REFUSED(change, text)                                                                                \
    do {                                                                                                     \
        make_three_pairs();                                                                                  \
        change;                                                                                              \
        EXPECT_REFUSED(NULL, list, results, sizeof results, LW_INVALID, text);                               \
    } while (0)

Test(detessdequant, a_fault_in_any_pair_stops_all) {
    REFUSED(list.outputs.count = 2, "outputs.count is 2, but header.num_outputs is 3");
    REFUSED(list.outputs.count = list.header.num_outputs = 2, "must equal num_inputs, 3");
    REFUSED(list.header.num_inputs = 33, "header.num_inputs is 33, but the most is 32");
    REFUSED(list.inputs.reserved[2] = 1, "inputs.reserved is not zero");
    REFUSED(list.params[2].reserved[0] = 1, "params[2].reserved is not zero");
    REFUSED(list.params[2].fp16_output = 1, "outputs[2].dtype is fp32, but params[2].fp16_output");
    REFUSED(list.params[2].round_mode = 4, "params[2].round_mode is 4");
    REFUSED(list.inputs.tensors[2].quant.scheme = 0, "inputs[2].quant.scheme is 0");
    REFUSED(list.outputs.tensors[2].storage.addr -= 4, "outputs[2].storage overlaps outputs[1]");
    REFUSED(list.inputs.tensors[2].storage.addr = (uintptr_t)results,
            "outputs[0].storage overlaps inputs[2]");
    REFUSED(list.inputs.tensors[0].storage.addr = (uintptr_t)results[2],
            "outputs[2].storage overlaps inputs[0]");
    if (!goes_through_prepared(NULL)) /* A prepared command has its own copy. */
        REFUSED(list.outputs.tensors[0].storage.addr = (uintptr_t)&list.inputs.tensors[1],
                "overlaps the command");
}

Test(detessdequant, a_block_may_end_with_its_outputs) {
    make_three_pairs();
    list.params[0].round_mode = 99;
    cr_assert_eq(lw_execute(NULL, &list, offsetof(lw_detessdequant_command, params), NULL), LW_OK);
    cr_assert_arr_eq(results[2], ((float[]){0, 2, 4, 6}), sizeof results[2]);
}
