#include "dispatch/call.h"

lw_status lw_op_convert(lw_call *call) {
    return LW_FAIL(&call->report, LW_UNSUPPORTED, "this build does not have the operation");
}

lw_status lw_op_detessdequant(lw_call *call) {
    return lw_op_convert(call);
}
