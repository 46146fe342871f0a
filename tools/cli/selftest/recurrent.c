/* The self-test's LSTM and SVDF, on both widths. The second run starts from the state of the first. */
#include "trial.h"

static lw_tensor scaled(trial *now, lw_tensor tensor, int exponent) {
    lw_set_scale(&tensor, draw_scale(now, exponent), 0);
    return tensor;
}

void test_recurrent(trial *now) {
    for (uint32_t dtype = LW_INT8; dtype <= LW_INT16; dtype++) {
        const int unit = dtype == LW_INT8 ? -7 : -15;
        const lw_tensor input = scaled(now, DRAW_TENSOR(now, dtype, 2, 13, 21), unit);
        const lw_tensor from_input = scaled(now, DRAW_TENSOR(now, LW_INT8, 76, 21), -8);
        const lw_tensor from_hidden = scaled(now, DRAW_TENSOR(now, LW_INT8, 76, 19), -8);
        const lw_tensor output = DRAW_TENSOR(now, dtype, 2, 13, 19);
        const lw_tensor hidden = scaled(now, DRAW_TENSOR(now, dtype, 2, 19), unit);
        const lw_tensor cell = scaled(now, DRAW_TENSOR(now, LW_INT16, 2, 19), -13);
        lw_lstm_command lstm = lw_make_lstm(&input, &from_input, &from_hidden, NULL, &output, &hidden, &cell);
        lstm.cell_clip = 2.5F;

        const lw_tensor features = DRAW_TENSOR(now, dtype, 2, 38);
        const lw_tensor weights = scaled(now, DRAW_TENSOR(now, dtype, 38, 11), unit);
        const lw_tensor units = scaled(now, DRAW_TENSOR(now, LW_INT8, 2, 19), -5);
        const lw_tensor state = scaled(now, DRAW_TENSOR(now, dtype, 2, 38, 11), unit);
        const lw_svdf_command svdf = lw_make_svdf(&features, &weights, NULL, &units, &state);
        for (int run = 0; run < 2; run++) {
            run_and_hash(now, &lstm, sizeof lstm, &output);
            run_and_hash(now, &svdf, sizeof svdf, &units);
        }
    }
}
