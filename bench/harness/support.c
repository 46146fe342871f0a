/* Memory, text, failure, and Lanewise commands as cases. */
#include "bench/harness/bench.h"
#include "tools/output/output.h"

#include <lanewise/pthreadpool.h>

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { CACHE_LINE = 64 };

void bench_fail(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    fputs("lanewise-bench: ", stderr);
    vfprintf(stderr, format, arguments);
    fputc('\n', stderr);
    va_end(arguments);
    fflush(NULL);
    _Exit(1); /* Exit handlers may not be safe in the middle of a peer's callback. */
}

/* The name by which the command's file readers call it. */
_Noreturn void fail(const char *format, ...) __attribute__((alias("bench_fail"), format(printf, 1, 2)));

void cannot_write(const char *path, const char *cause) {
    bench_fail("cannot write %s: %s", path, cause);
}

lw_error bench_error;

void bench_check(lw_status status) {
    if (status != LW_OK)
        bench_fail("%s", bench_error.message);
}

/* The first line of each block links it to the one before, so that leak checkers see them all held. */
void *bench_alloc(size_t bytes) {
    static void *volatile newest;
    const size_t total = (bytes / CACHE_LINE + 2) * CACHE_LINE;
    void **block = total > bytes ? (void **)aligned_alloc(CACHE_LINE, total) : NULL;
    if (!block)
        bench_fail("no memory for %zu bytes", bytes);
    memset((void *)block, 0, total);
    *block = newest;
    newest = (void *)block;
    return (char *)block + CACHE_LINE;
}

const char *bench_text(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    const size_t bytes = (size_t)vsnprintf(NULL, 0, format, arguments) + 1;
    va_end(arguments);
    char *text = bench_alloc(bytes);
    va_start(arguments, format);
    vsnprintf(text, bytes, format, arguments);
    va_end(arguments);
    return text;
}

/* SplitMix64 */
uint64_t bench_random(uint64_t *state) {
    uint64_t bits = *state += 0x9e3779b97f4a7c15U;
    bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9U;
    bits = (bits ^ bits >> 27) * 0x94d049bb133111ebU;
    return bits ^ bits >> 31;
}

static pthreadpool_t pool_of(uint32_t threads) {
    static pthreadpool_t pools[257];
    if (threads >= BENCH_COUNT(pools))
        bench_fail("%u threads are too many", threads);
    if (!pools[threads])
        pools[threads] = pthreadpool_create(threads);
    if (!pools[threads])
        bench_fail("cannot start %u threads", threads);
    return pools[threads];
}

lw_context bench_context(uint32_t threads) {
    lw_context context = LW_CONTEXT_INIT;
    context.isa = bench_options.isa;
    if (threads > 1)
        lw_use_pthreadpool(&context, pool_of(threads));
    return context;
}

typedef struct command_case {
    lw_context context;
    void *command, *prepared; /* Without the second, the first goes through lw_execute. */
    size_t command_bytes;
} command_case;

/* All commands share one scratch, as the layers of an engine do. */
static void *scratch;
static size_t scratch_bytes;

static void run_command(void *state) {
    command_case *call = state;
    call->context.scratch = scratch;
    bench_check(call->prepared
                    ? lw_run_prepared(&call->context, call->prepared, NULL, 0, &bench_error)
                    : lw_execute(&call->context, call->command, call->command_bytes, &bench_error));
}

void bench_leave_unprepared(const bench_case *test) {
    ((command_case *)test->state)->prepared = NULL;
}

size_t bench_scratch_of(const bench_case *test) {
    return test->run == run_command ? ((const command_case *)test->state)->context.scratch_bytes : 0;
}

lw_info bench_query(const void *command, size_t command_bytes, uint32_t threads) {
    const lw_context context = bench_context(threads);
    lw_info info;
    bench_check(lw_query(&context, command, command_bytes, &info, &bench_error));
    return info;
}

void bench_pack(const void *command, size_t command_bytes, lw_tensor *weights) {
    const lw_context context = bench_context(1);
    const size_t bytes = bench_query(command, command_bytes, 1).packed_bytes;
    void *packed = bench_alloc(bytes);
    bench_check(lw_pack_weights(&context, command, command_bytes, packed, bytes, &bench_error));
    lw_set_packed(weights, packed, bytes);
}

void bench_convert(const lw_tensor *from, const lw_tensor *to) {
    const lw_convert_command command = lw_make_convert(from, to);
    bench_check(lw_execute(NULL, &command, sizeof command, &bench_error));
}

bench_case bench_command(const void *command, size_t command_bytes, uint32_t threads) {
    command_case *call = bench_alloc(sizeof *call);
    call->context = bench_context(threads);
    call->command = memcpy(bench_alloc(command_bytes), command, command_bytes);
    call->command_bytes = command_bytes;
    const lw_info info = bench_query(command, command_bytes, threads);
    call->context.scratch_bytes = info.scratch_bytes;
    call->prepared = bench_alloc(info.prepared_bytes);
    bench_check(lw_prepare(&call->context, command, command_bytes, call->prepared, info.prepared_bytes,
                           &bench_error));
    if (!scratch || info.scratch_bytes > scratch_bytes) {
        scratch_bytes = 2 * info.scratch_bytes;
        scratch = bench_alloc(scratch_bytes);
    }
    return (bench_case){
        .run = run_command, .state = call, .label = bench_text("%s", info.kernel), .threads = threads};
}
