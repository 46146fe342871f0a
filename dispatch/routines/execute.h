#ifndef LW_DISPATCH_ROUTINES_EXECUTE_H
#define LW_DISPATCH_ROUTINES_EXECUTE_H

#include "dispatch/call/call.h"
#include "dispatch/routines/lower.h"

/* Runs a call that is planned and bound, if a routine takes it within the call's scratch. */
bool lw_run_as_routine(const lw_call *call);

/* Names the routine that a planned call would get, if its values are usual ones. */
void lw_name_routine(const lw_call *call, lw_info *info);

#endif
