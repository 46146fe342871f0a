#include "tests/support/crash.h"

#include <signal.h>
#include <stdbool.h>
#include <string.h>
#include <unistd.h>

static const char *volatile last_words;
static struct sigaction previous[NSIG];

static bool say(const char *text) {
    return write(STDERR_FILENO, text, strlen(text)) >= 0;
}

/* On return the fault happens again, and goes to whoever handled it before, such as a sanitizer. */
static void on_crash(int number) {
    if (last_words && say("crashed at ") && say(last_words))
        say("\n");
    sigaction(number, &previous[number], NULL);
}

void print_on_crash(const char *text) {
    static const int signals[] = {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGABRT};
    static bool installed;
    const struct sigaction action = {.sa_handler = on_crash};
    for (size_t i = 0; !installed && i < sizeof signals / sizeof *signals; i++)
        sigaction(signals[i], &action, &previous[signals[i]]);
    installed = true;
    last_words = text;
}
