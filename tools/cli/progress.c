#include "cli.h"

#include <stdio.h>
#include <time.h>
#include <unistd.h>
#ifdef _WIN32
#include <windows.h>
#endif

static int shown = -1; /* The percentage on the screen. */

void show_progress(const char *job, uint64_t done, uint64_t total) {
    if (done >= total) {
        clear_progress();
        return;
    }
    const int percent = (int)(100.0 * (double)done / (double)total);
    if (percent != shown && isatty(STDERR_FILENO)) {
        fprintf(stderr, "\r%s %3d%%", job, percent);
        shown = percent;
    }
}

void clear_progress(void) {
    if (shown >= 0)
        fputs("\r\033[K", stderr);
    shown = -1;
}

double seconds_now(void) {
#ifdef _WIN32
    LARGE_INTEGER ticks, per_second;
    QueryPerformanceCounter(&ticks);
    QueryPerformanceFrequency(&per_second);
    return (double)ticks.QuadPart / (double)per_second.QuadPart;
#else
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
#endif
}
