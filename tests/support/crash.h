#ifndef LW_TESTS_CRASH_H
#define LW_TESTS_CRASH_H

/* If the process crashes, prints what `text` then holds. NULL prints nothing. */
void print_on_crash(const char *text);

#endif
