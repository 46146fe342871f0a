/* What operations commonly ask of an open tensor. Each check refuses in the same words everywhere. */
#ifndef LW_ABI_TENSOR_CHECKS_H
#define LW_ABI_TENSOR_CHECKS_H

#include "abi/tensor/view.h"

lw_status lw_check_rank(const lw_view *view, unsigned rank, const lw_report *report);
lw_status lw_check_strided(const lw_view *view, const lw_report *report);

/* It passes an absent tensor. The two dtypes may be equal. */
lw_status lw_check_dtype(const lw_view *view, uint32_t dtype, uint32_t other, const lw_report *report);
lw_status lw_check_same_dtype(const lw_view *view, const lw_view *like, const lw_report *report);

/* These two are inline, since every layer's call makes them. */
static inline lw_status lw_check_same_rank(const lw_view *view, const lw_view *like,
                                           const lw_report *report) {
    if (view->rank == like->rank)
        return LW_OK;
    return LW_REFUSE(report, "%s.rank is %u, but the %s's is %u", view->name, (unsigned)view->rank,
                     like->name, (unsigned)like->rank);
}

/* `source` says where the wanted size comes from, such as "the input's K". */
static inline lw_status lw_check_size(const lw_view *view, unsigned axis, int64_t wanted, const char *source,
                                      const lw_report *report) {
    if (view->sizes[axis] == wanted)
        return LW_OK;
    return LW_REFUSE(report, "%s.sizes[%u] is %lld, but %s is %lld", view->name, axis,
                     (long long)view->sizes[axis], source, (long long)wanted);
}

#endif
