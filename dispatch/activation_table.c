/* lw_activation_table: the command itself, on all 256 bytes. */
#include "abi/base/report.h"

#include <lanewise/lanewise.h>

static lw_tensor table_like(const lw_tensor *tensor, const uint8_t *bytes) {
    lw_tensor made = lw_vector(tensor->dtype, bytes, LW_TABLE_BYTES);
    made.flags = tensor->flags;
    made.quant = tensor->quant;
    return made;
}

lw_status lw_activation_table(uint32_t function, const lw_tensor *input, const lw_tensor *output,
                              uint8_t table[LW_TABLE_BYTES], lw_error *error) {
    const lw_report report = {error, "activation_table"};
    if (!input || !output || !table)
        return LW_REFUSE(&report, "%s is NULL", !input ? "input" : !output ? "output" : "table");
    if (function == LW_FUNCTION_TABLE || function == LW_FUNCTION_POW || function > LW_FUNCTION_ROUND)
        return LW_REFUSE(&report, "function is %u, but must be from 1 to 11 or from 13 to 18",
                         (unsigned)function);
    if (lw_dtype_bytes(input->dtype) != 1 || lw_dtype_bytes(output->dtype) != 1)
        return LW_REFUSE(&report, "%s.dtype must be int8 or uint8",
                         lw_dtype_bytes(input->dtype) != 1 ? "input" : "output");
    uint8_t bytes[LW_TABLE_BYTES];
    for (unsigned byte = 0; byte < LW_TABLE_BYTES; byte++)
        bytes[byte] = (uint8_t)byte;
    const lw_tensor from = table_like(input, bytes), to = table_like(output, table);
    const lw_activation_command command = lw_make_activation(function, &from, NULL, &to);
    return lw_execute(NULL, &command, sizeof command, error);
}
