/* What the libFuzzer targets share. A target is one file that defines the two functions below. */
#ifndef LW_TESTS_FUZZ_FUZZ_H
#define LW_TESTS_FUZZ_FUZZ_H

#include <lanewise/lanewise.h>

#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

/* The part of an input that is still unread. Past its end it gives zeros. */
typedef struct source {
    const uint8_t *next;
    size_t left;
} source;

void fuzz_one(source *input);
void make_seeds(void);

extern bool replaying; /* A file is run again, so a target may say what it does. */

void add_seed(const void *data, size_t bytes);
void add_random_seeds(size_t count, size_t bytes); /* For a target that reads its input as choices. */

void take_bytes(source *input, void *data, size_t bytes);
uint64_t take_integer(source *input, size_t bytes);
uint32_t take_below(source *input, uint32_t bound); /* Up to 65536. */
bool take_rarely(source *input, uint32_t one_in);
int64_t take_extreme(source *input); /* Near zero, near a power of two of either sign, or anything. */

#define LENGTH(array) (sizeof(array) / sizeof *(array))
#define TAKE_ONE(input, ...)                                                                                 \
    ((const int64_t[]){__VA_ARGS__}[take_below(input, LENGTH(((const int64_t[]){__VA_ARGS__})))])

/* Overwrites a few fields of 1 to 8 bytes, or in about half of the calls none. Gives whether it did. */
bool damage(source *input, void *data, size_t bytes);

/* Heap blocks of exactly this size, so that the sanitizer sees a step past them. They last for one input. */
void *fresh(size_t bytes, int filler);
void *copy_of(const void *data, size_t bytes);
void free_blocks(void);

void fill_randomly(void *data, size_t bytes, uint64_t seed);

#define REQUIRE(condition) ((condition) ? (void)0 : broken_promise(#condition, __FILE__, __LINE__))
_Noreturn void broken_promise(const char *text, const char *file, int line);

/* Whether a call that was given `&error` succeeded. If not, it must have left a terminated line of text
 * there, and `bytes` at `result` as they were. */
extern lw_error error;
#define SUCCEEDS(call, result, bytes) (before_call((result), (bytes)), after_call((call)))
void before_call(const void *result, size_t bytes);
bool after_call(lw_status status);

#endif
