/* The reference firmware, through its mailbox. */
#include "tests/support/expect.h"
#include "tests/support/random.h"
#include "tests/tools/firmware/device.h"

#include <signal.h>
#include <string.h>

static device board;

static void boot(void) {
    EXPECT_NO_COMPLAINT(device_start(&board));
}

static void shut_down(void) {
    device_stop(&board);
}

TestSuite(firmware, .init = boot, .fini = shut_down);

#define EXPECT_REPLY(call, wanted, text)                                                                     \
    do {                                                                                                     \
        const lw_reply reply_ = (call);                                                                      \
        EXPECT_FAILURE(reply_.status, reply_.error, wanted, text);                                           \
    } while (0)

static lw_tensor in_window(lw_tensor tensor, uint32_t window) {
    tensor.storage.addr = window_address(window);
    return tensor;
}

static lw_convert_command widening(void) {
    const lw_tensor bytes = in_window(lw_vector(LW_INT8, NULL, 1), 0);
    const lw_tensor words = in_window(lw_vector(LW_INT32, NULL, 1), 1);
    return lw_make_convert(&bytes, &words);
}

static void expect_alive(void) {
    const lw_convert_command command = widening();
    int32_t result;
    const int8_t value = (int8_t)--*device_memory(&board, window_address(0));
    const lw_reply reply = device_call(&board, LW_REQUEST_COMMAND, &command, sizeof command);
    memcpy(&result, device_memory(&board, window_address(1)), sizeof result);
    cr_assert(reply.status == LW_OK && result == value, "%s", reply.error.message);
}

Test(firmware, goes_on_after_malformed_requests) {
    lw_convert_command command = widening();
    EXPECT_REPLY(device_call(&board, LW_REQUEST_COMMAND, &command, 23), LW_INVALID, "command_bytes is 23");
    EXPECT_REPLY(device_call(&board, 77, NULL, 0), LW_INVALID, "request.kind is unknown");
    EXPECT_REPLY(device_call(&board, REQUEST_CONFIGURE, &command, 5), LW_INVALID, "request.bytes");
    command.output.storage.addr = 0x20000000; /* The firmware's own RAM. */
    EXPECT_REPLY(device_call(&board, LW_REQUEST_COMMAND, &command, sizeof command), LW_INVALID,
                 "in none of the context's regions");
    const firmware_settings settings = {.scratch = {0x20000000, 64}};
    EXPECT_REPLY(device_call(&board, REQUEST_CONFIGURE, &settings, offsetof(firmware_settings, aliases)),
                 LW_INVALID, "lies in no window");
    const firmware_run run = {.program = {window_address(3), 4096}};
    EXPECT_REPLY(device_call(&board, REQUEST_RUN, &run, sizeof run), LW_INVALID, "program");
    expect_alive();
}

Test(firmware, goes_on_after_a_bad_ring_index) {
    volatile uint32_t *posted = (volatile uint32_t *)(board.ddr + 64);
    expect_alive();
    *posted = 1000;
    EXPECT_REPLY(device_await(&board), LW_INVALID, "the ring index is 1000");
    expect_alive();
    *posted = 3; /* One request that was never written. */
    EXPECT_REPLY(device_await(&board), LW_INVALID, "request.sequence is");
    expect_alive();
}

Test(firmware, is_reported_when_dead) {
    expect_alive();
    board.timeout = 0.2;
    kill(board.emulator, SIGSTOP);
    EXPECT_REPLY(device_call(&board, 77, NULL, 0), DEVICE_DEAD, "did not answer in time");
    board.timeout = 60;
    kill(board.emulator, SIGKILL);
    EXPECT_REPLY(device_await(&board), DEVICE_DEAD, "QEMU has ended");
}

enum { K = 1000, N = 700 }; /* More bytes of weights than the firmware has RAM. */

/* A fully connected layer in the first three windows, with TFLite's layout. */
static lw_gemm_command large_layer(int32_t *wanted) {
    int8_t *input = (int8_t *)device_memory(&board, window_address(0));
    int8_t *weights = (int8_t *)device_memory(&board, window_address(1));
    rng random = {1};
    rng_fill(&random, input, K);
    rng_fill(&random, weights, (size_t)K * N);
    for (size_t n = 0; n < N; n++)
        for (size_t k = 0; k < K; k++)
            wanted[n] += input[k] * weights[n * K + k];
    const lw_tensor a = in_window(lw_matrix(LW_INT8, NULL, 1, K), 0);
    const lw_tensor b = in_window(lw_strided(LW_INT8, NULL, 2, (int64_t[]){K, N}, (int64_t[]){1, K}), 1);
    const lw_tensor y = in_window(lw_matrix(LW_INT32, NULL, 1, N), 2);
    return lw_make_gemm(&a, &b, NULL, &y);
}

static lw_info expect_result(const lw_gemm_command *command, const int32_t *wanted) {
    uint8_t *output = device_memory(&board, window_address(2));
    memset(output, 0, sizeof(int32_t[N]));
    cr_assert(device_call(&board, LW_REQUEST_COMMAND, command, sizeof *command).status == LW_OK &&
              device_call(&board, REQUEST_QUERY, command, sizeof *command).status == LW_OK);
    cr_expect(memcmp(output, wanted, sizeof(int32_t[N])) == 0);
    return *(const lw_info *)device_memory(&board, INFO_ADDRESS);
}

Test(firmware, reads_large_weights_in_place) {
    static int32_t wanted[N];
    const lw_gemm_command command = large_layer(wanted);
    const lw_info info = expect_result(&command, wanted);
    cr_expect(strcmp(info.kernel, "gemm_2x2_helium") == 0 && info.flags == 0 &&
              info.scratch_bytes < 16 << 10);
}

/* Its kernels step forward from column to column. */
Test(firmware, copies_weights_whose_columns_are_reversed) {
    static int32_t wanted[N], reversed[N];
    lw_gemm_command command = large_layer(wanted);
    cr_assert(lw_slice(&command.weights, 1, N - 1, N, -1, &command.weights, NULL) == LW_OK);
    for (size_t n = 0; n < N; n++)
        reversed[n] = wanted[N - 1 - n];
    cr_expect(expect_result(&command, reversed).flags == LW_INFO_WEIGHTS_PLAIN);
}

Test(firmware, refuses_a_query_about_more_than_it_can_address) {
    const lw_tensor x =
        lw_strided(LW_INT8, NULL, 3, (int64_t[]){1, (int64_t)1 << 32, 2}, (int64_t[]){0, 0, 1});
    const lw_tensor weights = lw_dense(LW_INT8, NULL, 3, (int64_t[]){2, 1, 1});
    const lw_tensor y = lw_dense(LW_INT32, NULL, 3, x.logical.sizes);
    lw_conv_command command = lw_make_conv(&x, &weights, NULL, &y);
    command.groups = 2;
    EXPECT_REPLY(device_call(&board, REQUEST_QUERY, &command, sizeof command), LW_UNSUPPORTED,
                 "output spans 34359738368 bytes");
}

Test(firmware, caps_the_work_of_a_command) {
    static int32_t wanted[N];
    const lw_gemm_command command = large_layer(wanted);
    lw_gemm_command endless = command;
    endless.input.logical.sizes[0] = endless.output.logical.sizes[0] = 8192;
    endless.input.logical.strides_bytes[0] = 0;
    lw_set_scale(&endless.output, 1, 0);
    endless.output.dtype = LW_INT8;
    endless.output.storage.nbytes = WINDOW_BYTES;
    endless.output.logical.strides_bytes[0] = N;
    endless.output.logical.strides_bytes[1] = 1;
    firmware_settings settings = {.work_limit = UINT64_MAX};
    EXPECT_REPLY(device_call_with(&board, &settings, LW_REQUEST_COMMAND, &endless, sizeof endless),
                 LW_UNSUPPORTED, "the work is 5734400000, but context.work_limit is 4294967296");
    settings.work_limit = (uint64_t)K * N - 1;
    EXPECT_REPLY(device_call_with(&board, &settings, REQUEST_PACK, &command, sizeof command), LW_UNSUPPORTED,
                 "work_limit is 699999");
    settings.work_limit++;
    cr_assert(device_call_with(&board, &settings, REQUEST_QUERY, &command, sizeof command).status == LW_OK);
    cr_expect(expect_result(&command, wanted).work == (uint64_t)K * N);
}

Test(firmware, packs_weights) {
    static int32_t wanted[N];
    lw_gemm_command command = large_layer(wanted);
    const lw_info info = expect_result(&command, wanted);
    cr_assert(device_call(&board, REQUEST_PACK, &command, sizeof command).status == LW_OK);
    memset(device_memory(&board, window_address(1)), 0, (size_t)K * N);
    lw_set_packed(&command.weights, NULL, (size_t)info.packed_bytes);
    command.weights = in_window(command.weights, WINDOW_COUNT - 1);
    cr_expect(expect_result(&command, wanted).flags == 0);
}
