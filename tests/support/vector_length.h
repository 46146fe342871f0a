#ifndef LW_TESTS_VECTOR_LENGTH_H
#define LW_TESTS_VECTOR_LENGTH_H

/* With LANEWISE_TEST_VARY_SVE set, gives this thread another SVE vector length, and keeps it. */
void vary_vector_length(void);

#endif
