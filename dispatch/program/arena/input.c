#include "dispatch/program/arena/input.h"

#include <stdlib.h>

enum { MAX_EFFORT = 100000 };

lw_buffer_name lw_name_buffer(const lw_buffer *buffers, size_t index, bool for_field) {
    const char *given = (const char *)(uintptr_t)buffers[index].name; // NOLINT(performance-no-int-to-ptr)
    lw_buffer_name name;
    if (given)
        lw_format(name.text, sizeof name.text, "%s%s", given, for_field ? ": " : "");
    else
        lw_format(name.text, sizeof name.text, "buffers[%zu]%s", index, for_field ? "." : "");
    return name;
}

lw_buffer_name lw_blame_buffer(const lw_plan_report *report, const lw_buffer *buffers, size_t index) {
    if (!report->culprit)
        return lw_name_buffer(buffers, index, false);
    *report->culprit = (uint32_t)index;
    return (lw_buffer_name){"it"};
}

static lw_status check_buffer(const lw_buffer *buffers, size_t count, size_t index, size_t arena_count,
                              const lw_plan_report *plan_report) {
    const lw_report *report = &plan_report->text;
    const lw_buffer *buffer = &buffers[index];
    if (buffer->upper < buffer->lower)
        return LW_REFUSE(report, "%supper is %lld, which is before lower, %lld", LW_FIELD_OF(index),
                         (long long)buffer->upper, (long long)buffer->lower);
    if (buffer->alignment & (buffer->alignment - 1))
        return LW_REFUSE(report, "%salignment is %u, which is not a power of two", LW_FIELD_OF(index),
                         (unsigned)buffer->alignment);
    if ((buffer->flags & ~(uint32_t)LW_BUFFER_FIXED) || buffer->reserved)
        return LW_REFUSE(report, "buffers[%zu] has unknown flags, or its reserved field is not zero", index);
    if (buffer->arena >= arena_count)
        return LW_REFUSE(report, "%sarena is %u, but there are %zu arenas", LW_FIELD_OF(index),
                         (unsigned)buffer->arena, arena_count);
    if (buffer->alias_of > count)
        return LW_REFUSE(report, "%salias_of is %u, but there are %zu buffers", LW_FIELD_OF(index),
                         (unsigned)buffer->alias_of, count);
    if (buffer->alias_of && buffers[buffer->alias_of - 1].arena != buffer->arena)
        return LW_REFUSE(report, "%s is an alias of %s, which lies in another arena", LW_NAME_OF(index),
                         LW_NAME_OF(buffer->alias_of - 1));
    if (buffer->size > LW_MAX_ARENA_BYTES ||
        (buffer->flags && buffer->offset > LW_MAX_ARENA_BYTES - buffer->size))
        return LW_CANNOT(report, "%s ends past the limit of 2^48 bytes",
                         lw_blame_buffer(plan_report, buffers, index).text);
    return LW_OK;
}

static lw_status find_roots(const lw_buffer *buffers, size_t count, uint32_t *roots,
                            const lw_report *report) {
    for (uint32_t i = 0; i < count; i++)
        roots[i] = buffers[i].alias_of ? UINT32_MAX : i;
    for (uint32_t i = 0; i < count; i++) {
        uint32_t known = i;
        for (size_t steps = 0; roots[known] == UINT32_MAX; known = buffers[known].alias_of - 1)
            if (++steps > count)
                return LW_REFUSE(report, "%s is an alias of itself, through alias_of", LW_NAME_OF(known));
        for (uint32_t next = i; next != known; next = buffers[next].alias_of - 1)
            roots[next] = roots[known];
    }
    return LW_OK;
}

lw_status lw_check_buffers(const lw_buffer *buffers, size_t count, const lw_arena *arenas, size_t arena_count,
                           uint32_t **roots, const lw_plan_report *plan_report) {
    const lw_report *report = &plan_report->text;
    if (count > LW_MAX_BUFFERS || arena_count > LW_MAX_BUFFERS)
        return LW_CANNOT(report, "there are %zu buffers and %zu arenas, but the limit is 2^20", count,
                         arena_count);
    if (count)
        LW_REQUIRE(buffers, report);
    if (arena_count)
        LW_REQUIRE(arenas, report);
    for (size_t i = 0; i < arena_count; i++)
        if (arenas[i].effort > MAX_EFFORT || !lw_all_zero(arenas[i].reserved, sizeof arenas[i].reserved))
            return LW_REFUSE(report, "arenas[%zu].effort is above 100000, or its reserved field is not zero",
                             i);
    for (size_t i = 0; i < count; i++)
        LW_TRY(check_buffer(buffers, count, i, arena_count, plan_report));
    *roots = calloc(count + 1, sizeof **roots);
    const lw_status status = *roots ? find_roots(buffers, count, *roots, report) : LW_OUT_OF_MEMORY(report);
    if (status != LW_OK)
        free(*roots);
    return status;
}
