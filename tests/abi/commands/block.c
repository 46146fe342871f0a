/* The header, the block's length and the context. */
#include "tests/abi/commands/sample.h"
#include "tests/support/guard.h"

#define RESET reset_gemm

Test(block, header) {
    lw_header *header = &s.command.header;
    ACCEPTED((void)header);
    UNSUPPORTED("command: header.abi_version is 0, but this release knows only 1", header->abi_version = 0);
    UNSUPPORTED("header.abi_version is 2", header->abi_version = 2);
    UNSUPPORTED("header.op_type is 0, which is no operation", header->op_type = 0);
    UNSUPPORTED("header.op_type is 65535", header->op_type = 65535);
    REFUSED("gemm: header.flags has the unknown bits 0x80000001", header->flags = 0x80000001);
    REFUSED("header.reserved is not zero", header->reserved[0] = 1);
    REFUSED("header.reserved is not zero", header->reserved[1] = 1);
    REFUSED("header.num_inputs is 3, but must be 4", header->num_inputs = 3);
    REFUSED("header.num_inputs is 260, but must be 4", header->num_inputs = 260);
    REFUSED("header.num_outputs is 0, but must be 1", header->num_outputs = 0);
}

Test(block, length) {
    REFUSED("command_bytes is 0, but the header alone takes 24", s.bytes = 0);
    REFUSED("command_bytes is 1943, but must be from 1944", s.bytes = 1943);
    REFUSED("to 2^20", s.bytes = SIZE_MAX);
    ACCEPTED(s.bytes = 1944, s.command.requant = 99);
    ACCEPTED(s.bytes = sizeof s.command + sizeof s.surplus);
    REFUSED("residual reaches byte 1", s.bytes = 1961, s.command.groups = LW_INT8);
    REFUSED("byte 2031 of the command is not zero", s.bytes = 2032, s.surplus[15] = 1);
    lw_error error;
    EXPECT_FAILURE(lw_execute(NULL, NULL, 2000, &error), error, LW_INVALID, "the command is NULL");
}

Test(block, no_length_reads_past_the_block) {
    reset_conv();
    for (size_t bytes = 0; bytes <= sizeof s.command + sizeof s.surplus; bytes++) {
        guard_pool pool = {0};
        const lw_status status = lw_execute(NULL, guard_copy(&pool, &s, bytes, GUARD_END), bytes, NULL);
        if (status != (bytes < 1944 ? LW_INVALID : LW_OK))
            cr_assert_fail("%zu bytes gave status %d", bytes, status);
        guard_release(&pool);
    }
}

Test(context, fields) {
    REFUSED("context.policy is 3", s.context.policy = 3);
    REFUSED("context.regions is NULL, but region_count is 2", s.context.region_count = 2);
    REFUSED("context.struct_size is 5", s.context.struct_size = 5);
    REFUSED("context.struct_size is 1048576", s.context.struct_size = 1 << 20);
    ACCEPTED(s.context.threads = 8);
    ACCEPTED(s.context.policy = LW_POLICY_TRACED);
}

Test(context, of_an_older_or_newer_release) {
    ACCEPTED(s.context.struct_size = 0, s.context.isa = "unread");
    ACCEPTED(s.context.struct_size = offsetof(lw_context, policy), s.context.policy = 99);
    struct {
        lw_context known;
        size_t added;
    } newer = {.known.struct_size = sizeof newer};
    lw_error error;
    cr_expect_eq(lw_execute(&newer.known, &s.command, s.bytes, &error), LW_OK, "%s", error.message);
    newer.added = 1;
    EXPECT_FAILURE(lw_execute(&newer.known, &s.command, s.bytes, &error), error, LW_UNSUPPORTED,
                   "which this release does not know");
}

Test(context, scratch) {
    static uint8_t scratch[1 << 20];
    EXPECT_SAMPLE(LW_NO_MEMORY, "context.scratch_bytes is 1, but the command needs", false,
                  s.context.scratch = scratch, s.context.scratch_bytes = 1);
    EXPECT_SAMPLE(LW_NO_MEMORY, "context.scratch_budget is 1", true, s.context.scratch_budget = 1);
    lw_tensor *tensors[] = {&s.command.input, &s.command.weights, &s.command.bias, &s.command.output};
    const char *messages[] = {"context.scratch overlaps input", "context.scratch overlaps weights",
                              "context.scratch overlaps bias", "context.scratch overlaps output"};
    for (int i = 0; i < 4; i++)
        REFUSED_ON_EXECUTION(messages[i], s.context.scratch = scratch,
                             s.context.scratch_bytes = sizeof scratch,
                             tensors[i]->storage.addr = (uintptr_t)scratch + 1);
}

enum { BUS = 0x1000 };
static lw_region regions[3];

/* A read-only region for the operands, and straight after it a writable one for the output's 8 bytes. */
static void reset_with_regions(void) {
    reset_gemm();
    uint64_t *addresses[] = {&s.command.input.storage.addr,       &s.command.weights.storage.addr,
                             &s.command.bias.storage.addr,        &s.command.output.storage.addr,
                             &s.command.weights.quant.scale_addr, &s.command.weights.quant.zero_point_addr};
    for (size_t i = 0; i < sizeof addresses / sizeof *addresses; i++)
        *addresses[i] += BUS - (uintptr_t)&s.data;
    regions[0] = (lw_region){BUS, s.command.output.storage.addr - BUS, &s.data, 0, .reserved0 = 0};
    regions[1] = (lw_region){s.command.output.storage.addr, 8, s.data.output, 1, .reserved0 = 0};
    s.context.regions = regions;
    s.context.region_count = 2;
}

#undef RESET
#define RESET reset_with_regions

Test(context, regions_bound_every_address) {
    ACCEPTED((void)0);
    cr_expect_eq(s.data.output[7], 7);
    REFUSED_ON_EXECUTION("input.storage.addr is 0xfff, and its 6 bytes lie in none of the context's regions",
                         s.command.input.storage.addr = BUS - 1);
    REFUSED_ON_EXECUTION("in none of", s.command.input.storage.addr = (uintptr_t)s.data.input);
    REFUSED_ON_EXECUTION("in none of", s.command.input.storage.nbytes = UINT64_MAX);
    REFUSED_ON_EXECUTION("in none of", s.command.bias.storage.addr = regions[1].address - 12);
    REFUSED_ON_EXECUTION("output.storage.addr", regions[1].bytes = 7);
    REFUSED_ON_EXECUTION("in a region that is not writable", regions[1].writable = 0);
    REFUSED_ON_EXECUTION("weights.quant.scale_addr is 0x1", s.command.weights.quant.scale_addr = 1);
    REFUSED_ON_EXECUTION("weights.quant.zero_point_addr is 0x1", s.command.weights.quant.zero_point_addr = 1);
    REFUSED_ON_EXECUTION("is 0, which is never memory",
                         regions[2] = (lw_region){0, 6, s.data.input, 0, .reserved0 = 0},
                         s.context.region_count = 3, s.command.input.storage.addr = 0);
    /* Two bus addresses for the same memory. */
    REFUSED_ON_EXECUTION("output.storage overlaps input", regions[1].local = s.data.input);
}
