/* Lets every test of lw_execute test prepared commands too. */
#ifndef LW_TESTS_PREPARED_H
#define LW_TESTS_PREPARED_H

#include <lanewise/lanewise.h>

#include <stdbool.h>

/* Whether LANEWISE_TEST_PREPARED is set, and the context is one that lw_prepare takes. */
bool goes_through_prepared(const lw_context *context);

/* What lw_execute does, by lw_prepare and lw_run_prepared. From call to call, it gives no addresses as
 * buffers, all but the constants', or all. */
lw_status execute_prepared(const lw_context *context, const void *command, size_t bytes, lw_error *error);

#endif
