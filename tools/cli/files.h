/* Whole files in memory. They are mapped where that is possible, so their size costs no copy. */
#ifndef LW_CLI_FILES_H
#define LW_CLI_FILES_H

#include "cli.h"

typedef struct input_file {
    const char *path;
    uint8_t *data;
    size_t bytes;
    bool mapped;
} input_file;

input_file open_input(const char *path);
void allow_edits(const input_file *file); /* To the memory; the file stays as it is. */
void close_input(const input_file *file);

/* Gives `bytes` zero bytes to fill. Only commit_output makes them appear under `path`: if the program ends
 * before, by a failure or a signal, what was there stays. One output can be open at a time. */
uint8_t *open_output(const char *path, uint64_t bytes);
void commit_output(void);

bool is_standard_output(const char *path);
bool has_suffix(const char *path, const char *suffix); /* In either case. */

#endif
