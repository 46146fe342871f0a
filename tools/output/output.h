/* The one way in which the project's C programs write a file. An output appears under its name only once it
 * is whole: if the program ends before, by a failure or a signal, what was there stays. */
#ifndef LW_OUTPUT_OUTPUT_H
#define LW_OUTPUT_OUTPUT_H

#include <stdbool.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Each program defines this. It shows the cause and ends the program. */
__attribute__((noreturn)) void cannot_write(const char *path, const char *cause);

/* From now on no output may be this open file, under any of its names. Nor may standard output be. */
void protect_input(int descriptor);

/* Gives `bytes` zero bytes to fill. A path of "-" is standard output. */
uint8_t *open_output(const char *path, uint64_t bytes);

/* Refuses now what open_output would refuse because of the path, so that no long job is run in vain. */
void check_output(const char *path);

/* Puts every open output in its place. No file is replaced until all of them are on disk. */
void commit_outputs(void);

/* Whether the path, by whatever name, leads to where that descriptor writes. */
bool shares_stream(const char *path, int descriptor);

#ifdef __cplusplus
}
#endif

#endif
