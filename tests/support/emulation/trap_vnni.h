/* AVX-VNNI on a CPU that has only AVX2. If LANEWISE_TEST_TRAP_VNNI is set, the library is told that it has
 * the avxvnni tier, and a handler of SIGILL carries out that tier's four instructions. So the shipped objects
 * run. */
#ifndef LW_TESTS_TRAP_VNNI_H
#define LW_TESTS_TRAP_VNNI_H

/* How many instructions the handler has carried out on this thread. */
unsigned long trapped_vnni_count(void);

#endif
