/* Programs, for run and inspect. These end the command if the library refuses. */
#ifndef LW_CLI_PROGRAM_H
#define LW_CLI_PROGRAM_H

#include "io/files.h"

lw_program open_program(const input_file *file);
lw_tensor_info tensor_of(const lw_program *program, uint32_t index);

/* Allocates and attaches every memory, and checks every command. Gives what lw_query_program does. */
lw_info load_program(lw_program *program, const char *path);
void unload_program(const lw_program *program);

/* The name of each command's first output, or NULL. The caller frees the array. */
const char **output_names(const lw_program *program);

/* export/export.c. A line for each kind of core. It needs only the sizes of the memories. */
void print_firmware_needs(const lw_program *program);

/* One line for each command, which ends in its first output's name. `seconds` may be NULL. */
void print_commands(const lw_program *program, const double *seconds);

#endif
