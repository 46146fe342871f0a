/* The command line, and the list of suites. */
#include "bench/harness/bench.h"
#include "bench/harness/measure.h"
#include "tools/output/output.h"

#include <getopt.h>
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

static void print_help(void) {
    fputs(usage, stdout);
    for (size_t i = 0; i < suite_count; i++)
        printf("  %-18s %s\n", suites[i].name, suites[i].summary);
}

/* Returns false if there is nothing more to do. */
static bool parse(int argc, char **argv) {
    static const struct option options[] = {
        {"filter", 1, NULL, 'f'},  {"shapes", 1, NULL, 'p'},  {"isa", 1, NULL, 'i'},
        {"threads", 1, NULL, 't'}, {"weights", 1, NULL, 'w'}, {"cases", 1, NULL, 'c'},
        {"seconds", 1, NULL, 's'}, {"rounds", 1, NULL, 'r'},  {"json", 1, NULL, 'j'},
        {"repeat", 1, NULL, 'n'},  {"help", 0, NULL, 'h'},    {0}};
    optind = 0; /* A host program may have used getopt already. */
    for (int code; (code = getopt_long(argc, argv, ":h", options, NULL)) != -1;) {
        if (code == 'h') {
            print_help();
            return false;
        }
        if (code == 'f')
            set_filter(optarg);
        else if (code == 'p')
            add_shapes(optarg);
        else if (code == 'i')
            bench_options.isa = optarg;
        else if (code == 't')
            bench_options.threads = (uint32_t)count("--threads", optarg, 256);
        else if (code == 'w')
            set_weights(optarg);
        else if (code == 'c')
            set_cases(optarg);
        else if (code == 's')
            run.seconds = number("--seconds", optarg, 0.001, 100);
        else if (code == 'r')
            run.rounds = (int)count("--rounds", optarg, BENCH_MAX_ROUNDS);
        else if (code == 'j')
            run.json = optarg;
        else if (code == 'n')
            run.repeat = count("--repeat", optarg, 1e9);
        else
            bench_fail("%s is no option, or lacks its value; --help lists them", argv[optind - 1]);
    }
    for (int i = optind; i < argc; i++)
        choose_suite(argv[i]);
    if (optind >= argc)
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
