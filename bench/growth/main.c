/* How time and memory grow when a job becomes ten times as large. Each job runs in a process of its own, so
 * that the system can tell its peak memory. An argument keeps only the jobs whose names contain it. */
#include "bench/harness/layer.h"

#include <math.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define DENSE(dtype, ...)                                                                                    \
    filled(lw_dense(dtype, NULL, BENCH_COUNT(((int64_t[]){__VA_ARGS__})), (int64_t[]){__VA_ARGS__}))
#define CASE(command) bench_command(&(command), sizeof(command), 1)

enum { FACTOR = 10, LEAST_RUNS = 3 };

typedef bench_case case_maker(const void *detail, int32_t factor);

typedef struct figures {
    double seconds, scratch, peak;
} figures;

static const char *wanted = "";

static double cpu_seconds(void) {
    struct timespec time;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return (double)time.tv_sec + (double)time.tv_nsec * 1e-9;
}

static double peak_bytes(void) {
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    return 1024 * (double)usage.ru_maxrss;
}

static figures run_case(case_maker *make, const void *detail, int32_t factor) {
    const double before = peak_bytes();
    const bench_case test = make(detail, factor);
    figures found = {INFINITY, (double)bench_scratch_of(&test), 0};
    const double end = cpu_seconds() + 0.03;
    for (int runs = 0; runs < LEAST_RUNS || cpu_seconds() < end; runs++) {
        const double start = cpu_seconds();
        test.run(test.state);
        found.seconds = fmin(found.seconds, cpu_seconds() - start);
    }
    found.peak = peak_bytes() - before;
    return found;
}

static figures measure(case_maker *make, const void *detail, int32_t factor) {
    figures *shared = mmap(NULL, sizeof *shared, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    fflush(stdout);
    const pid_t child = shared == MAP_FAILED ? -1 : fork();
    if (child == 0) {
        *shared = run_case(make, detail, factor);
        _exit(0);
    }
    int ending = 1;
    if (child < 0 || waitpid(child, &ending, 0) < 0 || ending)
        bench_fail("a job's process failed");
    const figures found = *shared;
    munmap(shared, sizeof *shared);
    return found;
}

static void compare(const char *name, case_maker *make, const void *detail) {
    if (!strstr(name, wanted))
        return;
    const figures small = measure(make, detail, 1), large = measure(make, detail, FACTOR);
    printf("%-48s %10.3f %6.1f %8.0f %8.0f %8.1f %6.1f\n", name, large.seconds * 1e3,
           large.seconds / small.seconds, small.scratch / 1024, large.scratch / 1024, large.peak / (1 << 20),
           large.peak / small.peak);
}

typedef struct grown_layer {
    bench_shape shape;
    size_t field;
} grown_layer;

static bench_case make_layer(const void *detail, int32_t factor) {
    grown_layer layer = *(const grown_layer *)detail;
    *(int32_t *)((char *)&layer.shape + layer.field) *= factor;
    return bench_shape_case(&layer.shape, 1);
}

/* Every layer gets more rows, and a GEMM also more columns, and longer sums. */
static void compare_layer(const char *item, const bench_shape *shape) {
    static const size_t fields[] = {offsetof(bench_shape, height), offsetof(bench_shape, out_channels),
                                    offsetof(bench_shape, in_channels)};
    for (size_t i = 0; i < (shape->kernel ? 1 : BENCH_COUNT(fields)); i++)
        compare(bench_text("%s/%c", strchr(item, '/') + 1, shape->kernel ? 'H' : "MNK"[i]), make_layer,
                &(grown_layer){*shape, fields[i]});
}

static lw_tensor filled(lw_tensor tensor) {
    uint8_t *data = bench_alloc(tensor.storage.nbytes);
    uint64_t state = 1;
    for (size_t i = 0; i < tensor.storage.nbytes; i++)
        data[i] = tensor.dtype == LW_FP32 && i % 4 == 3 ? 0x3f : (uint8_t)bench_random(&state);
    tensor.storage.addr = (uintptr_t)data;
    if (tensor.dtype == LW_INT8)
        lw_set_scale(&tensor, 1.0F / 256, -128);
    return tensor;
}

static bench_case make_convert(const void *layout, int32_t factor) {
    const lw_tensor from = DENSE(LW_FP32, factor, 160, 160, 64);
    lw_tensor to = lw_dense(LW_INT8, NULL, 4, from.logical.sizes);
    bench_check(lw_lay_out(&to, layout, NULL, &to, &bench_error));
    to = filled(to);
    const lw_convert_command command = lw_make_convert(&from, &to);
    return CASE(command);
}

static bench_case make_operation(const void *name, int32_t factor) {
    const bool dynamic = strcmp(name, "dynamic-quantize") == 0, pools = strcmp(name, "pool") == 0;
    const int64_t height = (int64_t)112 * factor;
    const lw_tensor x = DENSE(dynamic ? LW_FP32 : LW_INT8, 1, height, 112, 64), table = DENSE(LW_INT8, 256);
    lw_tensor y = DENSE(LW_INT8, 1, height >> pools, 112 >> pools, 64);
    if (dynamic)
        lw_set_dynamic_scale(&y, bench_alloc(4), NULL);
    const lw_binary_command add = lw_make_binary(LW_BINARY_ADD, &x, &x, &y);
    const lw_activation_command lookup = lw_make_activation(LW_FUNCTION_TABLE, &x, &table, &y);
    const lw_softmax_command softmax = lw_make_softmax(&x, &y);
    const lw_dynamic_quantize_command quantize = lw_make_dynamic_quantize(&x, &y);
    lw_pool_command pool = lw_make_pool(LW_POOL_MAX, &x, &y);
    pool.window[0] = pool.window[1] = pool.stride[0] = pool.stride[1] = 2;
    if (dynamic || pools)
        return dynamic ? CASE(quantize) : CASE(pool);
    if (strcmp(name, "add") == 0)
        return CASE(add);
    return strcmp(name, "table") == 0 ? CASE(lookup) : CASE(softmax);
}

static bench_case make_preproc(const void *unused, int32_t factor) {
    (void)unused;
    const lw_tensor frame = DENSE(LW_UINT8, (int64_t)1080 * factor, 1920, 3);
    const lw_tensor input = DENSE(LW_FP32, (int64_t)640 * factor, 640, 3);
    const lw_preproc_command command = lw_make_preproc(&frame, &input);
    return CASE(command);
}

/* A chain of additions, each with a skip over the one before. */
static void build_and_open(void *length) {
    const int32_t count = *(const int32_t *)length;
    lw_builder *builder = lw_new_builder();
    lw_tensor recent[3];
    for (int32_t i = 0; i < count; i++) {
        char name[16];
        snprintf(name, sizeof name, "t%d", (int)i);
        const lw_tensor_spec spec = {lw_vector(LW_INT8, NULL, 1000), name,
                                     .kind = i < 2 ? LW_TENSOR_INPUT : LW_TENSOR_SCRATCH};
        bench_check(lw_add_tensor(builder, &spec, &recent[i % 3], &bench_error));
        if (i < 2)
            continue;
        const lw_binary_command add =
            lw_make_binary(LW_BINARY_ADD, &recent[(i + 1) % 3], &recent[(i + 2) % 3], &recent[i % 3]);
        bench_check(lw_add_command(builder, &add, sizeof add, &bench_error));
    }
    void *file;
    size_t bytes;
    lw_program program;
    bench_check(lw_build_program(NULL, builder, &file, &bytes, &bench_error));
    bench_check(lw_open_program(&program, file, bytes, &bench_error));
    lw_free_builder(builder);
    lw_free_program(file);
}

static bench_case make_program(const void *commands, int32_t factor) {
    int32_t *count = bench_alloc(sizeof *count);
    *count = *(const int32_t *)commands * factor;
    return (bench_case){.run = build_and_open, .state = count};
}

int main(int count, char **words) {
    static const char *const layouts[] = {"NHWC", "NCHW", "NC4HW4"};
    static const char *const operations[] = {"add", "table", "pool", "softmax", "dynamic-quantize"};
    wanted = count > 1 ? words[1] : wanted;
    printf("%-48s %10s %6s %17s %8s %6s\n", "At ten times the size", "ms", "ratio", "scratch KiB: 1, 10",
           "peak MiB", "ratio");
    bench_options =
        (bench_settings){.shapes = {BENCH_SHAPES "/gemm.csv", BENCH_SHAPES "/conv.csv"}, .shape_files = 2};
    bench_each_shape("growth", compare_layer);
    for (size_t i = 0; i < BENCH_COUNT(layouts); i++)
        compare(bench_text("other/quantize/%s", layouts[i]), make_convert, layouts[i]);
    for (size_t i = 0; i < BENCH_COUNT(operations); i++)
        compare(bench_text("other/%s", operations[i]), make_operation, operations[i]);
    compare("other/preproc", make_preproc, NULL);
    compare("other/program/600", make_program, &(int32_t){600});
    compare("other/program/6000", make_program, &(int32_t){6000});
    return 0;
}
