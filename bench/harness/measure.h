/* What the command line does with the cases that the suites added. */
#ifndef LANEWISE_BENCH_MEASURE_H
#define LANEWISE_BENCH_MEASURE_H

#include <stddef.h>

enum { BENCH_MAX_ROUNDS = 100 };

/* Gives each case about `seconds` in all, as one turn in each round. This and bench_repeat take the cases
 * from the index `first` on that neither has had. */
void bench_measure(size_t first, double seconds, int rounds);
void bench_print(void);
void bench_write_json(const char *path);
/* Runs each case `calls` times without timing it, for a profiler, and prints its name and label. */
void bench_repeat(size_t first, long calls);

/* Returns when no other thread of this process is running, or after a second. */
void bench_await_idle_workers(void);
const char *bench_cpu_name(void);

#endif
