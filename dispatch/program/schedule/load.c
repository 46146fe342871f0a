/* lw_schedule_program. Buffer m is memory m, and buffer memory_count + t is tensor t, if that is a root that
 * moves to the arena. The file stays untrusted: lw_add_instruction holds addresses within their buffers, and
 * all others go through the file's region, which is read-only. */
#include "abi/base/checked.h"
#include "abi/formats/program/format.h"
#include "dispatch/program/schedule/schedule.h"

#include <stdlib.h>

/* Where the file has put a tensor. A root stands for its aliases too. */
typedef struct stored_place {
    uint64_t address;
    uint32_t root;
    uint32_t values; /* A constant's offset in the file, or 0. */
    bool stays;      /* The caller can see it, or relies on where it lies. */
} stored_place;

typedef struct loader {
    const lw_program *program;
    stored_place *places;
    uint64_t *buffer_bytes;
} loader;

/* The memory that an address lies in, or a number past the last. */
static uint64_t memory_at(uint64_t address) {
    return (address >> LW_REGION_SHIFT) - 2;
}

/* Lets the root's buffer hold these bytes too, if they lie in a memory. */
static void cover(const loader *self, uint32_t root, uint64_t address, uint64_t bytes) {
    stored_place *place = &self->places[root];
    uint64_t *size = &self->buffer_bytes[self->program->memory_count + root];
    if (memory_at(address) >= self->program->memory_count)
        return;
    if (memory_at(address) != memory_at(place->address) || address < place->address)
        place->stays = true;
    else if (address - place->address + bytes > *size)
        *size = address - place->address + bytes;
}

static void find_buffers(const loader *self) {
    const lw_program *program = self->program;
    for (uint32_t i = 0; i < program->memory_count; i++) {
        lw_memory_record memory;
        lw_read_record(program, LW_MEMORIES, i, &memory);
        self->buffer_bytes[i] = memory.bytes;
    }
    for (uint32_t i = 0; i < program->tensor_count; i++) {
        lw_tensor_record record;
        lw_tensor tensor;
        lw_read_record(program, LW_TENSORS, i, &record);
        memcpy(&tensor, lw_program_file(program) + record.descriptor, sizeof tensor);
        const uint32_t root = record.alias_of == LW_NO_INDEX ? i : self->places[record.alias_of].root;
        const uint64_t array_bytes = (uint64_t)tensor.quant.param_count * 4;
        self->places[i] = (stored_place){tensor.storage.addr, root,
                                         record.kind == LW_TENSOR_CONSTANT ? record.data : 0, false};
        self->places[root].stays |=
            record.kind != LW_TENSOR_SCRATCH || (record.flags & LW_TENSOR_FIXED_OFFSET);
        cover(self, root, tensor.storage.addr, tensor.storage.nbytes);
        if (lw_has_arrays(&tensor)) {
            cover(self, root, tensor.quant.scale_addr, array_bytes);
            cover(self, root, tensor.quant.zero_point_addr, array_bytes);
        }
    }
}

/* A command on its way to becoming an instruction. */
typedef struct relocation {
    uint32_t buffers[LW_MAX_INSTRUCTION_BUFFERS], count;
} relocation;

/* Turns an address in a memory into one in an LW_BUFFER. A tensor and its arrays share their entry of the
 * list, which starts at `first`. An address that cannot be expressed stays, and the file's region refuses it.
 */
static void relocate(const loader *self, uint32_t tensor, relocation *list, uint32_t first,
                     uint64_t *address) {
    const uint32_t root = self->places[tensor].root, memories = self->program->memory_count;
    const stored_place *place = &self->places[root];
    if (memory_at(*address) >= memories)
        return;
    /* A constant is read from the file rather than from its copy, so that it can be prepared. */
    if (place->values) {
        *address += lw_region_address(0) + place->values - place->address;
        return;
    }
    const uint32_t buffer = place->stays ? (uint32_t)memory_at(*address) : memories + root;
    const uint64_t offset = place->stays ? lw_offset_in_region(*address) : *address - place->address;
    uint32_t use = first;
    while (use < list->count && list->buffers[use] != buffer)
        use++;
    if (use == LW_MAX_INSTRUCTION_BUFFERS || offset >= LW_BUFFER_SPAN)
        return;
    list->buffers[use] = buffer;
    list->count += use == list->count;
    *address = LW_BUFFER(use) + offset;
}

static lw_status add_command(const loader *self, lw_schedule *schedule, uint32_t index,
                             const lw_report *report) {
    lw_command_record record;
    lw_read_record(self->program, LW_COMMANDS, index, &record);
    uint8_t *block = malloc(record.block_bytes);
    if (!block)
        return LW_OUT_OF_MEMORY(report);
    memcpy(block, lw_program_file(self->program) + record.block, record.block_bytes);
    relocation list = {0};
    for (uint32_t i = 0; i < record.use_count; i++) {
        const lw_use use = lw_read_use(self->program, &record, i);
        const uint32_t first = list.count;
        lw_tensor tensor;
        memcpy(&tensor, block + use.offset, sizeof tensor);
        tensor.storage.alignment_bytes = 0;
        relocate(self, use.tensor, &list, first, &tensor.storage.addr);
        if (lw_has_arrays(&tensor)) {
            relocate(self, use.tensor, &list, first, &tensor.quant.scale_addr);
            relocate(self, use.tensor, &list, first, &tensor.quant.zero_point_addr);
        }
        memcpy(block + use.offset, &tensor, sizeof tensor);
    }
    const lw_instruction instruction = {block, record.block_bytes, .buffers = list.buffers,
                                        .buffer_count = list.count};
    const lw_status status = lw_add_instruction(schedule, &instruction, report->error);
    free(block);
    return status;
}

static lw_status load(const lw_context *context, const loader *self, lw_schedule **made,
                      const lw_report *report) {
    const lw_program *program = self->program;
    if (!self->places || !self->buffer_bytes)
        return LW_OUT_OF_MEMORY(report);
    find_buffers(self);
    lw_schedule *schedule = *made = lw_new_schedule(
        self->buffer_bytes, program->memory_count + program->tensor_count, program->memory_count);
    if (!schedule)
        return LW_OUT_OF_MEMORY(report);
    schedule->regions[LW_FILE_REGION] = program->regions[0];
    for (uint32_t i = 0; i < program->command_count; i++)
        LW_TRY(add_command(self, schedule, i, report));
    LW_TRY(lw_pack_schedule(context, schedule, program, report));
    return lw_finish_schedule(context, schedule, report->error);
}

lw_status lw_schedule_program(const lw_context *context, const lw_program *program, lw_schedule **schedule,
                              lw_error *error) {
    const lw_report report = {error, "program"};
    LW_TRY(lw_check_open(program, &report));
    LW_REQUIRE(schedule, &report);
    const loader self = {program, calloc(program->tensor_count + 1, sizeof *self.places),
                         calloc(program->memory_count + program->tensor_count, sizeof *self.buffer_bytes)};
    lw_schedule *made = NULL;
    const lw_status status = load(context, &self, &made, &report);
    free(self.places);
    free(self.buffer_bytes);
    if (status == LW_OK)
        *schedule = made;
    else
        lw_free_schedule(made);
    return status;
}
