/* The list of cases, and their timing. */
#include "bench/harness/measure.h"

#include "bench/harness/bench.h"
#include "bench/harness/google.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define FORMAT_VERSION "1"
#define SAMPLE_SECONDS 200e-6 /* Long against reading the clocks, short against the scheduler's tick. */
#define LONG_CALL_SECONDS 20e-3
#define WAKE_SECONDS 10e-3 /* Workers that slept need a while to find a core of their own. */

typedef struct entry {
    struct entry *next;
    const char *name;
    bench_case test;
    bench_sample best;
    double turns[BENCH_MAX_ROUNDS]; /* The best time of each. */
    int turn_count;
    double spent;
    bool done;
} entry;

static entry *entries, **tail = &entries;
static size_t entry_count;

static const entry *find(const char *name) {
    const entry *at = entries;
    while (at && strcmp(at->name, name) != 0)
        at = at->next;
    return at;
}

void bench_add(const char *item, const char *contestant, const bench_case *test) {
    entry *added = bench_alloc(sizeof *added);
    added->name = bench_text("%s/%s", item, contestant);
    if (find(added->name))
        bench_fail("two cases are named %s", added->name);
    added->test = *test;
    added->test.label = bench_text("%s", test->label ? test->label : "");
    *tail = added;
    tail = &added->next;
    entry_count++;
}

size_t bench_case_count(void) {
    return entry_count;
}

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

/* The clock ends a turn, not a count of samples, so that a busy machine cannot drag it out. */
static void take_turn(entry *at, double seconds) {
    const bench_case *test = &at->test;
    const double start = now(), end = start + seconds + (test->threads > 1 ? WAKE_SECONDS : 0);
    double quickest = INFINITY;
    bool more = true;
    for (int taken = 0; more; taken++) {
        const double calls = at->best.calls ? ceil(SAMPLE_SECONDS / fmax(at->best.seconds, 1e-9)) : 1;
        const bench_sample sample = bench_google_time(test->run, test->state, (int64_t)calls);
        quickest = fmin(quickest, sample.seconds);
        if (at->best.calls == 0 || sample.seconds < at->best.seconds)
            at->best = sample;
        /* A turn's first sample meets cold caches, which matters unless one call is long. */
        more = now() < end || (taken == 0 && sample.seconds < LONG_CALL_SECONDS);
    }
    at->turns[at->turn_count++] = quickest;
    at->spent += now() - start;
}

static entry *entry_at(size_t index) {
    entry *at = entries;
    while (index--)
        at = at->next;
    return at;
}

void bench_measure(size_t first, double seconds, int rounds) {
    entry *const start = entry_at(first);
    bench_await_idle_workers();
    for (int round = 0; round < rounds; round++)
        for (entry *at = start; at; at = at->next) {
            if (at->done || (at->turn_count >= 2 && at->spent > 10 * seconds))
                continue;
            take_turn(at, seconds / rounds);
            if (at->test.threads > 1)
                bench_await_idle_workers();
        }
    for (entry *at = start; at; at = at->next)
        at->done = true;
}

/* Not inlined: callgrind is told to dump its counts after each call of this. */
__attribute__((noinline)) void bench_repeat_case(const bench_case *test, long calls) {
    for (long call = 0; call < calls; call++)
        test->run(test->state);
}

void bench_repeat(size_t first, long calls) {
    for (entry *at = entry_at(first); at; at = at->next) {
        if (at->done)
            continue;
        at->done = true;
        bench_repeat_case(&at->test, calls);
        printf("%s\t%s\n", at->name, at->test.label);
    }
}

static int ascending(const void *left, const void *right) {
    const double a = *(const double *)left, b = *(const double *)right;
    return (a > b) - (a < b);
}

/* How far the median turn fell short of the best one. */
static double noise(entry *at) {
    qsort(at->turns, (size_t)at->turn_count, sizeof *at->turns, ascending);
    return at->turns[at->turn_count / 2] / at->best.seconds - 1;
}

static double rate(const entry *at) {
    return (at->test.operations + at->test.bytes) / at->best.seconds;
}

/* Time per unit of work, over that of the case it stands beside; 0 if there is none. */
static double relative_cost(const entry *at) {
    const entry *other = at->test.beside ? find(at->test.beside) : NULL;
    return other ? rate(other) / rate(at) : 0;
}

void bench_print(void) {
    int name_width = 0, label_width = 0, rated = 0;
    double log_sum = 0;
    for (const entry *at = entries; at; at = at->next) {
        name_width = (int)fmax(name_width, (double)strlen(at->name));
        label_width = (int)fmax(label_width, (double)strlen(at->test.label));
    }
    for (entry *at = entries; at; at = at->next) {
        printf("%-*s  %-*s %11.3f us  noise %3.0f%%", name_width, at->name, label_width, at->test.label,
               at->best.seconds * 1e6, noise(at) * 100);
        if (rate(at) > 0)
            printf(" %7.1f %s", rate(at) * 1e-9, at->test.operations > 0 ? "GOPS" : "GB/s");
        if (relative_cost(at) > 0)
            printf("  %5.2fx the cost of %s", relative_cost(at), strchr(at->test.beside, '/') + 1);
        putchar('\n');
        if (at->test.operations > 0) {
            log_sum += log(rate(at));
            rated++;
        }
    }
    if (rated > 1)
        printf("geometric mean of %d: %.1f GOPS\n", rated, exp(log_sum / rated) * 1e-9);
}

static void describe_machine(void) {
    const lw_context context = bench_context(1);
    lw_machine machine;
    bench_check(lw_query_machine(&context, &machine, &bench_error));
    bench_google_context("lanewise_format", FORMAT_VERSION);
    bench_google_context("lanewise_version", machine.version);
    bench_google_context("compiler", BENCH_COMPILER);
    bench_google_context("cpu", bench_cpu_name());
    bench_google_context("cpu_features", machine.features);
    bench_google_context("tier", machine.tier);
    bench_google_context("weights", bench_options.uniform_weights ? "uniform" : "gaussian");
}

void bench_write_json(const char *path) {
    describe_machine();
    for (entry *at = entries; at; at = at->next) {
        const bench_case *test = &at->test;
        const bench_counter counters[] = {
            {"operations", test->operations}, {"bytes", test->bytes},
            {"workers", test->threads},       {"noise", noise(at)},
            {"size_ratio", test->size_ratio}, {"relative_cost", relative_cost(at)}};
        const char *label =
            test->beside ? bench_text("%s beside %s", test->label, test->beside) : test->label;
        bench_google_result(at->name, label, at->best, counters, BENCH_COUNT(counters));
    }
    bench_google_write(path);
}
