#include "dispatch/rows/folding.h"

lw_folding lw_folding_for(lw_tiers tiers, const lw_view *output) {
    static const lw_fold_kernel *const kernels[] = {LW_FOLD_KERNELS(LW_ROW)};
    lw_folding made = {.finisher = lw_find_integer_kernel(tiers),
                       .finish = lw_stage_for(LW_INTEGER_COPY, output)};
    LW_PICK(made.kernel, kernels, tiers);
    made.finish.in[0].dtype = LW_INT32;
    made.finish.out.zero_point = 0;
    if (output->dtype == LW_FP32) {
        made.finish.out.dtype = LW_INT32;
        made.finish.bounds = (lw_bounds){INT32_MIN, INT32_MAX};
    }
    return made;
}

enum { TOTALS = LW_FIRMWARE ? 64 : 1024 };

/* How many taps to take as the channels of one, so that those fill whole vectors. That needs
 * integers whose taps follow each other without gaps, and enough of them to pay for the last step. */
static size_t taps_to_join(const lw_fold *fold) {
    enum { WIDEST_PASS = 64, FEWEST_JOINED_TAPS = 8 };
    const size_t width = lw_integer_bytes(fold->dtype);
    const size_t count = WIDEST_PASS >> __builtin_ctz((unsigned)fold->channels | WIDEST_PASS);
    const bool dense = fold->lines == 1 && fold->strides[0] == (ptrdiff_t)(fold->channels * width);
    return dense && width <= 2 && fold->kind != LW_FOLD_INDEX && fold->channels > 1 &&
                   (count + 1) * fold->channels <= TOTALS && fold->taps[0] >= FEWEST_JOINED_TAPS * count
               ? count
               : 1;
}

/* For one pixel. The taps that are left over have the first totals, and the joined ones the rest. */
static void fold_joined(const lw_fold_kernel *kernel, const lw_fold *fold, size_t count, int32_t *totals) {
    lw_fold joined = *fold, rest = *fold;
    joined.channels *= count;
    joined.strides[0] *= (ptrdiff_t)count;
    joined.taps[0] /= count;
    rest.taps[0] %= count;
    joined.in += (ptrdiff_t)rest.taps[0] * fold->strides[0];
    kernel->run(&rest, totals);
    kernel->run(&joined, totals + fold->channels);
    for (size_t i = 1; i <= count; i++) {
        for (size_t c = 0; c < fold->channels; c++) {
            const int32_t part = totals[i * fold->channels + c];
            if (fold->kind == LW_FOLD_SUM)
                totals[c] += part;
            else if ((part < totals[c]) == fold->least)
                totals[c] = part;
        }
    }
}

void lw_run_folding(const lw_folding *folding, const lw_fold *fold, uint8_t *out, ptrdiff_t out_step) {
    _Alignas(LW_FIRMWARE ? 4 : 64) int32_t totals[TOTALS];
    const size_t in_bytes = lw_integer_bytes(fold->dtype),
                 out_bytes = lw_integer_bytes(folding->finish.out.dtype);
    const size_t joined = LW_FIRMWARE ? 1 : taps_to_join(fold);
    const size_t most_pixels = joined == 1 && fold->channels < TOTALS ? TOTALS / fold->channels : 1;
    lw_fold some = *fold;
    for (size_t pixel = 0; pixel < fold->pixels; pixel += some.pixels) {
        some.pixels = lw_min_size(most_pixels, fold->pixels - pixel);
        for (size_t channel = 0; channel < fold->channels; channel += some.channels) {
            some.channels = lw_min_size(TOTALS, fold->channels - channel);
            some.in = fold->in + (ptrdiff_t)pixel * fold->pixel_step + channel * in_bytes;
            if (joined > 1)
                fold_joined(folding->kernel, &some, joined, totals);
            else
                folding->kernel->run(&some, totals);
            for (size_t i = 0; folding->divisor != 0 && i < some.pixels * some.channels; i++)
                memcpy(&totals[i], &(float){lw_load_f32(&totals[i]) / folding->divisor}, 4);
            const bool dense = out_step == (ptrdiff_t)(some.channels * out_bytes);
            folding->finisher->run(
                &(lw_block){{{(const uint8_t *)totals, 4 * (ptrdiff_t)some.channels, false}},
                            out + (ptrdiff_t)pixel * out_step + channel * out_bytes,
                            out_step,
                            dense ? 1 : some.pixels,
                            dense ? some.pixels * some.channels : some.channels},
                &folding->finish);
        }
    }
}
