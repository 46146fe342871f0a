/* Criterion runs each test by executing its own program again, which would leave a user-mode emulator.
 * This replaces the C library's execve, and goes through the emulator that LANEWISE_TEST_EMULATOR names. */
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { MAX_ARGUMENTS = 64 };

int execve(const char *path, char *const argv[], char *const envp[]) {
    const char *emulator = getenv("LANEWISE_TEST_EMULATOR");
    if (!emulator)
        return (int)syscall(SYS_execve, path, argv, envp);
    const char *arguments[MAX_ARGUMENTS] = {emulator, "-0", argv[0], path};
    for (int i = 1; argv[i] && i + 4 < MAX_ARGUMENTS; i++)
        arguments[i + 3] = argv[i];
    return (int)syscall(SYS_execve, emulator, arguments, envp);
}
