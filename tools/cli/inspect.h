#ifndef LW_CLI_INSPECT_H
#define LW_CLI_INSPECT_H

#include "io/files.h"

bool is_command_block(const input_file *file);

/* Prints the block, then fails if the library would refuse it. */
void inspect_command_block(const input_file *file);

bool is_program(const input_file *file);
void inspect_program(const input_file *file);

#endif
