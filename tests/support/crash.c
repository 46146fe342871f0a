#include "tests/support/crash.h"

#include <signal.h>
#include <stdbool.h>
#include <string.h>
#include <unistd.h>

static const char *volatile last_words;
#ifdef _WIN32
static void (*previous[NSIG])(int);
#define REPLACE(number, handler) (previous[number] = signal(number, handler))
#define RESTORE(number) signal(number, previous[number])
#else
static struct sigaction previous[NSIG];
#define REPLACE(number, handler)                                                                             \
    sigaction(number, &(struct sigaction){.sa_handler = (handler)}, &previous[number])
#define RESTORE(number) sigaction(number, &previous[number], NULL)
#endif

static bool say(const char *text) {
    return write(STDERR_FILENO, text, strlen(text)) >= 0;
}

/* On return the fault happens again, and goes to whoever handled it before, such as a sanitizer. */
static void on_crash(int number) {
    if (last_words && say("crashed at ") && say(last_words))
        say("\n");
    RESTORE(number);
}

void print_on_crash(const char *text) {
    static const int signals[] = {SIGSEGV, SIGILL, SIGFPE, SIGABRT};
    static bool installed;
    for (size_t i = 0; !installed && i < sizeof signals / sizeof *signals; i++)
        REPLACE(signals[i], on_crash);
    installed = true;
    last_words = text;
}
