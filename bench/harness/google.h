/* The part of Google Benchmark that the harness uses, for C. */
#ifndef LANEWISE_BENCH_GOOGLE_H
#define LANEWISE_BENCH_GOOGLE_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct bench_sample {
    int64_t calls;
    double seconds, cpu_seconds; /* Per call. */
} bench_sample;

bench_sample bench_google_time(void (*run)(void *), void *state, int64_t calls);

typedef struct bench_counter {
    const char *name;
    double value;
} bench_counter;

/* These collect the JSON file's context and results; counters of value 0 are left out. */
void bench_google_context(const char *key, const char *value);
void bench_google_result(const char *name, const char *label, bench_sample best,
                         const bench_counter *counters, size_t counter_count);
void bench_google_write(const char *path);

#ifdef __cplusplus
}
#endif

#endif
