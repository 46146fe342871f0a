#include "abi/formats/packed.h"

#include "abi/base/checked.h"
#include "abi/base/dtype.h"

#include <lanewise/packed.h>
#include <lanewise/tensor.h>

#include <string.h>

enum { MAX_APPENDICES = 16 };

static int64_t aligned(int64_t bytes) {
    return lw_sum(bytes, LW_PACKED_ALIGN - 1) & -(int64_t)LW_PACKED_ALIGN;
}

static bool holds_floats(const lw_packed_header *header) {
    return LW_HAS_FLOAT_LAYERS && header->version == LW_PACKED_FLOATS_VERSION;
}

void lw_lay_out_packed(lw_packed_layout *layout) {
    const lw_packed_header *header = &layout->header;
    const int64_t groups = header->k / header->k_group + (header->k % header->k_group != 0);
    layout->sections = header->n / header->section_columns;
    layout->section_panels = (header->section_columns - 1) / header->panel_columns + 1;
    layout->panel_bytes = groups * header->k_group * header->panel_columns;
    if (lw_holds_blocks(header)) {
        const int64_t panels = layout->sections * layout->section_panels;
        layout->panel_bytes = (int64_t)(header->k / header->block_length) * header->record_bytes;
        layout->panels_offset = sizeof *header;
        layout->appendix_offset = aligned(lw_sum(sizeof *header, lw_product(panels, layout->panel_bytes)));
        return;
    }
    if (holds_floats(header)) {
        const int64_t columns = lw_product(header->matrices, header->n);
        layout->panel_bytes *= header->element_bytes;
        layout->panels_offset = sizeof *header;
        layout->appendix_offset =
            aligned(lw_sum(sizeof *header, lw_product(columns, (int64_t)header->k * header->element_bytes)));
        return;
    }
    const int64_t panels = lw_product(header->matrices, layout->sections * layout->section_panels);
    const int64_t sums_bytes = lw_product(panels, (int64_t)header->panel_columns * 4);
    layout->panels_offset = aligned(lw_sum(sizeof *header, sums_bytes));
    layout->appendix_offset = aligned(lw_sum(layout->panels_offset, lw_product(panels, layout->panel_bytes)));
}

static bool has_known_panels(const lw_packed_header *header) {
    const uint32_t dtype = header->dtype;
    if (lw_holds_blocks(header))
        return dtype == LW_UINT8 && header->block_length && header->matrices == 1 &&
               header->panel_columns == LW_PACKED_FLOAT_COLUMNS && header->k_group &&
               (header->n == header->section_columns || header->n == 0);
    if (holds_floats(header))
        return (dtype == LW_FP32 || dtype == LW_BF16 || dtype == LW_FP16) &&
               header->element_bytes == lw_find_dtype(dtype)->bytes &&
               header->panel_columns == LW_PACKED_FLOAT_COLUMNS && header->k_group == 1;
    return (dtype == LW_INT8 || dtype == LW_UINT8) && header->element_bytes == 1 && header->panel_columns &&
           header->k_group;
}

static bool is_well_formed(const lw_packed_header *header) {
    return has_known_panels(header) && header->section_columns && header->n % header->section_columns == 0 &&
           (header->reserved0 | (lw_holds_blocks(header) ? 0 : header->reserved1[0]) | header->reserved1[1] |
            header->reserved1[2]) == 0;
}

lw_status lw_open_packed(lw_packed_layout *layout, const uint8_t *packed, uint64_t bytes,
                         const lw_report *report) {
    lw_packed_header *header = &layout->header;
    if (bytes < sizeof *header)
        return LW_REFUSE(report, "weights.storage holds %llu bytes, too few for the header of packed weights",
                         (unsigned long long)bytes);
    memcpy(header, packed, sizeof *header);
    if (memcmp(header->magic, LW_PACKED_MAGIC, sizeof header->magic) != 0)
        return LW_REFUSE(report, "weights.storage does not start as packed weights do, with \"LWPW\"");
    if (header->version != LW_PACKED_BYTES_VERSION && !holds_floats(header) && !lw_holds_blocks(header))
        return LW_FAIL(report, LW_UNSUPPORTED,
                       "weights are packed in format version %u, which this build does not know",
                       header->version);
    if (!is_well_formed(header))
        return LW_REFUSE(report, "weights.storage holds packed weights whose header is damaged");
    lw_lay_out_packed(layout);
    if (header->bytes >= (uint64_t)LW_TOO_BIG || (int64_t)header->bytes < layout->appendix_offset)
        return LW_REFUSE(report, "weights.storage holds packed weights whose header gives a damaged size");
    if (header->bytes > bytes)
        return LW_REFUSE(report,
                         "weights.storage holds %llu bytes (nbytes), but the packed weights take %llu",
                         (unsigned long long)bytes, (unsigned long long)header->bytes);
    return LW_OK;
}

const uint8_t *lw_find_appendix(const lw_packed_layout *layout, const uint8_t *packed, uint32_t tag,
                                uint64_t *bytes) {
    uint64_t offset = (uint64_t)layout->appendix_offset;
    lw_appendix_header found;
    for (int i = 0; i < MAX_APPENDICES && layout->header.bytes - offset >= sizeof found; i++) {
        memcpy(&found, packed + offset, sizeof found);
        offset += sizeof found;
        if (found.bytes > layout->header.bytes - offset)
            return NULL;
        *bytes = found.bytes;
        if (found.tag == tag)
            return packed + offset;
        offset += found.bytes;
    }
    return NULL;
}

lw_status lw_query_packed(const void *packed, size_t bytes, lw_packed_info *info, lw_error *error) {
    const lw_report report = {error, "query_packed"};
    if (!packed || !info)
        return LW_REFUSE(&report, "%s is NULL", packed ? "info" : "packed");
    lw_packed_layout layout;
    LW_TRY(lw_open_packed(&layout, packed, bytes, &report));
    const lw_packed_header *header = &layout.header;
    *info = (lw_packed_info){.bytes = header->bytes,
                             .appendix_bytes = header->bytes - (uint64_t)layout.appendix_offset,
                             .version = header->version,
                             .dtype = header->dtype,
                             .matrices = header->matrices,
                             .k = header->k,
                             .n = header->n,
                             .panel_columns = header->panel_columns,
                             .k_group = header->k_group,
                             .element_bytes = header->element_bytes,
                             .block_format = header->block_format,
                             .block_length = header->block_length};
    return LW_OK;
}
