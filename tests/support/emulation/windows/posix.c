#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <windows.h>

long sysconf(int name) {
    return name == _SC_PAGESIZE ? 4096 : -1;
}

int setenv(const char *name, const char *value, int overwrites) {
    return overwrites || !getenv(name) ? _putenv_s(name, value) : 0;
}

int unsetenv(const char *name) {
    return _putenv_s(name, "");
}

static DWORD page_kind(int protection) {
    return protection & PROT_WRITE ? PAGE_READWRITE : protection ? PAGE_READONLY : PAGE_NOACCESS;
}

void *mmap(void *address, size_t bytes, int protection, int flags, int descriptor, long offset) {
    (void)descriptor, (void)offset;
    return flags & MAP_ANONYMOUS
               ? VirtualAlloc(address, bytes, MEM_RESERVE | MEM_COMMIT, page_kind(protection))
               : NULL;
}

int mprotect(void *address, size_t bytes, int protection) {
    DWORD before;
    return VirtualProtect(address, bytes, page_kind(protection), &before) ? 0 : -1;
}

int munmap(void *address, size_t bytes) {
    (void)bytes;
    return VirtualFree(address, 0, MEM_RELEASE) ? 0 : -1;
}

int glob(const char *pattern, int flags, void *on_error, glob_t *found) {
    (void)flags, (void)on_error;
    const int folder_length = (int)(strrchr(pattern, '/') + 1 - pattern);
    WIN32_FIND_DATAA entry;
    HANDLE search = FindFirstFileA(pattern, &entry);
    found->gl_pathc = 0;
    if (search == INVALID_HANDLE_VALUE)
        return 1;
    do {
        char path[1024];
        snprintf(path, sizeof path, "%.*s%s", folder_length, pattern, entry.cFileName);
        if (found->gl_pathc == sizeof found->gl_pathv / sizeof *found->gl_pathv)
            abort();
        found->gl_pathv[found->gl_pathc++] = _strdup(path);
    } while (FindNextFileA(search, &entry));
    FindClose(search);
    return 0;
}

void globfree(glob_t *found) {
    while (found->gl_pathc)
        free(found->gl_pathv[--found->gl_pathc]);
}

/* mingw's own rounds twice, and the tests' references must not. So these tests need a CPU with FMA. */
float fmaf(float a, float b, float c) {
    __asm__("vfmadd213ss %2, %1, %0" : "+x"(a) : "x"(b), "x"(c));
    return a;
}
