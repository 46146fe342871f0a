/* Turns the addresses in a command into pointers. */
#include "abi/tensor/view.h"

static lw_status enter_region(const lw_region *region, uint64_t address, uint64_t bytes, bool writing,
                              const char *tensor, const char *field, uint8_t **pointer,
                              const lw_report *report) {
    const uintptr_t *reserved = region->reserved1;
    if (region->reserved0 | reserved[0] | reserved[1] | reserved[2] | reserved[3])
        return LW_FAIL(report, LW_UNSUPPORTED, "%s.%s lies in a region whose reserved fields are not zero",
                       tensor, field);
    if (!region->acquire) {
        *pointer = (uint8_t *)region->local + (address - region->address);
        return LW_OK;
    }
    *pointer = region->acquire(region->user, address, bytes, writing);
    if (!*pointer)
        return LW_FAIL(report, LW_NO_MEMORY, "%s.%s is 0x%llx, and its region could not acquire %llu bytes",
                       tensor, field, (unsigned long long)address, (unsigned long long)bytes);
    return LW_OK;
}

void lw_release_regions(const lw_bus *bus) {
    for (size_t i = 0; i < bus->region_count; i++)
        if (bus->regions[i].release)
            bus->regions[i].release(bus->regions[i].user);
}

static __attribute__((noinline)) lw_status through_regions(const lw_bus *bus, uint64_t address,
                                                           uint64_t bytes, bool writing, const char *tensor,
                                                           const char *field, uint8_t **pointer,
                                                           const lw_report *report) {
    bool read_only = false;
    for (size_t i = 0; i < bus->region_count; i++) {
        const lw_region *region = &bus->regions[i];
        const uint64_t offset = address - region->address;
        if (address < region->address || offset > region->bytes || bytes > region->bytes - offset)
            continue;
        if (!writing || region->writable)
            return enter_region(region, address, bytes, writing, tensor, field, pointer, report);
        read_only = true;
    }
    return LW_REFUSE(report, "%s.%s is 0x%llx, and its %llu bytes lie %s", tensor, field,
                     (unsigned long long)address, (unsigned long long)bytes,
                     read_only ? "in a region that is not writable" : "in none of the context's regions");
}

static lw_status through_buffers(const lw_bus *bus, uint64_t address, const char *tensor, const char *field,
                                 uint8_t **pointer, const lw_report *report) {
    const uint64_t place = address - LW_BUFFER(0), spacing = LW_BUFFER(1) - LW_BUFFER(0);
    const size_t index = (size_t)(place / spacing);
    if (index >= bus->buffer_count || !bus->buffers[index])
        return LW_REFUSE(report, "%s.%s is LW_BUFFER(%zu), but %s", tensor, field, index,
                         index < bus->buffer_count ? "that buffer is NULL" : "buffer_count ends before it");
    *pointer = (uint8_t *)bus->buffers[index] + (size_t)(place % spacing);
    return LW_OK;
}

inline lw_status lw_translate(const lw_bus *bus, uint64_t address, uint64_t bytes, bool writing,
                              const char *tensor, const char *field, uint8_t **pointer,
                              const lw_report *report) {
    if (address == 0)
        return LW_REFUSE(report, "%s.%s is 0, which is never memory", tensor, field);
    if (LW_HAS_PREPARED && bus->buffers && lw_is_buffer(address))
        return through_buffers(bus, address, tensor, field, pointer, report);
    if (bus->region_count)
        return through_regions(bus, address, bytes, writing, tensor, field, pointer, report);
    if ((uintptr_t)address != address || bytes > UINTPTR_MAX - (uintptr_t)address)
        return LW_REFUSE(report, "%s.%s is 0x%llx, and its %llu bytes pass the end of the address space",
                         tensor, field, (unsigned long long)address, (unsigned long long)bytes);
    *pointer = (uint8_t *)(uintptr_t)address; // NOLINT(performance-no-int-to-ptr): the ABI carries integers
    return LW_OK;
}

lw_status lw_view_bind_data(lw_view *view, const lw_bus *bus, const lw_report *report) {
    if (view->elements == 0)
        return LW_OK;
    uint8_t *start;
    LW_TRY(lw_translate(bus, view->storage.addr, view->storage.nbytes, view->is_output, view->name,
                        "storage.addr", &start, report));
    view->data = start + view->storage.storage_offset_bytes;
    return LW_OK;
}

lw_status lw_view_bind_quant(lw_view *view, const lw_bus *bus, bool with_scales, const lw_report *report) {
    lw_view_quant *quant = &view->quant;
    const uint64_t bytes = (uint64_t)quant->count * 4;
    if (bytes == 0 || (view->elements == 0 && (quant->scale_addr | quant->zero_point_addr) == 0))
        return LW_OK;
    uint8_t *scales = NULL, *zero_points = NULL;
    if (with_scales)
        LW_TRY(lw_translate(bus, quant->scale_addr, bytes, false, view->name, "quant.scale_addr", &scales,
                            report));
    if (quant->zero_point_addr)
        LW_TRY(lw_translate(bus, quant->zero_point_addr, bytes, false, view->name, "quant.zero_point_addr",
                            &zero_points, report));
    lw_view_set_arrays(view, scales, zero_points);
    return LW_OK;
}
