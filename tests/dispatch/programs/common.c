#include "common.h"

lw_error said;

void must(lw_status status) {
    if (status != LW_OK)
        cr_assert_fail("%s", said.message);
}

lw_tensor add_tensor(lw_builder *builder, const lw_tensor_spec *spec) {
    lw_tensor handle;
    must(lw_add_tensor(builder, spec, &handle, &said));
    return handle;
}

lw_tensor scaled(lw_tensor tensor, float scale, int32_t zero_point) {
    lw_set_scale(&tensor, scale, zero_point);
    return tensor;
}

void append_copy(lw_builder *builder, const lw_tensor *from, const lw_tensor *to) {
    const lw_convert_command command = lw_make_convert(from, to);
    APPEND(builder, command);
}

loaded load(const void *file, size_t bytes, size_t misalignment) {
    loaded made = {.bytes = bytes};
    made.file = memcpy(guard_alloc_apart(&made.pool, bytes, GUARD_END, misalignment), file, bytes);
    guard_freeze(&made.pool, made.file);
    must(lw_open_program(&made.program, made.file, bytes, &said));
    for (uint32_t i = 0; i < made.program.memory_count; i++) {
        lw_memory_info wanted;
        must(lw_program_memory(&made.program, i, &wanted, &said));
        void *memory = guard_alloc(&made.pool, (size_t)wanted.bytes, GUARD_START);
        must(lw_attach_memory(&made.program, i, memory, (size_t)wanted.bytes, &said));
    }
    return made;
}

static loaded adopt(void *file, size_t bytes) {
    const loaded made = load(file, bytes, 0);
    lw_free_program(file);
    return made;
}

loaded finish(lw_builder *builder) {
    void *file;
    size_t bytes;
    must(lw_build_program(NULL, builder, &file, &bytes, &said));
    lw_free_builder(builder);
    return adopt(file, bytes);
}

loaded rebind(const loaded *from, const char *symbol, int64_t value) {
    void *file;
    size_t bytes;
    must(lw_bind_program(NULL, &from->program, &(lw_symbol){symbol, value}, 1, &file, &bytes, &said));
    return adopt(file, bytes);
}

void unload(loaded *program) {
    if (!guard_intact(&program->pool))
        cr_assert_fail("the program wrote outside its memories");
    guard_release(&program->pool);
}

lw_status run_scheduled(const lw_context *context, const lw_program *program, const lw_schedule *schedule) {
    void *memories[LW_MAX_MEMORIES];
    for (uint32_t i = 0; i < program->memory_count; i++)
        memories[i] = program->regions[1 + i].local;
    return lw_run_schedule(context, schedule, memories, program->memory_count, NULL, &said);
}

lw_tensor_info info_of(const loaded *program, const char *name) {
    lw_tensor_info info;
    must(lw_program_tensor(&program->program, lw_find_tensor(&program->program, name), &info, &said));
    return info;
}

void *data_of(const loaded *program, const char *name) {
    const lw_storage storage = info_of(program, name).tensor.storage;
    return (void *)(uintptr_t)(storage.addr + (uint64_t)storage.storage_offset_bytes);
}
