/* Stands between every Criterion test and lw_execute. With LANEWISE_TEST_FIRMWARE set, it also runs each
 * command on the firmware, which must give the host's status, message and bytes.
 *
 * A first run on the host finds, through region hooks, the memory that the command touches. That is copied
 * to the windows of shared DDR, flush against their ends, and keeps its addresses as bus addresses. Emulation
 * is slow, so commands that touch more than MAX_BYTES are left out, and after its first ALWAYS commands
 * a test has ever fewer mirrored. */
#include "tests/support/prepared.h"
#include "tests/support/random.h"
#include "tests/tools/firmware/device.h"

#include <criterion/criterion.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/uio.h>
#include <unistd.h>

enum {
    ALWAYS = 40,
    MAX_REGIONS = 80,
    MAX_BYTES = 48 << 10,
    SCRATCH_WINDOW = WINDOW_COUNT - 1,
    MARGIN = 64,
    FILL = 0x3d
};

/* Ranges of the host's memory; `address` is the command's name for one. */
typedef struct span {
    uint8_t *start;
    size_t bytes;
    uint64_t address;
    uint8_t *before; /* If it is written. */
    uint32_t copy;   /* Its address in DDR. */
} span;

static struct {
    device board;
    rng random;
    span spans[MAX_ALIASES];
    size_t span_count, total_bytes;
    int64_t calls;
    bool too_big;
    firmware_settings settings;
} mirror;

// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the linker's names for --wrap
lw_status __real_lw_execute(const lw_context *, const void *, size_t, lw_error *);
lw_status __wrap_lw_execute(const lw_context *, const void *, size_t, lw_error *);

/* Tests may describe storage that is not all there, which memcpy would crash on. */
static bool is_readable(void *start, size_t bytes) {
    static uint8_t sink[MAX_BYTES];
    return process_vm_readv(getpid(), &(struct iovec){sink, bytes}, 1, &(struct iovec){start, bytes}, 1, 0) ==
           (ssize_t)bytes;
}

static void *note_range(void *user, uint64_t address, uint64_t bytes, int writing) {
    const lw_region *region = user;
    uint8_t *start =
        (uint8_t *)((uintptr_t)region->local + (address - region->address)); // NOLINT(performance-*)
    mirror.too_big |= bytes > MAX_BYTES || (mirror.total_bytes += bytes) > MAX_BYTES ||
                      mirror.span_count == MAX_ALIASES || !is_readable(start, bytes);
    if (mirror.too_big)
        return NULL;
    span *added = &mirror.spans[mirror.span_count++];
    *added = (span){start, bytes, address, writing ? malloc(bytes + 1) : NULL, 0};
    if (added->before)
        memcpy(added->before, start, bytes);
    return start;
}

/* False if the command cannot be mirrored. */
static bool run_on_host(const lw_context *given, const void *command, size_t bytes, lw_reply *reply) {
    static const lw_region everything = {.bytes = UINT64_MAX, .writable = 1};
    const bool has_regions = given && given->struct_size == sizeof *given && given->region_count;
    const lw_region *originals = has_regions ? given->regions : &everything;
    const size_t count = has_regions ? given->region_count : 1;
    lw_region regions[MAX_REGIONS];
    if (!originals || count > MAX_REGIONS || !command || bytes > mirror.board.mailbox.capacity)
        return false;
    for (size_t i = 0; i < count; i++) {
        if (originals[i].acquire || originals[i].release)
            return false;
        regions[i] = originals[i];
        regions[i].acquire = note_range;
        regions[i].user = &regions[i];
    }
    const lw_context context = {.struct_size = sizeof context, .regions = regions, .region_count = count};
    reply->status = __real_lw_execute(&context, command, bytes, &reply->error);
    /* The firmware has other regions, and a copy of the command. */
    const char *message = reply->error.message;
    return !mirror.too_big && !strstr(message, "region") && !strstr(message, "overlaps the command");
}

static int by_start(const void *a, const void *b) {
    const uintptr_t first = (uintptr_t)((const span *)a)->start, second = (uintptr_t)((const span *)b)->start;
    return (first > second) - (first < second);
}

/* A place for `bytes`. The first ones have a window each, and touch one of its ends. */
static uint32_t find_room(uint32_t index, size_t bytes, uint32_t *used) {
    if (index < SCRATCH_WINDOW - 1)
        return window_address(index) + (rng_chance(&mirror.random, 70) ? WINDOW_BYTES - (uint32_t)bytes : 0);
    *used += (uint32_t)bytes + 2 * MARGIN;
    return window_address(SCRATCH_WINDOW - 1) + *used - (uint32_t)bytes - MARGIN;
}

/* Spans that overlap on the host overlap alike in DDR. */
static void place_spans(void) {
    span *spans = mirror.spans;
    qsort(spans, mirror.span_count, sizeof *spans, by_start);
    uint32_t groups = 0, used = 0;
    for (size_t first = 0, next; first < mirror.span_count; first = next) {
        const uint8_t *start = spans[first].start, *end = start + spans[first].bytes;
        for (next = first + 1; next < mirror.span_count && spans[next].start < end; next++)
            end = spans[next].start + spans[next].bytes > end ? spans[next].start + spans[next].bytes : end;
        const uint32_t room = find_room(groups++, (size_t)(end - start), &used);
        for (size_t i = first; i < next; i++) {
            spans[i].copy = room + (uint32_t)(spans[i].start - start);
            mirror.settings.aliases[i] =
                (firmware_alias){spans[i].address, {spans[i].copy, (uint32_t)spans[i].bytes}};
        }
    }
    mirror.settings.alias_count = (uint32_t)mirror.span_count;
}

/* Memory as it was before the host's run, between margins. */
static void upload(void) {
    for (int step = 0; step < 3; step++) {
        for (const span *each = mirror.spans; each < mirror.spans + mirror.span_count; each++) {
            uint8_t *copy = device_memory(&mirror.board, each->copy);
            if (step == 0)
                memset(copy - MARGIN, FILL, each->bytes + (size_t)2 * MARGIN);
            else if (step == 1 || each->before)
                memcpy(copy, step == 1 ? each->start : each->before, each->bytes);
        }
    }
}

static bool is_in_a_span(uint32_t address) {
    for (size_t i = 0; i < mirror.span_count; i++)
        if (address - mirror.spans[i].copy < mirror.spans[i].bytes)
            return true;
    return false;
}

/* Which NaN arithmetic makes is left open: x86 sets its sign, and Arm does not. `top` is a float's last byte.
 */
static bool is_the_other_nan(const uint8_t *top, uint8_t wanted) {
    const int upper_half = (*top & 0x7f) << 8 | top[-1];
    return (*top ^ wanted) == 0x80 && (upper_half == 0x7fc0 || upper_half == 0x7e00);
}

static const char *compare_memory(void) {
    static char text[128];
    for (const span *each = mirror.spans; each < mirror.spans + mirror.span_count; each++) {
        const uint8_t *copy = device_memory(&mirror.board, each->copy);
        for (ptrdiff_t i = -MARGIN; i < (ptrdiff_t)each->bytes + MARGIN; i++) {
            const bool inside = (size_t)i < each->bytes;
            const uint8_t wanted = inside ? each->start[i] : FILL;
            if (copy[i] == wanted ||
                (inside ? is_the_other_nan(&copy[i], wanted) : is_in_a_span(each->copy + (uint32_t)i)))
                continue;
            snprintf(text, sizeof text, "byte %td of %zu is 0x%02x, not 0x%02x", i, each->bytes, copy[i],
                     wanted);
            return text;
        }
    }
    return NULL;
}

/* Asks for the scratch under a random budget, and gives exactly that much. */
static lw_reply run_on_firmware(const void *command, size_t bytes, lw_info *info, uint64_t *stack) {
    firmware_settings *settings = &mirror.settings;
    settings->scalar = rng_chance(&mirror.random, 15);
    settings->float_mode = rng_chance(&mirror.random, 30) ? (uint32_t)rng_next(&mirror.random) : 0;
    settings->scratch = (firmware_range){window_address(SCRATCH_WINDOW), WINDOW_BYTES};
    settings->scratch_budget = (uint32_t)RNG_PICK(&mirror.random, 0, 6 << 10, 12 << 10, 32 << 10);
    lw_reply reply = device_call_with(&mirror.board, settings, REQUEST_QUERY, command, bytes);
    if (reply.status == LW_NO_MEMORY) {
        settings->scratch_budget = 0;
        reply = device_call_with(&mirror.board, settings, REQUEST_QUERY, command, bytes);
    }
    *stack = reply.values[VALUE_STACK_BYTES];
    if (reply.status == LW_OK) {
        memcpy(info, device_memory(&mirror.board, INFO_ADDRESS), sizeof *info);
        settings->scratch.bytes = (uint32_t)info->scratch_bytes;
        settings->scratch.address += WINDOW_BYTES - settings->scratch.bytes;
        memset(device_memory(&mirror.board, settings->scratch.address), FILL, settings->scratch.bytes);
    }
    if (reply.status != DEVICE_DEAD)
        reply = device_call_with(&mirror.board, settings, LW_REQUEST_COMMAND, command, bytes);
    if (reply.values[VALUE_STACK_BYTES] > *stack)
        *stack = reply.values[VALUE_STACK_BYTES];
    return reply;
}

/* A line for each command: its op_type, the bytes of stack, and the kernel. */
static void log_call(unsigned op_type, uint64_t stack, const char *kernel) {
    const char *path = getenv("LANEWISE_TEST_FIRMWARE_LOG");
    FILE *log = path ? fopen(path, "a") : NULL;
    if (!log)
        return;
    fprintf(log, "%u %llu %s\n", op_type, (unsigned long long)stack, kernel);
    fclose(log);
}

/* What takes a library that firmware lacks or more than it can address, and what its build leaves out. */
static bool is_beyond_firmware(const lw_reply *reply, bool trimmed) {
    return reply->status == LW_UNSUPPORTED && (trimmed || strstr(reply->error.message, "SLEEF") ||
                                               strstr(reply->error.message, "this build leaves") ||
                                               strstr(reply->error.message, "this target can address"));
}

/* A build without `integer_functions` takes these for invalid, as it checks for 8 bits. */
static bool needs_integer_functions(const void *command, size_t bytes) {
    union {
        lw_binary_command binary;
        lw_row_command row;
    } block = {0};
    memcpy(&block, command, bytes < sizeof block ? bytes : sizeof block);
    const lw_binary_command *binary = &block.binary;
    const unsigned type = binary->header.op_type;
    if (type == LW_OP_BINARY)
        return binary->function > LW_BINARY_MULTIPLY || lw_dtype_bytes(binary->a.dtype) > 1 ||
               lw_dtype_bytes(binary->b.dtype) > 1 || lw_dtype_bytes(binary->output.dtype) > 1;
    if (type == LW_OP_SOFTMAX &&
        (block.row.function || block.row.reserved || block.row.softmax.output.dtype == LW_INT16))
        return true;
    return (type == LW_OP_SOFTMAX || type == LW_OP_POOL || type == LW_OP_ACTIVATION) &&
           binary->a.dtype == LW_INT16;
}

static const char *compare(const void *command, size_t bytes, const lw_reply *wanted) {
    static char text[1024];
    lw_info info = {.kernel = "refused"};
    lw_header header = {0};
    uint64_t stack;
    place_spans();
    upload();
    const lw_reply reply = run_on_firmware(command, bytes, &info, &stack);
    const bool trimmed = strstr(reply.error.message, "this build has no messages");
    const bool has_fewer = getenv("LANEWISE_TEST_TRIMMED");
    if (is_beyond_firmware(&reply, has_fewer) ||
        (has_fewer && reply.status == LW_INVALID && needs_integer_functions(command, bytes))) {
        log_call(0, 0, "unsupported");
        return NULL;
    }
    if (reply.status != wanted->status ||
        (!trimmed && strcmp(reply.error.message, wanted->error.message) != 0)) {
        snprintf(text, sizeof text, "%s gave %d \"%s\", not %d \"%s\"", info.kernel, (int)reply.status,
                 reply.error.message, (int)wanted->status, wanted->error.message);
        return text;
    }
    if (bytes >= sizeof header)
        memcpy(&header, command, sizeof header);
    log_call(header.op_type, stack, info.kernel);
    /* Damaged packed weights may give other numbers on each tier. They only must not fault. */
    const char *difference = strcmp(criterion_current_suite->name, "damage") == 0 ? NULL : compare_memory();
    if (difference)
        snprintf(text, sizeof text, "%s, with a budget of %u: %s", info.kernel,
                 (unsigned)mirror.settings.scratch_budget, difference);
    return difference ? text : NULL;
}

static const char *check(const lw_context *context, const void *command, size_t bytes) {
    const char *complaint = mirror.board.ddr ? NULL : device_start(&mirror.board);
    lw_reply wanted = {0};
    mirror.too_big = false;
    mirror.total_bytes = 0;
    const bool chosen = rng_between(&mirror.random, 0, mirror.calls++) < ALWAYS;
    if (!complaint && chosen && run_on_host(context, command, bytes, &wanted))
        complaint = compare(command, bytes, &wanted);
    else
        log_call(0, 0, "left_out");
    while (mirror.span_count) {
        const span *last = &mirror.spans[--mirror.span_count];
        if (last->before && wanted.status == LW_OK)
            memcpy(last->start, last->before, last->bytes);
        free(last->before);
    }
    return complaint;
}

lw_status __wrap_lw_execute(const lw_context *context, const void *command, size_t bytes, lw_error *error) {
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    if (getenv("LANEWISE_TEST_FIRMWARE")) {
        pthread_mutex_lock(&lock);
        const char *complaint = check(context, command, bytes);
        pthread_mutex_unlock(&lock);
        if (complaint)
            cr_assert_fail("on the firmware, %s", complaint);
    }
    return (goes_through_prepared(context) ? execute_prepared : __real_lw_execute)(context, command, bytes,
                                                                                   error);
}
// NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)
