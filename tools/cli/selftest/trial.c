#include "trial.h"

#include <stdlib.h>
#include <string.h>

static void *resize(void *memory, size_t bytes) {
    void *resized = realloc(memory, bytes);
    if (!resized)
        fail("there is no memory for %zu bytes", bytes);
    return resized;
}

trial start_trial(const char *tier, weights_store *weights) {
    trial started = {.context = LW_CONTEXT_INIT, .weights = weights, .hash = 1, .random = 1};
    started.context.isa = tier;
    return started;
}

void end_trial(const trial *done) {
    for (size_t i = 0; i < done->block_count; i++)
        free(done->blocks[i]);
    free((void *)done->blocks);
}

uint32_t draw_below(trial *now, uint32_t limit) {
    now->random = now->random * 6364136223846793005U + 1442695040888963407U;
    return (uint32_t)((now->random >> 32) * limit >> 32);
}

float draw_scale(trial *now, int exponent) {
    const uint32_t bits = (uint32_t)(127 + exponent) << 23 | draw_below(now, 1U << 23);
    float scale;
    memcpy(&scale, &bits, sizeof scale);
    return scale;
}

void *take_memory(trial *now, uint64_t bytes) {
    now->blocks = (void **)resize((void *)now->blocks, (now->block_count + 1) * sizeof *now->blocks);
    return now->blocks[now->block_count++] = allocate(bytes);
}

lw_tensor draw_tensor(trial *now, uint32_t dtype, uint32_t rank, const int64_t *sizes) {
    const uint64_t bytes = lw_dense(dtype, NULL, rank, sizes).storage.nbytes;
    uint8_t *data = take_memory(now, bytes);
    for (uint64_t i = 0; i < bytes; i++)
        data[i] = (uint8_t)draw_below(now, 256);
    return lw_dense(dtype, data, rank, sizes);
}

lw_tensor draw_eighths(trial *now, lw_tensor tensor) {
    float *values = data_of(&tensor);
    for (uint64_t i = 0; i < tensor.storage.nbytes / sizeof *values; i++)
        values[i] = (float)draw_below(now, 4096) / 8 - 256;
    return tensor;
}

void draw_quantization(trial *now, lw_tensor *tensor, int exponent) {
    const float scale = draw_scale(now, exponent);
    lw_set_scale(tensor, scale, (int32_t)draw_below(now, 256) - (tensor->dtype == LW_INT8 ? 128 : 0));
}

/* Each step is one to one, so a single wrong byte always shows. The shift carries high bits down again. */
void hash_bytes(uint64_t *hash, const void *data, size_t bytes) {
    for (size_t i = 0; i < bytes; i++) {
        *hash = (*hash ^ ((const uint8_t *)data)[i]) * 0x9e3779b97f4a7c15U;
        *hash ^= *hash >> 32;
    }
}

void run_and_hash(trial *now, const void *command, size_t bytes, const lw_tensor *output) {
    check(lw_execute(&now->context, command, bytes, &last_error), now->weights->path);
    hash_bytes(&now->hash, data_of(output), (size_t)output->storage.nbytes);
    now->commands++;
}

/* Takes the store's next weights. */
static void use_stored(weights_store *store, lw_tensor *weights) {
    if (store->used == store->bytes)
        fail("%s ends before all the weights of this self-test", store->path);
    lw_packed_info info;
    check(lw_query_packed(store->data + store->used, store->bytes - store->used, &info, &last_error),
          store->path);
    lw_set_packed(weights, store->data + store->used, (size_t)info.bytes);
    store->used += (size_t)info.bytes;
    store->appendix_bytes += (size_t)info.appendix_bytes;
}

void pack_weights(trial *now, const void *command, size_t bytes, lw_tensor *weights) {
    weights_store *store = now->weights;
    if (store->path) {
        use_stored(store, weights);
        return;
    }
    lw_info info;
    check(lw_query(&now->context, command, bytes, &info, &last_error), NULL);
    const size_t size = (size_t)info.packed_bytes;
    void *packed = take_memory(now, size);
    check(lw_pack_weights(&now->context, command, bytes, packed, size, &last_error), NULL);
    lw_set_packed(weights, packed, size);
    if (store->keeps) {
        store->data = resize(store->data, store->bytes + size);
        memcpy(store->data + store->bytes, packed, size);
        store->bytes += size;
    }
}
