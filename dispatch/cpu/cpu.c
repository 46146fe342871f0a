#include "dispatch/cpu/cpu.h"

#include <lanewise/execute.h>

#include <stdatomic.h>
#if LW_HOSTED
#include <stdlib.h>
#endif

#define TEXT(number) #number
#define VERSION(major, minor, patch) TEXT(major) "." TEXT(minor) "." TEXT(patch)

#define NAME(TIER, name) name,
#define AND_BUILT(TIER, name) | LW_BUILT(TIER)

static const char tier_names[LW_TIER_COUNT][8] = {LW_TIERS(NAME)};
static const lw_tiers built_tiers = 0 LW_TIERS(AND_BUILT);

const char *lw_tier_name(lw_tier tier) {
    return tier_names[tier];
}

static void list_tiers(char *text, size_t capacity, lw_tiers tiers, const char *separator) {
    size_t length = 0;
    for (int tier = 0; tier < LW_TIER_COUNT; tier++)
        if (lw_has_tier(tiers, (lw_tier)tier))
            length += lw_format(text + length, capacity - length, "%s%s", length ? separator : "",
                                tier_names[tier]);
}

static lw_status apply_ceiling(const char *name, const char *source, lw_tiers *tiers,
                               const lw_report *report) {
    if (!name || !*name)
        return LW_OK;
    for (int tier = 0; tier < LW_TIER_COUNT; tier++) {
        if (strcmp(name, tier_names[tier]) != 0)
            continue;
        if (tier <= LW_TIER_HIGHWAY || lw_has_tier(lw_architecture_tiers, (lw_tier)tier))
            *tiers &= (2U << tier) - 1;
        return LW_OK;
    }
    char shown[40], names[96];
    lw_format(shown, sizeof shown, "%s", name);
    list_tiers(names, sizeof names, ~0U, ", ");
    return LW_REFUSE(report, "%s is \"%s\", but the tiers are %s", source, shown, names);
}

lw_status lw_allowed_tiers(const char *ceiling, lw_tiers *tiers, const lw_report *report) {
    /* Threads that race here all store the same value. */
    static _Atomic lw_tiers chosen;
    *tiers = atomic_load_explicit(&chosen, memory_order_relaxed);
    if (*tiers == 0) {
        *tiers = lw_detect_tiers(NULL, 0) & built_tiers;
#if LW_HOSTED
        LW_TRY(apply_ceiling(getenv("LANEWISE_ISA"), "LANEWISE_ISA", tiers, report));
#endif
        atomic_store_explicit(&chosen, *tiers, memory_order_relaxed);
    }
    return apply_ceiling(ceiling, "context.isa", tiers, report);
}

lw_status lw_query_machine(const lw_context *context, lw_machine *machine, lw_error *error) {
    const lw_report report = {error, "machine"};
    const bool has_isa = context && context->struct_size >= offsetof(lw_context, isa) + sizeof context->isa;
    lw_tiers allowed;
    if (!machine)
        return LW_REFUSE(&report, "machine is NULL");
    LW_TRY(lw_allowed_tiers(has_isa ? context->isa : NULL, &allowed, &report));
    memset(machine, 0, sizeof *machine);
    machine->version = VERSION(LW_VERSION_MAJOR, LW_VERSION_MINOR, LW_VERSION_PATCH);
    machine->tier = tier_names[31 - __builtin_clz(allowed)];
    list_tiers(machine->tiers, sizeof machine->tiers,
               lw_detect_tiers(machine->features, sizeof machine->features) & built_tiers, " ");
    return LW_OK;
}
