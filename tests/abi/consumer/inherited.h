/* Forced into each of Lanewise's files when it is built within the consumer. */
#if !defined(__OPTIMIZE__) && !defined(DEBUGGING)
#error "Lanewise is not optimised under a parent that has no build type"
#endif
#if defined(__FAST_MATH__) || __FINITE_MATH_ONLY__
#error "The parent's -ffast-math reaches Lanewise's arithmetic"
#endif
