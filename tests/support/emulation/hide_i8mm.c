/* QEMU has no CPU with every SVE vector length but without i8mm. This replaces glibc's getauxval, and makes
 * one if LANEWISE_TEST_HIDE_I8MM is set. */
#include <stdlib.h>

#if defined(__aarch64__) && defined(__GLIBC__)
#include <sys/auxv.h>

unsigned long __getauxval(unsigned long type); // NOLINT(bugprone-reserved-identifier)

unsigned long getauxval(unsigned long type) {
    return type == AT_HWCAP2 && getenv("LANEWISE_TEST_HIDE_I8MM") ? 0 : __getauxval(type);
}
#endif
