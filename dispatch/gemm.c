#include "dispatch/call.h"

lw_status lw_op_gemm(lw_call *call) {
    return LW_FAIL(&call->report, LW_UNSUPPORTED, "this build does not have the operation");
}

lw_status lw_op_conv(lw_call *call) {
    return lw_op_gemm(call);
}
