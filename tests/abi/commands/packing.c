/* Packing's refusals, and what the policies say about operands that get copied. */
#include "tests/abi/commands/sample.h"

#include <stdio.h>

static uint8_t packed[1 << 14];
static size_t packed_bytes;

static lw_info query(void) {
    lw_info info;
    lw_error error;
    cr_assert_eq(lw_query(&s.context, &s.command, s.bytes, &info, &error), LW_OK, "%s", error.message);
    return info;
}

static lw_status pack(void *target, size_t bytes, lw_error *error) {
    return lw_pack_weights(&s.context, &s.command, s.bytes, target, bytes, error);
}

static void reset_packed(void) {
    reset_gemm();
    packed_bytes = (size_t)query().packed_bytes;
    cr_assert(packed_bytes <= sizeof packed && pack(packed, packed_bytes, NULL) == LW_OK);
    lw_set_packed(&s.command.weights, packed, packed_bytes);
}

#define RESET reset_packed

Test(packing, refusals) {
    lw_error error;
    reset_gemm();
    EXPECT_FAILURE(pack(NULL, sizeof packed, &error), error, LW_INVALID, "packed is NULL");
    EXPECT_FAILURE(pack(packed, query().packed_bytes - 1, &error), error, LW_NO_MEMORY,
                   "but the packed weights take");
    s.command.weights.storage.addr = (uintptr_t)packed + 5;
    EXPECT_FAILURE(pack(packed, sizeof packed, &error), error, LW_INVALID, "packed overlaps weights");
    s.command.weights.storage.addr = 0;
    EXPECT_FAILURE(pack(packed, sizeof packed, &error), error, LW_INVALID, "weights.storage.addr is 0");
    const lw_convert_command conversion = lw_make_convert(&s.command.input, &s.command.input);
    EXPECT_FAILURE(lw_pack_weights(NULL, &conversion, sizeof conversion, packed, sizeof packed, &error),
                   error, LW_INVALID, "an operation without weights");
    static const uint8_t zeros[sizeof packed];
    cr_expect_arr_eq(packed, zeros, sizeof packed);
}

Test(packing, needs_no_address_but_that_of_the_weights) {
    reset_fixed_point();
    s.command.input.storage.addr = s.command.output.storage.addr = s.command.bias.storage.addr = 0;
    s.command.multipliers.storage.addr = s.command.weights.quant.scale_addr = 0;
    lw_error error;
    cr_expect_eq(pack(packed, sizeof packed, &error), LW_OK, "%s", error.message);
}

Test(packing, the_descriptor_must_match) {
    lw_tensor *weights = &s.command.weights;
    ACCEPTED((void)0);
    REFUSED("weights.dtype is uint8, but they were packed as int8", weights->dtype = LW_UINT8);
    REFUSED("were packed", weights->logical.sizes[0] = s.command.input.logical.sizes[1] = 2);
    REFUSED("but the packed weights take", weights->storage.nbytes--);
    REFUSED("too few for the header", weights->storage.nbytes = 12);
    REFUSED("does not start as packed weights do", packed[0]++);
    UNSUPPORTED("format version 9", packed[4] = 9);
    REFUSED_ON_EXECUTION("weights.storage.addr is 0", weights->storage.addr = 0);
    REFUSED_ON_EXECUTION("overlaps weights",
                         s.command.output.storage.addr = (uintptr_t)packed + packed_bytes - 1);
}

Test(packing, can_be_looked_into) {
    lw_packed_info info;
    lw_error error;
    reset_gemm();
    s.context.isa = "scalar";
    cr_assert_eq(pack(packed, sizeof packed, NULL), LW_OK);
    cr_assert_eq(lw_query_packed(packed, sizeof packed, &info, NULL), LW_OK);
    /* The header, four sums and twelve weights, each padded to 64 bytes. */
    const lw_packed_info wanted = {192, 0, 1, LW_INT8, 1, 3, 4, 1, 1, 1, 0, 0, {0}};
    cr_expect_arr_eq(&info, &wanted, sizeof info);
    EXPECT_FAILURE(lw_query_packed(packed, 191, &info, &error), error, LW_INVALID, "take 192");
    EXPECT_FAILURE(lw_query_packed(NULL, 192, &info, &error), error, LW_INVALID, "packed is NULL");
    EXPECT_FAILURE(lw_query_packed(packed, 192, NULL, &error), error, LW_INVALID, "info is NULL");
}

static void tile(lw_tensor *tensor) {
    tensor->physical_kind = LW_TILED;
    tensor->physical.tiled = (lw_tiled_view){.rank = 2, .tile_sizes = {2, 2}};
}

Test(policy, strict_refuses_every_copy) {
    ACCEPTED(s.context.policy = LW_POLICY_STRICT);
    cr_expect_eq(query().flags, 0);
    EXPECT_SAMPLE(LW_UNSUPPORTED, "weights would be copied", false, reset_gemm(),
                  s.context.policy = LW_POLICY_STRICT);
    UNSUPPORTED("input would be copied", tile(&s.command.input), s.context.policy = LW_POLICY_STRICT);
    UNSUPPORTED("output would be copied", tile(&s.command.output), s.context.policy = LW_POLICY_STRICT);
}

static void record(void *user, const lw_trace_entry *entry) {
    char *text = user;
    snprintf(text + strlen(text), 64, "%s %s %d %d;", entry->operation, entry->tensor, (int)entry->bytes,
             (int)entry->descriptor->dtype);
}

Test(policy, traced_names_every_copy_once) {
    char text[512] = "";
    reset_gemm();
    tile(&s.command.input);
    tile(&s.command.output);
    s.context =
        (lw_context){sizeof s.context, .policy = LW_POLICY_TRACED, .trace = record, .trace_user = text};
    cr_expect_eq(query().flags, LW_INFO_WEIGHTS_PLAIN | LW_INFO_INPUT_CONVERTED | LW_INFO_OUTPUT_CONVERTED);
    cr_expect_str_empty(text);
    cr_assert_eq(lw_execute(&s.context, &s.command, s.bytes, NULL), LW_OK);
    const char *wanted[] = {"gemm input 6 7;", "gemm weights 12 1;", "gemm output 8 7;"};
    for (int i = 0; i < 3; i++)
        cr_expect_not_null(strstr(text, wanted[i]), "%s", text);
    cr_expect_eq(strlen(text), strlen(wanted[0]) + strlen(wanted[1]) + strlen(wanted[2]), "%s", text);
}
