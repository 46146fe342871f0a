/* Results that wait in scratch are finished a block of channels at a time, each with its own scales. */
#include "tests/support/expect.h"
#include "tests/support/tiers.h"

#include <string.h>

Test(waiting, later_blocks_of_narrow_groups_take_their_own_scales) {
    enum { PIXELS = 9, CHANNELS = 48, GROUP = 8 };
    static uint8_t input[PIXELS][CHANNELS], output[CHANNELS][PIXELS], expected[CHANNELS][PIXELS];
    static int8_t weights[CHANNELS][3][GROUP];
    float scales[CHANNELS];
    memset(input, 1, sizeof input);
    memset(weights, 1, sizeof weights);
    for (int channel = 0; channel < CHANNELS; channel++) {
        scales[channel] = (float)(channel + 1) / GROUP;
        memset(expected[channel], 3 * (channel + 1), PIXELS);
        expected[channel][0] = expected[channel][PIXELS - 1] = (uint8_t)(2 * (channel + 1));
    }
    const int64_t sizes[] = {1, PIXELS, CHANNELS};
    const lw_tensor x = lw_dense(LW_UINT8, input, 3, sizes);
    lw_tensor w = lw_dense(LW_INT8, weights, 3, (int64_t[]){CHANNELS, 3, GROUP});
    lw_tensor y = lw_strided(LW_UINT8, output, 3, sizes, (int64_t[]){sizeof output, 1, PIXELS});
    lw_set_axis_scales(&w, 0, scales, NULL);
    lw_set_scale(&y, 1, 0);
    lw_conv_command command = lw_make_conv(&x, &w, NULL, &y);
    command.groups = CHANNELS / GROUP;
    command.pad_before[0] = command.pad_after[0] = 1;
    FOR_EACH_TIER (context) {
        memset(output, 0, sizeof output);
        ASSERT_RUNS(&context, command);
        cr_expect(memcmp(output, expected, sizeof output) == 0, "%s", context.isa);
    }
}
