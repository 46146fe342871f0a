/* Brings an operator's masks into the one that a command takes. Most masks only hide padding or later keys,
 * which a command skips if its lengths and `causal` say so. */
#include "heads.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>

typedef struct masking {
    const ep_masks *masks;
    int64_t sizes[EP_HEAD_AXES]; /* Of the scores. */
    int64_t past;                /* The first query's position. */
    ep_heads mask;               /* Dense along the keys. */
    float *memory;
} masking;

static void add_row(float *restrict row, int64_t count, const ep_heads *floats, const int64_t *index) {
    if (!floats->dtype)
        return;
    const float *given = (const float *)ep_heads_row(floats, index);
    const int64_t step =
        floats->sizes[EP_ELEMENT] == 1 ? 0 : floats->strides[EP_ELEMENT] / (int64_t)sizeof(float);
    for (int64_t i = 0; i < count; i++)
        row[i] += given[i * step];
}

static void fill_row(float *restrict row, int64_t count, const ep_masks *masks, const int64_t *index) {
    const ep_heads *condition = &masks->condition;
    if (!condition->dtype)
        return;
    const uint8_t *given = ep_heads_row(condition, index);
    const int64_t step = condition->sizes[EP_ELEMENT] == 1 ? 0 : condition->strides[EP_ELEMENT];
    const bool is_wide = condition->dtype == LW_INT32, hides_if = masks->hides_if;
    const float fill = masks->fill;
    for (int64_t i = 0; i < count; i++) {
        const bool holds = is_wide ? *(const int32_t *)(given + i * step) > 0 : given[i * step] != 0;
        row[i] = holds == hides_if ? fill : row[i];
    }
}

/* The mask gets only the axes along which one of its parts varies. With `causal`, it hides later keys too. */
static OrtStatus *compose(masking *self, bool causal) {
    const ep_masks *masks = self->masks;
    const int64_t keys = self->sizes[EP_ELEMENT];
    ep_shape shape = {EP_HEAD_AXES, {1, 1, 1, keys}};
    for (int i = 0; i < EP_ELEMENT; i++)
        if (masks->before.sizes[i] > 1 || masks->condition.sizes[i] > 1 || masks->after.sizes[i] > 1 ||
            (causal && i == EP_TOKEN))
            shape.sizes[i] = self->sizes[i];
    const int64_t count = ep_element_count(&shape);
    free(self->memory);
    self->memory = count > 0 && (uint64_t)count < SIZE_MAX ? calloc((size_t)count, sizeof(float)) : NULL;
    if (!self->memory)
        return ep_no_memory();
    self->mask = ep_dense_heads(LW_FP32, self->memory, shape.sizes);
    int64_t index[EP_ELEMENT] = {0};
    do {
        float *row = (float *)ep_heads_row(&self->mask, index);
        add_row(row, keys, &masks->before, index);
        fill_row(row, keys, masks, index);
        if (causal && !(masks->last_sees_all && index[EP_TOKEN] + 1 == self->sizes[EP_TOKEN]))
            for (int64_t i = self->past + index[EP_TOKEN] + 1; i < keys; i++)
                row[i] = -FLT_MAX;
        add_row(row, keys, &masks->after, index);
    } while (ep_next_index(index, shape.sizes, EP_ELEMENT));
    return NULL;
}

static OrtStatus *find_mask(masking *self, bool causal) {
    const ep_masks *masks = self->masks;
    const ep_heads *only = masks->before.dtype ? &masks->before : &masks->after;
    if (causal || masks->condition.dtype || (masks->before.dtype && masks->after.dtype) ||
        only->sizes[EP_ELEMENT] != self->sizes[EP_ELEMENT] || only->strides[EP_ELEMENT] != sizeof(float))
        return compose(self, causal);
    self->mask = *only;
    for (int i = 0; i < EP_ELEMENT; i++)
        if (!only->strides[i])
            self->mask.sizes[i] = 1;
    return NULL;
}

/* What holds of all rows of a mask. */
typedef struct survey {
    bool is_blind;   /* In some row, it hides every key that the query would see. Then the rest is open. */
    bool is_causal;  /* It hides the keys after each query, if the last query stands at the last key. */
    bool only_hides; /* It is 0 up to each row's last visible key. */
} survey;

static bool is_zero(const float *row, int64_t count) {
    int any = 0;
    for (int64_t i = 0; i < count; i++)
        any |= row[i] != 0;
    return !any;
}

static int64_t visible_end(const float *row, int64_t count) {
    while (count && row[count - 1] <= EP_HIDING_MASK)
        count--;
    return count;
}

static int64_t least(int64_t a, int64_t b) {
    return a < b ? a : b;
}

/* A batch entry's length is where the last row of its first head ends. */
static survey survey_mask(const masking *self, bool causal, int64_t *lengths) {
    const ep_heads *mask = &self->mask;
    const int64_t keys = self->sizes[EP_ELEMENT], rows = mask->sizes[EP_TOKEN], shift = keys - rows;
    survey found = {.is_causal = rows > 1 && shift >= 0 && shift <= UINT32_MAX, .only_hides = true};
    bool as_padding = true, as_both = true; /* Whether the rows end where those would end them. */
    int64_t index[EP_ELEMENT] = {0}, length = 0;
    do {
        const int64_t query = index[EP_TOKEN], last[] = {index[EP_BATCH], 0, rows - 1};
        const float *row = (const float *)ep_heads_row(mask, index);
        const int64_t end = visible_end(row, keys);
        if (!query && !index[EP_HEAD])
            lengths[index[EP_BATCH]] = length = visible_end((const float *)ep_heads_row(mask, last), keys);
        if (end > length)
            lengths[index[EP_BATCH]] = keys;
        found.is_blind |= !end || (causal && !visible_end(row, least(end, self->past + query + 1)));
        found.is_causal &= end <= shift + query + 1;
        found.only_hides = found.only_hides && is_zero(row, end);
        as_padding &= end == length;
        as_both &= end == least(length, shift + query + 1);
    } while (!found.is_blind && ep_next_index(index, mask->sizes, EP_ELEMENT));
    found.is_causal &= !causal && !as_padding;
    found.only_hides &= as_padding || (found.is_causal && as_both);
    return found;
}

/* A command gives zeros for a row of -infinity, where a softmax as it is written divides 0 by 0. */
static void spoil_empty_rows(const masking *self, const ep_heads *output) {
    int64_t index[EP_ELEMENT] = {0};
    do {
        const float *row = (const float *)ep_heads_row(&self->mask, index);
        int64_t hidden = 0;
        while (hidden < self->sizes[EP_ELEMENT] && row[hidden] == -INFINITY)
            hidden++;
        for (int64_t i = 0; hidden == self->sizes[EP_ELEMENT] && i < output->sizes[EP_ELEMENT]; i++)
            *(float *)(ep_heads_row(output, index) + i * output->strides[EP_ELEMENT]) = NAN;
    } while (ep_next_index(index, self->sizes, EP_ELEMENT));
}

static OrtStatus *run_masked(const ep_step *step, const lw_instruction_call *call,
                             lw_attention_command *command, masking *self, const ep_heads *output,
                             int64_t *lengths) {
    const ep_masks *masks = self->masks;
    EP_TRY(find_mask(self, masks->causal && !command->causal));
    const survey found = survey_mask(self, command->causal, lengths);
    if (found.is_blind && command->causal) {
        /* The keys after such a query have as much weight as those before it. */
        EP_TRY(compose(self, true));
        command->causal = 0;
    }
    if (!found.is_blind)
        command->key_lengths = lw_vector(LW_INT64, lengths, self->mask.sizes[EP_BATCH]);
    /* With caches, the past is not free to choose. */
    const bool turns_causal = !found.is_blind && found.is_causal && !command->key_cache.dtype;
    if (turns_causal) {
        command->causal = 1;
        command->past_length = (uint32_t)(self->sizes[EP_ELEMENT] - self->sizes[EP_TOKEN]);
    }
    if (found.is_blind || !found.only_hides || found.is_causal != turns_causal)
        command->mask = ep_heads_tensor(&self->mask);
    EP_TRY(ep_execute(step, call, command, sizeof *command));
    if (found.is_blind && !masks->guarded)
        spoil_empty_rows(self, output);
    return NULL;
}

OrtStatus *ep_attend(const ep_step *step, const lw_instruction_call *call, lw_attention_command *command,
                     const ep_masks *masks, const ep_heads *output, int64_t keys) {
    const int64_t *sizes = output->sizes;
    masking self = {
        masks, {sizes[EP_BATCH], sizes[EP_HEAD], sizes[EP_TOKEN], keys}, .past = command->past_length};
    const bool differs = masks->last_sees_all && self.past + sizes[EP_TOKEN] < keys;
    command->causal = masks->causal && !differs;
    const bool has_mask = masks->before.dtype || masks->condition.dtype || masks->after.dtype ||
                          masks->causal != command->causal;
    if (!has_mask || !keys || !sizes[EP_BATCH] || !sizes[EP_HEAD] || !sizes[EP_TOKEN])
        return ep_execute(step, call, command, sizeof *command);
    int64_t *lengths = calloc((size_t)sizes[EP_BATCH], sizeof *lengths);
    OrtStatus *status = lengths ? run_masked(step, call, command, &self, output, lengths) : ep_no_memory();
    free(lengths);
    free(self.memory);
    return status;
}
