/* What the command line does with the cases that the suites added. */
#ifndef LANEWISE_BENCH_MEASURE_H
#define LANEWISE_BENCH_MEASURE_H

#include <stddef.h>

enum { BENCH_MAX_ROUNDS = 100 };

size_t bench_case_count(void);
/* Gives each case about `seconds` in all, as one turn in each round. */
void bench_measure(double seconds, int rounds);
void bench_print(void);
void bench_write_json(const char *path);
/* Runs each case `calls` times without timing it, for a profiler, and prints its name and label. */
void bench_repeat(long calls);

/* Returns when no other thread of this process is running, or after a second. */
void bench_await_idle_workers(void);
const char *bench_cpu_name(void);

#endif
