#ifndef LW_TESTS_DESCRIPTORS_COMMON_H
#define LW_TESTS_DESCRIPTORS_COMMON_H

#include "tests/support/expect.h"
#include "tests/support/random.h"

#include <string.h>

#define SIZES(...) ((const int64_t[]){__VA_ARGS__})
#define ORDER(...) ((const uint32_t[]){__VA_ARGS__})
#define DENSE(dtype, data, ...)                                                                              \
    lw_dense(dtype, data, sizeof SIZES(__VA_ARGS__) / sizeof(int64_t), SIZES(__VA_ARGS__))

/* Calls in these macros pass `&error`, and put their result in `out`. */
extern lw_error error;
extern lw_tensor out;

#define OK(call) must_succeed((call), __FILE__, __LINE__)
#define CHECK(condition) must_hold((condition), #condition, __FILE__, __LINE__)
#define REFUSED(call, status, text)                                                                          \
    do {                                                                                                     \
        memset(&out, 0x5a, sizeof out);                                                                      \
        EXPECT_FAILURE((call), error, (status), (text));                                                     \
        CHECK(all_bytes_are(&out, sizeof out, 0x5a));                                                        \
    } while (0)

void must_succeed(lw_status status, const char *file, int line);
void must_hold(bool condition, const char *text, const char *file, int line);
bool all_bytes_are(const void *data, size_t bytes, uint8_t value);

lw_tensor tagged(lw_tensor tensor, const char *letters);
lw_tensor laid_out(lw_tensor like, const char *layout, const int64_t *tile_sizes);
lw_tensor placed(lw_tensor tensor, const void *data);
void convert(const lw_tensor *input, const lw_tensor *output);
bool prints_as(const lw_tensor *tensor, const char *text);

#endif
