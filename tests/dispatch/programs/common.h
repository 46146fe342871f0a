#ifndef LW_TESTS_PROGRAMS_COMMON_H
#define LW_TESTS_PROGRAMS_COMMON_H

#include "tests/support/expect.h"
#include "tests/support/guard.h"
#include "tests/support/random.h"

#include <string.h>

#define COUNT_OF(array) (sizeof(array) / sizeof *(array))

/* What the last call made with it said. */
extern lw_error said;

void must(lw_status status);

#define SIZES(...) COUNT_OF(((int64_t[]){__VA_ARGS__})), ((int64_t[]){__VA_ARGS__})
#define DENSE(dtype, data, ...) lw_dense((dtype), (data), SIZES(__VA_ARGS__))
#define ADD(builder, ...) add_tensor((builder), &(lw_tensor_spec){.tensor = __VA_ARGS__})
#define APPEND(builder, command) must(lw_add_command((builder), &(command), sizeof(command), &said))

lw_tensor add_tensor(lw_builder *builder, const lw_tensor_spec *spec);
lw_tensor scaled(lw_tensor tensor, float scale, int32_t zero_point);
void append_copy(lw_builder *builder, const lw_tensor *from, const lw_tensor *to);

/* A program whose file is read-only, and whose file and memories lie between guard pages. */
typedef struct loaded {
    lw_program program;
    const uint8_t *file;
    size_t bytes;
    guard_pool pool;
} loaded;

loaded load(const void *file, size_t bytes, size_t misalignment);
loaded finish(lw_builder *builder); /* Builds, and frees the builder. */
loaded rebind(const loaded *from, const char *symbol, int64_t value);
void unload(loaded *program);

/* Runs a program's schedule on its attached memories. */
lw_status run_scheduled(const lw_context *context, const lw_program *program, const lw_schedule *schedule);

lw_tensor_info info_of(const loaded *program, const char *name);
void *data_of(const loaded *program, const char *name);

/* A small network with every kind of tensor; see sample.c. */
enum { SAMPLE_PIXELS = 6 * 6 * 2, SAMPLE_CLASSES = 3 };

typedef struct sample_options {
    int64_t batch;
    bool packed;
    bool disguised;  /* With other names, memories and alignment, and another order of declarations. */
    unsigned change; /* From 1 to SAMPLE_CHANGES: one small change of structure. */
} sample_options;

enum { SAMPLE_CHANGES = 6 };

lw_builder *declare_sample(sample_options options);

/* Fills the input with fixed values, the same for every image of a batch. */
void fill_sample(const loaded *program);

#endif
