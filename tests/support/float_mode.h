/* The floating-point modes that a caller may be in, and that must never change a result. */
#ifndef LW_TESTS_FLOAT_MODE_H
#define LW_TESTS_FLOAT_MODE_H

#include <stdint.h>

/* Picks one of the three directed roundings by `variant`, and flushes denormals where the CPU can. */
void enter_odd_float_mode(unsigned variant);
void leave_odd_float_mode(void);

/* The control bits, without the exception flags. */
uint64_t read_float_mode(void);

#endif
