/* What a pixel becomes in the output. A byte is looked up in a table, which the converter fills. */
#include "dispatch/preproc/plan.h"

/* For one channel, or with `channels` 3 for all in turn. */
static void repeat_params(const lw_preproc_params *params, unsigned first, unsigned channels,
                          lw_normalization *by) {
    for (unsigned i = 0; i < LW_NORMALIZE_PERIOD; i++) {
        by->scales[i] = params->scales[first + i % channels];
        by->biases[i] = params->biases[first + i % channels];
    }
}

/* Apart, so that its buffers are off the stack before the rows are made. */
static __attribute__((noinline)) void make_table(const lw_preproc_plan *plan, unsigned channel,
                                                 uint8_t *table) {
    enum { PART = 64 };
    const lw_preproc *preproc = plan->preproc;
    const lw_view *output = &preproc->output.view;
    lw_normalization by;
    repeat_params(&preproc->params, channel, 1, &by);
    for (unsigned i = 0; i < LW_TABLE_BYTES; i++)
        table[i] = (uint8_t)i;
    for (uint8_t *part = table; part < table + LW_TABLE_BYTES; part += PART) {
        uint8_t reals[PART * sizeof(float)];
        plan->kernels->normalize(part, &by, reals, PART);
        lw_convert_floats(&plan->writer, output->quant.scheme == LW_QUANT_PER_AXIS ? channel : 0, reals, part,
                          PART);
    }
}

static int16_t find_offset(const uint8_t *table) {
    uint8_t differences = 0;
    for (unsigned i = 0; i < LW_TABLE_BYTES; i++)
        differences |= (uint8_t)(table[i] - table[0] - i);
    return (int16_t)(differences ? -1 : table[0]);
}

void lw_prepare_values(lw_preproc_plan *plan) {
    const lw_preproc_params *params = &plan->preproc->params;
    void *shared = plan->scratch + plan->tasks * plan->layout.bytes;
    plan->tables = shared;
    plan->normalizations = shared;
    for (unsigned c = 0; c < plan->preproc->channels; c++) {
        if (plan->by_table) {
            uint8_t *table = (uint8_t *)shared + (size_t)c * LW_TABLE_BYTES;
            make_table(plan, c, table);
            plan->offsets[c] = find_offset(table);
            plan->fill[c] = table[params->fill[c]];
        } else {
            repeat_params(params, plan->interleaved ? 0 : c, plan->interleaved ? 3 : 1,
                          (lw_normalization *)shared + c);
            plan->fill[c] = params->fill[c];
        }
    }
}
