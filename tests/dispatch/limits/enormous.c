/* Tiny blocks that describe enormous jobs. Each call runs in a process with little memory and CPU time. Its
 * outputs claim storage that is not there, so starting on the job would also be a crash. */
#include "tests/dispatch/limits/samples.h"
#include "tests/support/expect.h"
#include "tests/support/tiers.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#define BIG(power) ((int64_t)1 << (power))
#define LIST(...) sizeof((int64_t[]){__VA_ARGS__}) / sizeof(int64_t), ((int64_t[]){__VA_ARGS__})
/* An input of one byte, and an output that lies far above it. */
#define REPEATED(...) lw_strided(LW_INT8, bytes, LIST(__VA_ARGS__), (int64_t[LW_MAX_RANK]){0})
#define OUTPUT(dtype, ...) unmapped(lw_dense(dtype, NULL, LIST(__VA_ARGS__)))
#define EXPECT(command, limit, status, text) expect_quickly(&(command), sizeof(command), limit, status, text)

enum { CPU_SECONDS = 5, SPARE_BYTES = 64 << 20, SMALL_LIMIT = 1 << 24 };

static int8_t bytes[4];

static lw_tensor unmapped(lw_tensor tensor) {
    tensor.storage.addr = (uint64_t)BIG(56);
    return tensor;
}

/* What the process has mapped so far, a sanitizer's shadow for one, does not count. */
static void set_caps(void) {
    char pages[32] = "";
    FILE *file = fopen("/proc/self/statm", "r");
    if (!file || !fgets(pages, sizeof pages, file) || fclose(file))
        _exit(2);
    const rlim_t memory = strtoull(pages, NULL, 10) * (rlim_t)sysconf(_SC_PAGESIZE) + SPARE_BYTES;
    if (setrlimit(RLIMIT_CPU, &(struct rlimit){CPU_SECONDS, CPU_SECONDS}) ||
        setrlimit(RLIMIT_AS, &(struct rlimit){memory, memory}))
        _exit(2);
}

/* With 32-bit pointers, most of these outputs are refused sooner, for their size. */
static bool is_too_wide(lw_status found, const lw_error *error) {
    return SIZE_MAX == UINT32_MAX && found == LW_UNSUPPORTED && strstr(error->message, "can address");
}

static void require(lw_status found, const lw_error *error, lw_status status, const char *text) {
    if (status == LW_OK ? found == LW_OK
                        : (found == status && strstr(error->message, text)) || is_too_wide(found, error))
        return;
    dprintf(STDERR_FILENO, "wanted \"%s\", but the status is %d: %s\n", text, (int)found,
            found ? error->message : "");
    _exit(1);
}

/* Packing goes by the weights alone, so there any refusal will do, and so will quick success. */
static void call_on_every_tier(const void *command, size_t size, uint64_t limit, lw_status status,
                               const char *text) {
    static uint8_t packed[1 << 16];
    FOR_EACH_TIER (context) {
        lw_error error;
        context.work_limit = limit;
        require(lw_query(&context, command, size, NULL, &error), &error, status, text);
        require(lw_execute(&context, command, size, &error), &error, status, text);
        lw_pack_weights(&context, command, size, packed, sizeof packed, NULL);
    }
}

static void expect_quickly(const void *command, size_t size, uint64_t limit, lw_status status,
                           const char *text) {
    int ending;
    const pid_t child = fork();
    if (child == 0) {
        set_caps();
        call_on_every_tier(command, size, limit, status, text);
        _exit(0);
    }
    cr_assert(child > 0 && waitpid(child, &ending, 0) == child);
    cr_expect(ending == 0, "the process for \"%s\" ended with 0x%x", text, (unsigned)ending);
}

static lw_gemm_command gemm(int64_t batch, int64_t m, int64_t k, int64_t n) {
    const lw_tensor a = REPEATED(batch, m, k), b = REPEATED(k, n), y = OUTPUT(LW_INT32, batch, m, n);
    return lw_make_gemm(&a, &b, NULL, &y);
}

Test(enormous, products_of_zero_strides) {
    lw_gemm_command command = gemm(1, BIG(20), BIG(15), BIG(20));
    EXPECT(command, 0, LW_UNSUPPORTED, "more work than the limit of 2^48");
    command = gemm(1, BIG(10), BIG(15), BIG(10));
    EXPECT(command, SMALL_LIMIT, LW_UNSUPPORTED, "the work is 34359738368");
    command = gemm(1, 1, BIG(40), 1);
    EXPECT(command, 0, LW_UNSUPPORTED, "the limit of 2^23 terms");
    command = gemm(1, 1, 1, BIG(30) + 1);
    EXPECT(command, 0, LW_UNSUPPORTED, "2^30 output channels");
    command = gemm(BIG(25), BIG(24), 1, 0);
    EXPECT(command, 0, LW_INVALID, "2^48 elements");
}

Test(enormous, empty_outputs) {
    lw_gemm_command command = gemm(BIG(48), BIG(48), 0, 0);
    EXPECT(command, 1, LW_OK, "no columns");
    command = gemm(0, BIG(48), BIG(15), BIG(30));
    EXPECT(command, SMALL_LIMIT, LW_UNSUPPORTED, "the work is 35184372088832");
    command = gemm(1, 0, 0, BIG(30));
    command.bias = lw_strided(LW_INT32, bytes, LIST(BIG(30)), (int64_t[]){0});
    EXPECT(command, SMALL_LIMIT, LW_UNSUPPORTED, "the work is 1073741824");

    const lw_tensor from = REPEATED(BIG(48), 0, BIG(48)), to = OUTPUT(LW_INT8, BIG(48), 0, BIG(48));
    const lw_convert_command convert = lw_make_convert(&from, &to);
    const lw_binary_command add = lw_make_binary(LW_BINARY_ADD, &from, &from, &to);
    EXPECT(convert, 1, LW_OK, "an empty conversion");
    EXPECT(add, 1, LW_OK, "an empty sum");
}

static lw_conv_command conv(int64_t in, int64_t kernel, int64_t out, int64_t channels) {
    const lw_tensor x = REPEATED(1, in, in, channels), y = OUTPUT(LW_INT32, 1, out, out, 1);
    const lw_tensor weights = REPEATED(1, kernel, kernel, channels);
    return lw_make_conv(&x, &weights, NULL, &y);
}

Test(enormous, padding_and_windows) {
    lw_conv_command command = conv(1, 3, BIG(23) - 1, 1);
    command.pad_before[0] = command.pad_before[1] = BIG(23);
    EXPECT(command, 0, LW_UNSUPPORTED, "more work than the limit of 2^48");
    command = conv(1, BIG(20), 1, 1);
    command.pad_after[0] = command.pad_after[1] = BIG(20) - 1;
    EXPECT(command, 0, LW_UNSUPPORTED, "K = 1099511627776");

    const lw_tensor pixel = REPEATED(1, 1, 1, 1);
    lw_transposed_conv_command transposed = {conv(2, 1, BIG(22) + 1, 1), {0}, 0};
    transposed.conv.header.op_type = LW_OP_TRANSPOSED_CONV;
    transposed.conv.stride[0] = transposed.conv.stride[1] = BIG(22);
    EXPECT(transposed, SMALL_LIMIT, LW_UNSUPPORTED, "work_limit");

    const lw_tensor image = REPEATED(1, BIG(12), BIG(12), 1), mean = OUTPUT(LW_INT8, 1, 1, 1, 1);
    const lw_pool_command global = lw_make_pool(LW_POOL_AVERAGE, &image, &mean);
    EXPECT(global, 0, LW_UNSUPPORTED, "16777216 positions");
    const lw_tensor wide = REPEATED(1, BIG(20), BIG(20), 2), two = OUTPUT(LW_INT8, 1, 1, 1, 2);
    lw_pool_command corners = lw_make_pool(LW_POOL_MAX, &wide, &two);
    corners.window[0] = corners.window[1] = 2;
    corners.dilation[0] = corners.dilation[1] = BIG(20) - 1;
    EXPECT(corners, SMALL_LIMIT, LW_UNSUPPORTED, "the work is 2199023255552");

    lw_convert_command padded = lw_make_convert(&pixel, &mean);
    padded.output.physical_kind = LW_TILED;
    padded.output.physical.tiled =
        (lw_tiled_view){.rank = 4, .tile_sizes = {BIG(30)}, .flags = LW_FULL_TILES};
    padded.output.storage.nbytes = UINT64_MAX;
    EXPECT(padded, SMALL_LIMIT, LW_UNSUPPORTED, "the work is 1073741825");
    padded.output.physical.tiled.tile_sizes[1] = BIG(30);
    EXPECT(padded, 0, LW_INVALID, "2^48 bytes");
}

/* A few taps, however far apart, are a small job. */
Test(enormous, dilation_and_stride_cost_nothing) {
    static int32_t result[4];
    lw_conv_command command = conv(BIG(23) + 1, 3, 1, 2);
    command.output.storage.addr = (uintptr_t)result;
    command.dilation[0] = command.dilation[1] = BIG(22);
    EXPECT(command, 18, LW_OK, "a wide dilation");
    command = conv(BIG(23) + 1, 1, 2, 2);
    command.output.storage.addr = (uintptr_t)result;
    command.stride[0] = command.stride[1] = BIG(23);
    EXPECT(command, 8, LW_OK, "a long stride");
    command = conv(BIG(40), BIG(40), 1, 0);
    command.output.storage.addr = (uintptr_t)result;
    EXPECT(command, 1, LW_OK, "a window without channels");
}

Test(enormous, pictures) {
    lw_tensor frame = REPEATED(1, 1);
    frame.dtype = LW_UINT8;
    const lw_tensor largest = OUTPUT(LW_UINT8, BIG(15), BIG(15)), beyond = OUTPUT(LW_UINT8, 1, BIG(22) + 1);
    lw_preproc_command command = lw_make_preproc(&frame, &largest);
    EXPECT(command, SMALL_LIMIT, LW_UNSUPPORTED, "work_limit");
    command.resize_width = INT32_MAX;
    EXPECT(command, 0, LW_UNSUPPORTED, "the most is 2^22");
    command = lw_make_preproc(&frame, &beyond);
    EXPECT(command, 0, LW_UNSUPPORTED, "from 1 to 2^22");
}
