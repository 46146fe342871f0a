/* The reference firmware: it serves a mailbox in shared DDR. */
#include "board.h"

#include <string.h>

#define TRY(call)                                                                                            \
    do {                                                                                                     \
        const lw_status tried = (call);                                                                      \
        if (tried != LW_OK)                                                                                  \
            return tried;                                                                                    \
    } while (0)

enum { SCRATCH_BYTES = 32 << 10, ARENA_BYTES = 128 << 10 };

static union {
    lw_detessdequant_command longest;
    firmware_settings settings;
    firmware_run run;
} body;

static uint8_t scratch[SCRATCH_BYTES];
static _Alignas(64) uint8_t arena[ARENA_BYTES];
static lw_region regions[MAX_ALIASES];
static lw_context context;
static uint32_t float_mode;

static lw_status refuse(lw_error *error, const char *message) {
    memcpy(error->message, message, strlen(message) + 1);
    return LW_INVALID;
}

/* NULL unless the range lies within a window. */
static void *locate(firmware_range range) {
    for (uint32_t i = 0; i < WINDOW_COUNT; i++) {
        const uint32_t offset = range.address - window_address(i);
        if (offset <= WINDOW_BYTES && range.bytes <= WINDOW_BYTES - offset)
            return at_bus_address(range.address);
    }
    return NULL;
}

static void add_region(uint64_t address, firmware_range range) {
    regions[context.region_count++] =
        (lw_region){.address = address, .bytes = range.bytes, .local = locate(range), .writable = 1};
}

static lw_status configure(const firmware_settings *settings, size_t bytes, lw_error *error) {
    const size_t head = offsetof(firmware_settings, aliases);
    if (bytes < head || settings->alias_count > MAX_ALIASES ||
        bytes != head + settings->alias_count * sizeof(firmware_alias))
        return refuse(error, "firmware: request.bytes does not match the settings and their alias_count");
    if (settings->scratch.address && !locate(settings->scratch))
        return refuse(error, "firmware: settings.scratch lies in no window");
    for (uint32_t i = 0; i < settings->alias_count; i++)
        if (!locate(settings->aliases[i].range))
            return refuse(error, "firmware: one of settings.aliases lies in no window");

    const int shared = settings->scratch.address != 0;
    float_mode = settings->float_mode;
    context = (lw_context){.struct_size = sizeof context,
                           .scratch = shared ? locate(settings->scratch) : scratch,
                           .scratch_bytes = shared ? settings->scratch.bytes : sizeof scratch,
                           .scratch_budget = shared ? settings->scratch_budget : sizeof scratch,
                           .isa = settings->scalar ? "scalar" : NULL,
                           .regions = regions,
                           .work_limit = settings->work_limit && settings->work_limit < MAX_WORK
                                             ? settings->work_limit
                                             : MAX_WORK};
    for (uint32_t i = 0; i < settings->alias_count; i++)
        add_region(settings->aliases[i].address, settings->aliases[i].range);
    for (uint32_t i = 0; settings->alias_count == 0 && i < WINDOW_COUNT; i++)
        add_region(window_address(i), (firmware_range){window_address(i), WINDOW_BYTES});
    return LW_OK;
}

static lw_status run_command(const lw_request *request, uint64_t *values, lw_error *error) {
    lw_status status;
    start_meter(float_mode);
    if (request->kind == REQUEST_QUERY)
        status = lw_query(&context, &body, request->bytes, at_bus_address(INFO_ADDRESS), error);
    else if (request->kind == REQUEST_PACK)
        status = lw_pack_weights(&context, &body, request->bytes,
                                 at_bus_address(window_address(WINDOW_COUNT - 1)), WINDOW_BYTES, error);
    else
        status = lw_execute(&context, &body, request->bytes, error);
    stop_meter(&values[VALUE_TICKS], &values[VALUE_STACK_BYTES]);
    return status;
}

/* Gives a program its memories out of the arena. */
static lw_status attach(lw_program *program, uint64_t *used, lw_error *error) {
    for (uint32_t i = 0; i < program->memory_count; i++) {
        lw_memory_info memory;
        TRY(lw_program_memory(program, i, &memory, error));
        const uint64_t start = *used + (-((uintptr_t)arena + *used) & (memory.alignment - 1));
        if (start > sizeof arena || memory.bytes > sizeof arena - start)
            return refuse(error, "firmware: the program's memories do not fit in 128 KiB");
        TRY(lw_attach_memory(program, i, arena + start, (size_t)memory.bytes, error));
        *used = start + memory.bytes;
    }
    return LW_OK;
}

/* Copies the storage of each input in, or of each output out. */
static lw_status exchange(const lw_program *program, uint32_t kind, firmware_range range, lw_error *error) {
    uint8_t *shared = locate(range);
    uint32_t index;
    for (uint32_t n = 0; (index = lw_nth_tensor(program, kind, n)) != LW_NO_INDEX; n++) {
        lw_tensor_info info;
        TRY(lw_program_tensor(program, index, &info, error));
        if (!shared || info.tensor.storage.nbytes > range.bytes)
            return refuse(error, "firmware: run.inputs or run.outputs is too short, or lies in no window");
        const size_t bytes = (size_t)info.tensor.storage.nbytes;
        void *own = (void *)(uintptr_t)info.tensor.storage.addr;
        memcpy(kind == LW_TENSOR_INPUT ? own : shared, kind == LW_TENSOR_INPUT ? shared : own, bytes);
        shared += bytes;
        range.bytes -= bytes;
    }
    return LW_OK;
}

/* The prepared program takes what its memories leave of the arena. It is NULL if that is too little. */
static lw_status load(lw_program *program, firmware_range file, void **prepared, uint64_t *used,
                      lw_error *error) {
    TRY(lw_open_program(program, locate(file), file.bytes, error));
    TRY(attach(program, used, error));
    const size_t start = ((size_t)*used + 7) & ~(size_t)7;
    const lw_status status =
        lw_prepare_program(&context, program, arena + start, sizeof arena - start, NULL, error);
    *prepared = status == LW_OK ? arena + start : NULL;
    return status == LW_NO_MEMORY ? LW_OK : status;
}

static lw_status run_program(const lw_request *request, uint64_t *values, lw_error *error) {
    static lw_program program;
    const firmware_run *run = &body.run;
    void *prepared;
    lw_info info;
    if (request->bytes != sizeof *run || !locate(run->program))
        return refuse(error,
                      "firmware: request.bytes is not that of a run, or run.program lies in no window");
    start_meter(float_mode);
    lw_status status = load(&program, run->program, &prepared, &values[VALUE_ARENA_BYTES], error);
    stop_meter(&values[VALUE_TICKS], &values[VALUE_STACK_BYTES]);
    if (status != LW_OK || request->kind == REQUEST_OPEN)
        return status;
    TRY(lw_query_program(&context, &program, &info, error));
    values[VALUE_SCRATCH_BYTES] = info.scratch_bytes;
    TRY(exchange(&program, LW_TENSOR_INPUT, run->inputs, error));
    start_meter(float_mode);
    status = prepared ? lw_run_prepared_program(prepared, error) : lw_run_program(&context, &program, error);
    stop_meter(&values[VALUE_TICKS], &values[VALUE_STACK_BYTES]);
    if (locate(run->dump))
        memcpy(locate(run->dump), arena, run->dump.bytes < sizeof arena ? run->dump.bytes : sizeof arena);
    return status == LW_OK ? exchange(&program, LW_TENSOR_OUTPUT, run->outputs, error) : status;
}

static lw_status handle(const lw_request *request, uint64_t *values, lw_error *error) {
    switch (request->kind) {
    case LW_REQUEST_COMMAND:
    case REQUEST_QUERY:
    case REQUEST_PACK:
        return run_command(request, values, error);
    case REQUEST_CONFIGURE:
        return configure(&body.settings, request->bytes, error);
    case REQUEST_RUN:
    case REQUEST_OPEN:
        return run_program(request, values, error);
    default:
        return refuse(error, "firmware: request.kind is unknown");
    }
}

int main(void) {
    lw_mailbox mailbox;
    lw_error error;
    protect_memory();
    if (configure(&body.settings, offsetof(firmware_settings, aliases), &error) != LW_OK ||
        lw_create_mailbox(&mailbox, shared_memory, MAILBOX_BYTES, sizeof body, &error) != LW_OK)
        halt(error.message);
    for (;;) {
        lw_request request;
        uint64_t values[4] = {0};
        if (lw_take_request(&mailbox, &body, &request))
            lw_answer_request(&mailbox, handle(&request, values, &error), values, &error);
        else
            idle();
    }
}
