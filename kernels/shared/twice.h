/* LW_SIMPLIFIED_TWICE(linkage, name, (parameters), (arguments)) heads a function that returns nothing.
 *
 * Older clangs simplify each function once, after its callees. Where only that round shows a loop to have one
 * pass, or a constant bound, the sums that the loop indexes stay in memory. Inlining the whole body into a
 * second function gives it another round. */
#ifndef LW_KERNELS_SHARED_TWICE_H
#define LW_KERNELS_SHARED_TWICE_H

#include "kernels/common.h"

/* NOLINTBEGIN(bugprone-macro-parentheses): the arguments are parts of a declaration. */
#if defined(__clang__) && defined(__x86_64__)
#define LW_SIMPLIFIED_TWICE(linkage, name, parameters, arguments)                                            \
    LW_INLINE void name##_once parameters;                                                                   \
    linkage void name parameters {                                                                           \
        name##_once arguments;                                                                               \
    }                                                                                                        \
    LW_INLINE void name##_once parameters
#else
#define LW_SIMPLIFIED_TWICE(linkage, name, parameters, arguments) linkage void name parameters
#endif
/* NOLINTEND(bugprone-macro-parentheses) */

#endif
