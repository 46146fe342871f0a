/* Patterns in a path's last part alone. */
#ifndef LW_TESTS_WINDOWS_GLOB_H
#define LW_TESTS_WINDOWS_GLOB_H

#include <stddef.h>

typedef struct glob_t {
    size_t gl_pathc;
    char *gl_pathv[1024];
} glob_t;

int glob(const char *pattern, int flags, void *on_error, glob_t *found);
void globfree(glob_t *found);

#endif
