#ifndef LW_DISPATCH_PROGRAM_CONTEXT_H
#define LW_DISPATCH_PROGRAM_CONTEXT_H

#include "abi/base/report.h"

#include <lanewise/program.h>

/* The caller's context with the program's regions. Refuses a program that is not open, or lacks a memory. */
lw_status lw_program_context(const lw_context *given, const lw_program *program, lw_context *context,
                             const lw_report *report);

#endif
