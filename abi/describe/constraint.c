/* Holds a tensor against what an engine accepts. A new rule is a function and a row. */
#include <lanewise/describe.h>
#include <lanewise/facts.h>

#include "abi/describe/layout.h"

enum { MAX_CHOICES = 256 };

static bool is_chosen(const lw_choices *choices, uint32_t value) {
    for (size_t i = 0; i < choices->count; i++)
        if (choices->values[i] == value)
            return true;
    return choices->count == 0;
}

static const char *scheme_name(uint32_t scheme) {
    static const char names[][11] = {"none", "per tensor", "per axis"};
    if (scheme == LW_QUANT_PER_ROW)
        return "per row";
    return scheme <= LW_QUANT_PER_AXIS ? names[scheme] : NULL;
}

static const char *space_name(uint32_t space) {
    static const char names[][9] = {"bus", "physical"};
    return space <= LW_SPACE_PHYS ? names[space] : NULL;
}

static lw_status check_choice(const char *field, uint32_t value, const lw_choices *choices,
                              const char *(*name_of)(uint32_t), const lw_report *report) {
    if (is_chosen(choices, value))
        return LW_OK;
    char list[112];
    size_t length = 0;
    for (size_t i = 0; i < choices->count; i++)
        length += lw_format(list + length, sizeof list - length, "%s%s", i ? " or " : "",
                            name_of(choices->values[i]));
    return LW_CANNOT(report, "tensor.%s is %s, but must be %s", field, name_of(value), list);
}

static lw_status check_dtype(const lw_view *view, const lw_constraint *wanted, const lw_report *report) {
    return check_choice("dtype", view->dtype, &wanted->dtypes, lw_dtype_name, report);
}

static lw_status check_quant(const lw_view *view, const lw_constraint *wanted, const lw_report *report) {
    return check_choice("quant.scheme", view->quant.scheme, &wanted->quant_schemes, scheme_name, report);
}

static lw_status check_space(const lw_view *view, const lw_constraint *wanted, const lw_report *report) {
    return check_choice("storage.addr_space", view->storage.addr_space, &wanted->addr_spaces, space_name,
                        report);
}

static lw_status check_rank(const lw_view *view, const lw_constraint *wanted, const lw_report *report) {
    if (view->rank == wanted->rank || (wanted->rank == 0 && !wanted->sizes))
        return LW_OK;
    return LW_CANNOT(report, "tensor.rank is %u, but must be %u", (unsigned)view->rank,
                     (unsigned)wanted->rank);
}

static lw_status check_sizes(const lw_view *view, const lw_constraint *wanted, const lw_report *report) {
    if (!wanted->sizes)
        return LW_OK;
    LW_TRY(check_rank(view, wanted, report));
    for (unsigned axis = 0; axis < view->rank; axis++)
        if (wanted->sizes[axis] != LW_ANY_SIZE && wanted->sizes[axis] != view->sizes[axis])
            return LW_CANNOT(report, "tensor.sizes[%u] is %lld, but must be %lld", axis,
                             (long long)view->sizes[axis], (long long)wanted->sizes[axis]);
    return LW_OK;
}

static lw_status check_layout(const lw_view *view, const lw_constraint *wanted, const lw_report *report) {
    return wanted->layout ? lw_check_layout(view, wanted->layout, report) : LW_OK;
}

static lw_status check_alignment(const lw_view *view, const lw_constraint *wanted, const lw_report *report) {
    const uint64_t address = lw_first_address(view);
    if (wanted->alignment_bytes == 0 || view->elements == 0 || (address & (wanted->alignment_bytes - 1)) == 0)
        return LW_OK;
    return LW_CANNOT(report,
                     "tensor.storage puts the first element at 0x%llx, but it must be aligned to %u bytes",
                     (unsigned long long)address, (unsigned)wanted->alignment_bytes);
}

static const struct rule {
    uint32_t bit;
    lw_status (*check)(const lw_view *, const lw_constraint *, const lw_report *);
} rules[] = {
    {LW_BROKE_DTYPE, check_dtype},      {LW_BROKE_RANK, check_rank},           {LW_BROKE_SIZES, check_sizes},
    {LW_BROKE_LAYOUT, check_layout},    {LW_BROKE_ALIGNMENT, check_alignment}, {LW_BROKE_QUANT, check_quant},
    {LW_BROKE_ADDR_SPACE, check_space},
};

static lw_status check_list(const char *field, const lw_choices *choices, const char *(*name_of)(uint32_t),
                            const lw_report *report) {
    if (choices->count > MAX_CHOICES || (choices->count && !choices->values))
        return LW_REFUSE(report, "constraint.%s.count is %zu, but %s", field, choices->count,
                         choices->values ? "the most is 256" : "values is NULL");
    for (size_t i = 0; i < choices->count; i++)
        if (!name_of(choices->values[i]))
            return LW_REFUSE(report, "constraint.%s.values[%zu] is %u, which this release does not know",
                             field, i, (unsigned)choices->values[i]);
    return LW_OK;
}

static lw_status check_well_formed(const lw_constraint *constraint, const lw_report *report) {
    LW_REQUIRE(constraint, report);
    if (!lw_all_zero(constraint->reserved, sizeof constraint->reserved))
        return LW_REFUSE(report, "constraint.reserved is not zero");
    if (constraint->rank > LW_MAX_RANK)
        return LW_REFUSE(report, "constraint.rank is %u, but the most is 8", (unsigned)constraint->rank);
    for (unsigned axis = 0; constraint->sizes && axis < constraint->rank; axis++)
        if (constraint->sizes[axis] < LW_ANY_SIZE)
            return LW_REFUSE(report, "constraint.sizes[%u] is %lld, but must be a size or LW_ANY_SIZE", axis,
                             (long long)constraint->sizes[axis]);
    if (constraint->alignment_bytes & (constraint->alignment_bytes - 1))
        return LW_REFUSE(report, "constraint.alignment_bytes is %u, which is not a power of two",
                         (unsigned)constraint->alignment_bytes);
    if (constraint->layout)
        LW_TRY(lw_check_layout_name(constraint->layout, report));
    LW_TRY(check_list("dtypes", &constraint->dtypes, lw_dtype_name, report));
    LW_TRY(check_list("quant_schemes", &constraint->quant_schemes, scheme_name, report));
    return check_list("addr_spaces", &constraint->addr_spaces, space_name, report);
}

lw_status lw_check_constraint(const lw_tensor *tensor, const lw_constraint *constraint, uint32_t *broken,
                              lw_error *error) {
    lw_report report = {error, "constraint"};
    lw_view view;
    LW_TRY(lw_open_argument(&view, tensor, "tensor", LW_VIEW_MAY_BE_PACKED, &report));
    LW_TRY(check_well_formed(constraint, &report));
    uint32_t found = 0;
    for (size_t i = 0; i < sizeof rules / sizeof *rules; i++) {
        if (rules[i].check(&view, constraint, &report) != LW_OK) {
            found |= rules[i].bit;
            report.error = NULL;
        }
    }
    if (broken)
        *broken = found;
    return found ? LW_UNSUPPORTED : LW_OK;
}
