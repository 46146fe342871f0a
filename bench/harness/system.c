/* What the harness asks of Linux. */
#include "bench/harness/bench.h"
#include "bench/harness/measure.h"

#include <dirent.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

bool bench_has_cores(uint32_t count) {
    static bool told;
    cpu_set_t allowed;
    if (sched_getaffinity(0, sizeof allowed, &allowed) != 0 || (uint32_t)CPU_COUNT(&allowed) >= count)
        return true;
    if (!told)
        fprintf(stderr, "lanewise-bench: cases on %u threads are left out, for want of cores\n", count);
    told = true;
    return false;
}

size_t bench_cold_bytes(void) {
    static size_t bytes;
    if (bytes)
        return bytes;
    char text[32] = "";
    FILE *file = fopen("/sys/devices/system/cpu/cpu0/cache/index3/size", "r");
    const size_t kibibytes = file && fgets(text, sizeof text, file) ? strtoul(text, NULL, 10) : 0;
    if (file)
        fclose(file);
    bytes = (kibibytes > 32768 ? kibibytes : 32768) * 4 * 1024;
    return bytes;
}

static bool is_running(const char *task) {
    char text[320];
    snprintf(text, sizeof text, "/proc/self/task/%s/stat", task);
    FILE *file = fopen(text, "r");
    if (!file)
        return false;
    const char *name_end = fgets(text, sizeof text, file) ? strrchr(text, ')') : NULL;
    fclose(file);
    return name_end && strncmp(name_end, ") R", 3) == 0;
}

static int running_threads(void) {
    int count = 0;
    DIR *tasks = opendir("/proc/self/task");
    if (!tasks)
        bench_fail("cannot list this process's threads in /proc/self/task");
    for (const struct dirent *task = readdir(tasks); task; task = readdir(tasks))
        count += task->d_name[0] != '.' && is_running(task->d_name);
    closedir(tasks);
    return count;
}

/* Every pool's workers spin for a while after a job, and would take a core from the next contestant. */
void bench_await_idle_workers(void) {
    const struct timespec millisecond = {.tv_nsec = 1000000};
    for (int waited = 0; waited < 1000 && running_threads() > 1; waited++)
        nanosleep(&millisecond, NULL);
}

/* The value of the first line of /proc/cpuinfo with that key, or NULL. */
static const char *cpu_field(const char *key) {
    FILE *file = fopen("/proc/cpuinfo", "r");
    const char *value = NULL;
    char line[256];
    while (file && !value && fgets(line, sizeof line, file)) {
        const char *colon = strstr(line, ": ");
        if (colon && strcspn(line, "\t:") == strlen(key) && strncmp(line, key, strlen(key)) == 0)
            value = bench_text("%.*s", (int)strcspn(colon + 2, "\n"), colon + 2);
    }
    if (file)
        fclose(file);
    return value;
}

/* Virtual machines often hide the product's name, but not its numbers. */
const char *bench_cpu_name(void) {
    const char *name = cpu_field("model name"), *family = cpu_field("cpu family");
    const char *model = cpu_field("model"), *maker = cpu_field("CPU implementer");
    const char *part = cpu_field("CPU part");
    if (name && family && model)
        return bench_text("%s (family %s, model %s)", name, family, model);
    if (maker && part)
        return bench_text("Arm implementer %s, part %s", maker, part);
    return name ? name : "unknown CPU";
}
