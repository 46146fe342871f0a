/* Whole files in memory. They are mapped where that is possible, so their size costs no copy. No output can
 * replace a file that open_input has read. */
#ifndef LW_CLI_FILES_H
#define LW_CLI_FILES_H

#include "../../output/output.h"
#include "../cli.h"

typedef struct input_file {
    const char *path;
    uint8_t *data;
    size_t bytes;
    bool mapped;
} input_file;

input_file open_input(const char *path);
void allow_edits(const input_file *file); /* To the memory; the file stays as it is. */
void close_input(const input_file *file);

bool is_standard_output(const char *path);             /* By any name. */
bool has_suffix(const char *path, const char *suffix); /* In either case. */

#endif
