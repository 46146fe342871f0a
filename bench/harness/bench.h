/* The benchmark harness. A suite is one file in bench/ that adds cases; the harness gives all cases turns,
 * round after round, and keeps each one's best sample.
 *
 *     BENCH_SUITE(copy, "conversions that only move bytes") {
 *         if (!bench_wanted("copy/small"))
 *             return;
 *         lw_convert_command command = ...; // on memory from bench_alloc
 *         bench_case test = bench_command(&command, sizeof command, bench_options.threads);
 *         test.bytes = ...;
 *         bench_add("copy/small", "lanewise", &test);
 *     }
 */
#ifndef LANEWISE_BENCH_H
#define LANEWISE_BENCH_H

#include <lanewise/lanewise.h>

#include <stdbool.h>

#define BENCH_COUNT(array) (sizeof(array) / sizeof *(array))
#define BENCH_PRINTF __attribute__((format(printf, 1, 2)))

enum { BENCH_MAX_FILES = 16 };

typedef struct bench_settings {
    const char *isa;                     /* A ceiling, or NULL. */
    const char *shapes[BENCH_MAX_FILES]; /* CSV files of layers. */
    size_t shape_files;
    uint32_t threads; /* For suites that do not set their own. */
    bool uniform_weights;
    bool brief; /* A suite with many costly cases adds only a few of each kind. */
} bench_settings;

extern bench_settings bench_options;

typedef struct bench_case {
    void (*run)(void *state); /* One call: this is what is timed. */
    void *state;
    const char *label;  /* The kernel's name. */
    const char *beside; /* Optional: "item/contestant" of a case to compare with, per unit of work. */
    double operations;  /* Per call, two for a multiply-accumulate; or else */
    double bytes;       /* read plus written. */
    uint32_t threads;
    double size_ratio; /* Optional: the bytes of what a call makes, over those of its source. */
} bench_case;

/* Defines a suite, which runs when the command line names it. Several files may each define a part of one. */
#define BENCH_SUITE(name, summary)                                                                           \
    static void suite_##name(void);                                                                          \
    __attribute__((constructor)) static void register_##name(void) {                                         \
        bench_register(#name, summary, suite_##name);                                                        \
    }                                                                                                        \
    static void suite_##name(void)

void bench_register(const char *name, const char *summary, void (*add_cases)(void));

/* An item is what contestants compete on, named "suite/more/parts". Ask before setting it up. */
bool bench_wanted(const char *item);
void bench_add(const char *item, const char *contestant, const bench_case *test);
size_t bench_case_count(void);
/* Times the cases from that index on now, in turns among themselves, so that their memory can be given back.
 */
void bench_run_cases_from(size_t first);
/* The `run` of a sequence: its state is an array of cases, which ends with one that has no function. */
void bench_run_steps(void *state);

/* A case that prepares a command and runs that, with the scratch that it asks for. */
bench_case bench_command(const void *command, size_t command_bytes, uint32_t threads);

/* For setting cases up. Packing makes `weights`, a field of the command, refer to the packed form. */
lw_info bench_query(const void *command, size_t command_bytes, uint32_t threads);
void bench_pack(const void *command, size_t command_bytes, lw_tensor *weights);
void bench_convert(const lw_tensor *from, const lw_tensor *to);

/* Makes such a case call lw_execute instead. */
void bench_leave_unprepared(const bench_case *test);
/* The scratch that such a case asked for; 0 for any other case. */
size_t bench_scratch_of(const bench_case *test);
/* A context under the ceiling of the command line, without scratch. */
lw_context bench_context(uint32_t threads);
/* Whether this process may use that many cores; says so once if not. */
bool bench_has_cores(uint32_t count);
/* A size that no cache holds: four times the last level, and at least 128 MiB. */
size_t bench_cold_bytes(void);

/* Memory and text live until the process ends. Memory is zeroed and aligned to a cache line. */
void *bench_alloc(size_t bytes);
const char *bench_text(const char *format, ...) BENCH_PRINTF;
/* The next 64 bits of a sequence; any state is a valid seed. */
uint64_t bench_random(uint64_t *state);

/* These end the process with a message. */
void bench_fail(const char *format, ...) BENCH_PRINTF __attribute__((noreturn));
void bench_check(lw_status status); /* Of a call that was given &bench_error. */
extern lw_error bench_error;

int bench_main(int argc, char **argv);

#endif
