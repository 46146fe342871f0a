/* The few POSIX calls that the tests make, for Windows. The build includes this before each of their sources.
 */
#ifndef LW_TESTS_WINDOWS_POSIX_H
#define LW_TESTS_WINDOWS_POSIX_H

#include <stddef.h>

enum { _SC_PAGESIZE }; // NOLINT(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)
long sysconf(int name);
int setenv(const char *name, const char *value, int overwrites);
int unsetenv(const char *name);

#endif
