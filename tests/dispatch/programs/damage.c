/* Damaged files are refused. Forged ones, with a right checksum, stay within their memories. */
#include "common.h"

#include <stdlib.h>

enum { CHECKSUM_AT = 8, SUMMED_FROM = 12, MOST_MEMORY = 1 << 20 };

static void forge_checksum(uint8_t *file, size_t bytes) {
    uint32_t sum = UINT32_MAX;
    for (size_t i = SUMMED_FROM; i < bytes; i++) {
        sum ^= file[i];
        for (int bit = 0; bit < 8; bit++)
            sum = sum >> 1 ^ (sum & 1 ? 0xedb88320U : 0);
    }
    sum = ~sum;
    memcpy(file + CHECKSUM_AT, &sum, sizeof sum);
}

Test(damage, changed_bytes_and_short_files_are_refused) {
    loaded made = finish(declare_sample((sample_options){.batch = 1}));
    uint8_t *copy = guard_copy(&made.pool, made.file, made.bytes, GUARD_END);
    lw_program program = {0};
    for (size_t i = 0; i < made.bytes; i += i < 128 ? 1 : 13) {
        copy[i] ^= (uint8_t)(1 << i % 8);
        if (lw_open_program(&program, copy, made.bytes, NULL) == LW_OK)
            cr_assert_fail("byte %zu", i);
        copy[i] = made.file[i];
    }
    copy[200] ^= 1;
    EXPECT_FAILURE(lw_open_program(&program, copy, made.bytes, &said), said, LW_INVALID, "checksum");
    copy[4] = 2;
    EXPECT_FAILURE(lw_open_program(&program, copy, made.bytes, &said), said, LW_UNSUPPORTED, "format 2");
    for (size_t bytes = 0; bytes < made.bytes; bytes += bytes < 128 ? 1 : 101) {
        const uint8_t *start = memcpy(copy + made.bytes - bytes, made.file, bytes);
        EXPECT_FAILURE(lw_open_program(&program, start, bytes, &said), said, LW_INVALID,
                       bytes < 4 ? "no program" : "cut short");
    }
    cr_expect_eq(program.version, 0);
    uint8_t *partition = memcpy(guard_alloc(&made.pool, made.bytes + 99, GUARD_END), made.file, made.bytes);
    must(lw_open_program(&program, partition, made.bytes + 99, &said));
    unload(&made);
}

Test(damage, an_input_cannot_lie_in_the_file) {
    enum { HEADER = 64, MEMORY = 16, SYMBOL = 16, TENSOR = 72, KIND_AT = 12 };
    loaded made = finish(declare_sample((sample_options){.batch = 1}));
    uint8_t *copy = guard_copy(&made.pool, made.file, made.bytes, GUARD_END);
    cr_assert_eq(lw_find_tensor(&made.program, "matrix"), 5);
    copy[HEADER + 3 * MEMORY + SYMBOL + 5 * TENSOR + KIND_AT] = LW_TENSOR_INPUT;
    forge_checksum(copy, made.bytes);
    lw_program program;
    EXPECT_FAILURE(lw_open_program(&program, copy, made.bytes, &said), said, LW_INVALID,
                   "tensor 5 is invalid");
    unload(&made);
}

/* Each tensor's values would be copied, so a small file with many such tensors could take any time. */
Test(damage, tensors_that_share_their_values_are_refused) {
    enum { RECORDS_AT = 80, RECORD_BYTES = 72 };
    static const int8_t values[4000];
    lw_builder *builder = lw_new_builder();
    ADD(builder, DENSE(LW_INT8, values, 4000), "large", .kind = LW_TENSOR_CONSTANT);
    ADD(builder, DENSE(LW_INT8, values, 1), "small", .kind = LW_TENSOR_CONSTANT);
    loaded made = finish(builder);
    uint8_t *copy = guard_copy(&made.pool, made.file, made.bytes, GUARD_END);
    memcpy(copy + RECORDS_AT + RECORD_BYTES, copy + RECORDS_AT, RECORD_BYTES);
    forge_checksum(copy, made.bytes);
    lw_program program;
    EXPECT_FAILURE(lw_open_program(&program, copy, made.bytes, &said), said, LW_INVALID,
                   "tensor 1 is invalid");
    unload(&made);
}

/* Most of a file is zeros and weights, so the tables and the fields in use get more than their share. */
static void forge(rng *random, uint8_t *file, size_t bytes) {
    for (int64_t changes = rng_between(random, 1, 3); changes; changes--) {
        const int64_t end = rng_chance(random, 50) ? 1000 : (int64_t)bytes - 4;
        size_t at = (size_t)rng_between(random, SUMMED_FROM + 4, end);
        for (int tries = 0; tries < 8 && !file[at]; tries++)
            at = (size_t)rng_between(random, SUMMED_FROM + 4, end);
        const uint32_t word =
            (uint32_t)RNG_PICK(random, 0, 1, 2, 9, 255, 4096, INT32_MAX, UINT32_MAX, (int64_t)bytes);
        if (rng_chance(random, 50))
            memcpy(file + at / 4 * 4, &word, sizeof word);
        else
            file[at] = (uint8_t)(file[at] + RNG_PICK(random, -1, 1, 8, 128));
    }
    forge_checksum(file, bytes);
}

static bool attach_all(lw_program *program, guard_pool *pool) {
    for (uint32_t i = 0; i < program->memory_count; i++) {
        lw_memory_info wanted;
        must(lw_program_memory(program, i, &wanted, &said));
        if (wanted.bytes > MOST_MEMORY)
            return false;
        const size_t bytes = (size_t)wanted.bytes;
        if (lw_attach_memory(program, i, guard_alloc(pool, bytes, GUARD_START), bytes, NULL) != LW_OK)
            return false;
    }
    return true;
}

/* Does what a caller would: reads every name and tensor, and writes the inputs. */
static void touch_tensors(const lw_program *program) {
    for (uint32_t i = 0; i < program->tensor_count; i++) {
        lw_tensor_info info;
        must(lw_program_tensor(program, i, &info, &said));
        volatile size_t sum = strlen(info.name) + strlen(info.label);
        uint8_t *data = (uint8_t *)(uintptr_t)info.tensor.storage.addr;
        for (size_t byte = 0; data && byte < info.tensor.storage.nbytes; byte++)
            sum += data[byte];
        if (info.kind == LW_TENSOR_INPUT && data)
            memset(data, (int)sum, (size_t)info.tensor.storage.nbytes);
    }
}

static bool try_forgery(const uint8_t *file, size_t bytes, guard_pool *pool) {
    lw_program program, again;
    if (lw_open_program(&program, file, bytes, NULL) != LW_OK)
        return false;
    uint64_t hash;
    if (lw_hash_program(&program, &hash, &said) != LW_OK)
        cr_assert(strstr(said.message, "its formulas are invalid"), "%s", said.message);
    void *bound;
    size_t bound_bytes;
    if (lw_bind_program(NULL, &program, &(lw_symbol){"batch", 2}, 1, &bound, &bound_bytes, NULL) == LW_OK) {
        must(lw_open_program(&again, bound, bound_bytes, &said));
        lw_free_program(bound);
    }
    if (!attach_all(&program, pool))
        return false;
    touch_tensors(&program);
    lw_schedule *schedule;
    if (lw_schedule_program(NULL, &program, &schedule, NULL) == LW_OK) {
        run_scheduled(NULL, &program, schedule);
        lw_free_schedule(schedule);
    }
    return lw_run_program(NULL, &program, NULL) == LW_OK;
}

Test(damage, forged_files_reach_only_their_own_memories) {
    loaded made[] = {finish(declare_sample((sample_options){.batch = 1})),
                     finish(declare_sample((sample_options){.batch = 1, .packed = true}))};
    uint64_t cases = 0, ran = 0;
    FOR_EACH_SEED (seed, 5000) {
        rng random = {seed};
        guard_pool pool = {0};
        const loaded *source = &made[seed % 2];
        uint8_t *file = guard_copy(&pool, source->file, source->bytes, GUARD_END);
        forge(&random, file, source->bytes);
        guard_freeze(&pool, file);
        ran += try_forgery(file, source->bytes, &pool);
        cases++;
        if (!guard_intact(&pool))
            cr_assert_fail("seed %llu", (unsigned long long)seed);
        guard_release(&pool);
    }
    cr_expect(cases < 100 || (ran > 0 && ran < cases), "the forgeries must get past the checksum");
    unload(&made[0]);
    unload(&made[1]);
}
