/* Expands block-sparse constants. One pass checks every index, and a second writes. */
#include <lanewise/sparse.h>

#include "abi/base/checked.h"
#include "abi/tensor/descriptor.h"
#include "abi/tensor/overlap.h"

enum { MAX_LEVELS = 2 * LW_MAX_RANK };

/* What a level's coordinate means in the output. */
typedef struct level_axis {
    int64_t extent, stride;
} level_axis;

static int64_t entry(const lw_index_array *array, int64_t index) {
    const uint8_t *bytes = array->data;
    if (array->dtype == LW_UINT8)
        return bytes[index];
    if (array->dtype == LW_UINT16) {
        uint16_t value;
        memcpy(&value, bytes + 2 * index, sizeof value);
        return value;
    }
    int32_t value;
    memcpy(&value, bytes + 4 * index, sizeof value);
    return value;
}

static lw_status check_counts(const lw_sparsity *sparsity, const lw_view *output, const lw_report *report) {
    LW_REQUIRE(sparsity, report);
    if (!lw_all_zero(sparsity->reserved, sizeof sparsity->reserved))
        return LW_REFUSE(report, "sparsity.reserved is not zero");
    if (sparsity->block_count > output->rank || sparsity->level_count != output->rank + sparsity->block_count)
        return LW_REFUSE(
            report,
            "sparsity has %u levels and %u block axes, but needs a level for each of the output's %u "
            "axes, and one more for each that is split",
            (unsigned)sparsity->level_count, (unsigned)sparsity->block_count, (unsigned)output->rank);
    if (sparsity->level_count && (!sparsity->levels || !sparsity->traversal_order))
        return LW_REFUSE(report, "sparsity.levels or traversal_order is NULL");
    if (sparsity->block_count && !sparsity->block_map)
        return LW_REFUSE(report, "sparsity.block_map is NULL");
    return LW_OK;
}

static lw_status find_axes(const lw_sparsity *sparsity, const lw_view *output, level_axis *axes,
                           const lw_report *report) {
    uint8_t level_of[MAX_LEVELS] = {0};
    for (unsigned level = 0, seen = 0; level < sparsity->level_count; level++) {
        const uint32_t axis = (uint32_t)sparsity->traversal_order[level];
        if (axis >= sparsity->level_count || (seen >> axis & 1))
            return LW_REFUSE(report, "sparsity.traversal_order[%u] is %d, but must name each of %u axes once",
                             level, (int)axis, (unsigned)sparsity->level_count);
        seen |= 1U << axis;
        level_of[axis] = (uint8_t)level;
        if (axis < output->rank)
            axes[level] = (level_axis){output->sizes[axis], output->strides[axis]};
    }
    for (unsigned block = 0, seen = 0; block < sparsity->block_count; block++) {
        const uint32_t axis = (uint32_t)sparsity->block_map[block];
        if (axis >= output->rank || (seen >> axis & 1))
            return LW_REFUSE(report,
                             "sparsity.block_map[%u] is %d, but must be one of %u axes, and each only once",
                             block, (int)axis, (unsigned)output->rank);
        seen |= 1U << axis;
        const unsigned level = level_of[output->rank + block];
        const int64_t size = sparsity->levels[level].size;
        if (size < 1 || output->sizes[axis] % size)
            return LW_REFUSE(
                report, "sparsity.levels[%u].size is %lld, but a block must divide output.sizes[%u], %lld",
                level, (long long)size, (unsigned)axis, (long long)output->sizes[axis]);
        axes[level] = (level_axis){size, output->strides[axis]};
        axes[level_of[axis]] = (level_axis){output->sizes[axis] / size, output->strides[axis] * size};
    }
    return LW_OK;
}

static lw_status check_array(const lw_index_array *array, unsigned level, const char *field,
                             const lw_view *output, const lw_report *report) {
    const char *fault = NULL;
    if (array->dtype != LW_INT32 && array->dtype != LW_UINT16 && array->dtype != LW_UINT8)
        fault = ".dtype must be int32, uint16 or uint8";
    else if (array->reserved)
        fault = ".reserved is not zero";
    else if (array->count > INT32_MAX)
        fault = ".count is past the limit of 2^31 - 1";
    else if (array->count && !array->data)
        fault = ".data is NULL";
    else if (array->count &&
             lw_view_meets(output, array->data, (uint64_t)array->count * lw_find_dtype(array->dtype)->bytes))
        fault = " overlaps the output";
    return fault ? LW_REFUSE(report, "sparsity.levels[%u].%s%s", level, field, fault) : LW_OK;
}

static lw_status check_csr(const lw_sparse_level *csr, unsigned level, int64_t positions, int64_t extent,
                           const lw_report *report) {
    const int64_t count = (int64_t)csr->indices.count;
    if ((int64_t)csr->segments.count != positions + 1)
        return LW_REFUSE(report, "sparsity.levels[%u].segments.count is %zu, but the levels above need %lld",
                         level, csr->segments.count, (long long)positions + 1);
    for (int64_t p = 0, start = 0; p <= positions; p++) {
        const int64_t end = entry(&csr->segments, p);
        if (end < start || end > count || (p == 0 && end) || (p == positions && end != count))
            return LW_REFUSE(
                report,
                "sparsity.levels[%u].segments[%lld] is %lld, but segments rise from 0 to the %lld indices",
                level, (long long)p, (long long)end, (long long)count);
        for (int64_t least = 0; start < end; start++) {
            const int64_t index = entry(&csr->indices, start);
            if (index < least || index >= extent)
                return LW_REFUSE(
                    report,
                    "sparsity.levels[%u].indices[%lld] is %lld, but must be at least %lld and below %lld",
                    level, (long long)start, (long long)index, (long long)least, (long long)extent);
            least = index + 1;
        }
    }
    return LW_OK;
}

static lw_status count_leaves(const lw_sparsity *sparsity, const level_axis *axes, const lw_view *output,
                              int64_t *positions, const lw_report *report) {
    *positions = 1;
    for (unsigned level = 0; level < sparsity->level_count; level++) {
        const lw_sparse_level *given = &sparsity->levels[level];
        if (given->format == LW_LEVEL_CSR) {
            LW_TRY(check_array(&given->segments, level, "segments", output, report));
            LW_TRY(check_array(&given->indices, level, "indices", output, report));
            LW_TRY(check_csr(given, level, *positions, axes[level].extent, report));
            *positions = (int64_t)given->indices.count;
        } else if (given->format != LW_LEVEL_DENSE) {
            return LW_REFUSE(report, "sparsity.levels[%u].format is %u, but must be 0 (dense) or 1 (CSR)",
                             level, (unsigned)given->format);
        } else if (given->size != axes[level].extent) {
            return LW_REFUSE(report, "sparsity.levels[%u].size is %d, but the output gives that level %lld",
                             level, (int)given->size, (long long)axes[level].extent);
        } else {
            *positions = lw_product(*positions, given->size);
        }
    }
    return LW_OK;
}

static int64_t first_child(const lw_sparse_level *level, int64_t position) {
    return level->format == LW_LEVEL_CSR ? entry(&level->segments, position) : position * level->size;
}

/* Positions only rise from leaf to leaf, so each level keeps its place, and moves on when its children are
 * used up. */
static void scatter(const lw_sparsity *sparsity, const level_axis *axes, const uint8_t *values,
                    int64_t leaves, const lw_view *output) {
    int64_t parent[MAX_LEVELS] = {0};
    const size_t bytes = output->type->bytes;
    for (int64_t leaf = 0; leaf < leaves; leaf++) {
        int64_t position = leaf, offset = 0;
        for (unsigned i = sparsity->level_count; i-- > 0;) {
            const lw_sparse_level *level = &sparsity->levels[i];
            while (first_child(level, parent[i] + 1) <= position)
                parent[i]++;
            offset +=
                axes[i].stride * (level->format == LW_LEVEL_CSR ? entry(&level->indices, position)
                                                                : position - first_child(level, parent[i]));
            position = parent[i];
        }
        memcpy(output->data + offset, values + (size_t)leaf * bytes, bytes);
    }
}

static lw_status open_output(lw_view *view, const lw_tensor *output, const lw_report *report) {
    const lw_bus plain = {0};
    LW_TRY(lw_open_argument(view, output, "output", LW_VIEW_OUTPUT | LW_VIEW_IGNORE_QUANT, report));
    if (view->kind != LW_STRIDED || view->high - view->low != view->elements * view->type->bytes)
        return LW_CANNOT(report,
                         "output has tiles, gaps or padding: expand into a dense tensor, and convert that");
    return lw_view_bind_data(view, &plain, report);
}

lw_status lw_expand_sparse(const lw_sparsity *sparsity, const void *values, size_t value_bytes,
                           const lw_tensor *output, lw_error *error) {
    const lw_report report = {error, "expand_sparse"};
    lw_view view;
    level_axis axes[MAX_LEVELS] = {{0}};
    int64_t leaves;
    LW_TRY(open_output(&view, output, &report));
    LW_TRY(check_counts(sparsity, &view, &report));
    LW_TRY(find_axes(sparsity, &view, axes, &report));
    LW_TRY(count_leaves(sparsity, axes, &view, &leaves, &report));
    if ((uint64_t)lw_product(leaves, view.type->bytes) != value_bytes)
        return LW_REFUSE(&report, "value_bytes is %zu, but the levels lead to %lld values of %s", value_bytes,
                         (long long)leaves, view.type->name);
    if (leaves && (!values || lw_view_meets(&view, values, value_bytes)))
        return LW_REFUSE(&report, "values %s", values ? "overlap the output" : "is NULL");
    if (view.elements) {
        memset(view.data + view.low, 0, (size_t)(view.high - view.low));
        scatter(sparsity, axes, values, leaves, &view);
    }
    return LW_OK;
}
