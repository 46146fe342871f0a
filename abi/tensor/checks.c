#include "abi/tensor/checks.h"

lw_status lw_check_rank(const lw_view *view, unsigned rank, const lw_report *report) {
    if (view->rank == rank)
        return LW_OK;
    return LW_REFUSE(report, "%s.rank is %u, but must be %u", view->name, (unsigned)view->rank, rank);
}

lw_status lw_check_strided(const lw_view *view, const lw_report *report) {
    if (view->kind == LW_STRIDED)
        return LW_OK;
    return LW_FAIL(report, LW_UNSUPPORTED, "%s.physical_kind is %u (%s), but it must be strided", view->name,
                   (unsigned)view->kind, view->kind == LW_TILED ? "tiled" : "opaque");
}

lw_status lw_check_dtype(const lw_view *view, uint32_t dtype, uint32_t other, const lw_report *report) {
    if (view->dtype == LW_ABSENT || view->dtype == dtype || view->dtype == other)
        return LW_OK;
    return LW_REFUSE(report, "%s.dtype is %s, but must be %s%s%s", view->name, view->type->name,
                     lw_find_dtype(dtype)->name, dtype == other ? "" : " or ",
                     dtype == other ? "" : lw_find_dtype(other)->name);
}

lw_status lw_check_same_dtype(const lw_view *view, const lw_view *like, const lw_report *report) {
    if (view->dtype == like->dtype)
        return LW_OK;
    return LW_REFUSE(report, "%s.dtype is %s, but must be that of %s, %s", view->name,
                     view->dtype ? view->type->name : "0 (absent)", like->name, like->type->name);
}
