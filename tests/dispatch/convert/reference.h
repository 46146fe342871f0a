/* The converter's specification, written a second time: index formulas and long double arithmetic. */
#ifndef LW_TESTS_CONVERT_REFERENCE_H
#define LW_TESTS_CONVERT_REFERENCE_H

#include "tests/support/elements.h"

bool is_float(uint32_t dtype);
long double least_of(uint32_t dtype);
long double most_of(uint32_t dtype);

/* The bits of `value` in any dtype, rounded once. */
uint64_t encode(long double value, uint32_t dtype, uint32_t round_mode);

/* What the command makes of `source` in `target`; both stand for the start of their tensor's storage. */
void reference_convert(const lw_convert_command *command, const uint8_t *source, uint8_t *target);

#endif
