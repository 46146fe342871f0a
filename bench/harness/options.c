/* The command line, and the list of suites. */
#include "bench/harness/bench.h"
#include "bench/harness/measure.h"
#include "tools/output/output.h"

#include <regex.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const char usage[] =
    "usage: lanewise-bench [SUITE...] [OPTION...]      with no suite: layers; \"all\" names every one\n"
    "  --filter REGEX     only the items whose names match, such as 'depthwise|bert'\n"
    "  --shapes FILE      layers from this CSV file instead of bench/shapes; may be repeated\n"
    "  --isa TIER         the highest tier to use\n"
    "  --threads N        for the suites that do not set their own (1)\n"
    "  --weights KIND     gaussian or uniform (gaussian)\n"
    "  --cases KIND       all, or few: only some of each kind, where cases are costly (all)\n"
    "  --seconds S        time for each case (0.08)\n"
    "  --rounds N         turns that this time is split into (5)\n"
    "  --json FILE        write the results as Google Benchmark JSON instead of printing them\n"
    "  --repeat N         time nothing, but run each case N times, for a profiler\n"
    "suites:\n";

bench_settings bench_options = {.threads = 1};

static struct suite {
    const char *name, *summary;
    void (*add_cases)(void);
    bool chosen;
} suites[64];
static size_t suite_count;

static struct {
    regex_t filter;
    bool filtered;
    const char *json;
    double seconds;
    int rounds;
    long repeat;
} run = {.seconds = 0.08, .rounds = 5};

void bench_register(const char *name, const char *summary, void (*add_cases)(void)) {
    if (suite_count == BENCH_COUNT(suites))
        bench_fail("there are too many suites");
    suites[suite_count++] = (struct suite){name, summary, add_cases, false};
}

bool bench_wanted(const char *item) {
    return !run.filtered || regexec(&run.filter, item, 0, NULL, 0) == 0;
}

static void choose_suite(const char *name) {
    bool found = false;
    for (size_t i = 0; i < suite_count; i++)
        if (strcmp(name, "all") == 0 || strcmp(name, suites[i].name) == 0)
            found = suites[i].chosen = true;
    if (!found)
        bench_fail("there is no suite \"%s\"; --help lists them", name);
}

static double number(const char *option, const char *text, double least, double most) {
    char *end;
    const double value = strtod(text, &end);
    if (end == text || *end || !(value >= least && value <= most))
        bench_fail("%s is \"%s\", but must be a number from %g to %g", option, text, least, most);
    return value;
}

static long count(const char *option, const char *text, double most) {
    const double value = number(option, text, 1, most);
    if (value != (double)(long)value)
        bench_fail("%s is \"%s\", but must be a whole number", option, text);
    return (long)value;
}

static void set_filter(const char *pattern) {
    const int problem = regcomp(&run.filter, pattern, REG_EXTENDED | REG_NOSUB);
    if (problem) {
        char reason[128];
        regerror(problem, &run.filter, reason, sizeof reason);
        bench_fail("--filter is \"%s\": %s", pattern, reason);
    }
    run.filtered = true;
}

static void add_shapes(const char *path) {
    if (bench_options.shape_files == BENCH_MAX_FILES)
        bench_fail("--shapes may be given at most %d times", BENCH_MAX_FILES);
    bench_options.shapes[bench_options.shape_files++] = path;
}

static void set_weights(const char *kind) {
    bench_options.uniform_weights = strcmp(kind, "uniform") == 0;
    if (!bench_options.uniform_weights && strcmp(kind, "gaussian") != 0)
        bench_fail("--weights is \"%s\", but must be gaussian or uniform", kind);
}

static void set_cases(const char *kind) {
    bench_options.brief = strcmp(kind, "few") == 0;
    if (!bench_options.brief && strcmp(kind, "all") != 0)
        bench_fail("--cases is \"%s\", but must be all or few", kind);
}

static void set_option(const char *option, const char *value) {
    if (strcmp(option, "--filter") == 0)
        set_filter(value);
    else if (strcmp(option, "--shapes") == 0)
        add_shapes(value);
    else if (strcmp(option, "--isa") == 0)
        bench_options.isa = value;
    else if (strcmp(option, "--threads") == 0)
        bench_options.threads = (uint32_t)count(option, value, 256);
    else if (strcmp(option, "--weights") == 0)
        set_weights(value);
    else if (strcmp(option, "--cases") == 0)
        set_cases(value);
    else if (strcmp(option, "--seconds") == 0)
        run.seconds = number(option, value, 0.001, 100);
    else if (strcmp(option, "--rounds") == 0)
        run.rounds = (int)count(option, value, BENCH_MAX_ROUNDS);
    else if (strcmp(option, "--json") == 0)
        run.json = value;
    else if (strcmp(option, "--repeat") == 0)
        run.repeat = count(option, value, 1e9);
    else
        bench_fail("there is no option %s; --help lists them", option);
}

/* Returns false if there is nothing more to do. */
static bool parse(int argc, char **argv) {
    bool any_suite = false;
    for (int i = 1; i < argc; i++) {
        if (strcmp(argv[i], "--help") == 0 || strcmp(argv[i], "-h") == 0) {
            fputs(usage, stdout);
            for (size_t s = 0; s < suite_count; s++)
                printf("  %-18s %s\n", suites[s].name, suites[s].summary);
            return false;
        }
        if (argv[i][0] != '-') {
            choose_suite(argv[i]);
            any_suite = true;
        } else if (i + 1 < argc) {
            set_option(argv[i], argv[i + 1]);
            i++;
        } else {
            bench_fail("%s is no option, or lacks its value; --help lists them", argv[i]);
        }
    }
    if (!any_suite)
        choose_suite("layers");
    if (bench_options.shape_files == 0) {
        add_shapes(BENCH_SHAPES "/gemm.csv");
        add_shapes(BENCH_SHAPES "/conv.csv");
    }
    return true;
}

void bench_run_cases_from(size_t first) {
    if (first == bench_case_count())
        return;
    if (run.repeat)
        bench_repeat(first, run.repeat);
    else
        bench_measure(first, run.seconds, run.rounds);
}

static void run_suites(void) {
    if (run.json && !run.repeat)
        check_output(run.json);
    for (size_t i = 0; i < suite_count; i++)
        if (suites[i].chosen)
            suites[i].add_cases();
    if (bench_case_count() == 0)
        bench_fail("no case is left to run");
    bench_run_cases_from(0);
    if (run.repeat)
        return;
    if (run.json)
        bench_write_json(run.json);
    else
        bench_print();
}

int bench_main(int argc, char **argv) {
    if (parse(argc, argv))
        run_suites();
    return fflush(stdout) != 0;
}
