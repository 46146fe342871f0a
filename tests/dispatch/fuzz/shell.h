/* Runs parts of the command line within a fuzzer: files lie on the heap, and leaving the program returns. */
#ifndef LW_TESTS_FUZZ_SHELL_H
#define LW_TESTS_FUZZ_SHELL_H

#include "tests/dispatch/fuzz/fuzz.h"
#include "tools/cli/io/files.h"

/* Calls `body`, for which every path opens as `file`, and gives whether it returned. If it failed instead, it
 * must have said why in whole lines without control characters. `printed` gets its standard output. */
bool run_on_file(void (*body)(void), source file, source *printed);

#endif
