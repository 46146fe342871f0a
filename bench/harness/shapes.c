/* Reads CSV files of layers, with the command's reader. */
#include "bench/harness/layer.h"
#include "tools/cli/io/csv.h"

#include <stdlib.h>
#include <string.h>

enum { MAX_ROWS = 1 << 16, MAX_NUMBER = 1 << 20 };
#define MAX_TENSOR_BYTES 0x1p30

void *allocate(uint64_t bytes) {
    void *memory = calloc((size_t)bytes, 1);
    if (!memory)
        bench_fail("no memory for %llu bytes", (unsigned long long)bytes);
    return memory;
}

static int32_t number(const csv_table *table, size_t row, const char *name) {
    const size_t column = find_column(table, name);
    if (column == table->columns && strcmp(name, "dilation") == 0)
        return 1;
    if (column == table->columns)
        bench_fail("%s has no column '%s': the header must be model,layer,m,k,n or "
                   "model,layer,height,width,in_channels,out_channels,kernel,stride,pad,groups[,dilation]",
                   table->path, name);
    return (int32_t)cell_integer(table, row, column, strcmp(name, "pad") != 0, MAX_NUMBER);
}

/* NULL, or what is wrong. */
static const char *fault_in(const bench_shape *s) {
    if (s->in_channels % s->groups || s->out_channels % s->groups)
        return "groups must divide in_channels and out_channels";
    const double kernel = s->kernel ? s->kernel : 1, reach = (kernel - 1) * s->dilation + 1;
    if (reach > s->height + 2 * s->pad || reach > s->width + 2 * s->pad)
        return "the kernel is larger than the padded image";
    const double pixels = (double)bench_output_size(s, s->height) * bench_output_size(s, s->width);
    if ((double)s->height * s->width * s->in_channels > MAX_TENSOR_BYTES ||
        pixels * s->out_channels > MAX_TENSOR_BYTES ||
        kernel * kernel * s->in_channels / s->groups * s->out_channels > MAX_TENSOR_BYTES)
        return "a tensor would be larger than the limit of 1 GiB";
    return NULL;
}

static bench_shape read_shape(const csv_table *table, size_t row) {
    static const char *const gemm[] = {"m", "k", "n", NULL};
    static const char *const conv[] = {"height", "width", "in_channels", "out_channels", "kernel",
                                       "stride", "pad",   "groups",      "dilation",     NULL};
    const char *const *names = find_column(table, "m") < table->columns ? gemm : conv;
    int32_t v[BENCH_COUNT(conv)] = {0};
    for (size_t i = 0; names[i]; i++)
        v[i] = number(table, row, names[i]);
    const bench_shape shape = names == gemm
                                  ? bench_gemm(v[0], v[1], v[2])
                                  : (bench_shape){v[0], v[1], v[2], v[3], v[4], v[5], v[6], v[7], v[8], 0, 0};
    if (fault_in(&shape))
        bench_fail("%s: line %zu: %s", table->path, table->lines[row], fault_in(&shape));
    return shape;
}

static const char *kind_of(const bench_shape *shape) {
    if (shape->kernel == 0)
        return shape->height <= 16 ? "small-m" : "gemm";
    return shape->groups > 1 && shape->groups == shape->in_channels ? "depthwise" : "conv";
}

void bench_each_shape_of(const char *path, const char *suite, bench_shape_fn visit) {
    static const char *const names[] = {"model", "layer"};
    const input_file file = open_input(path);
    const csv_table table = read_csv(&file, names, BENCH_COUNT(names), MAX_ROWS);
    for (size_t row = 1; row <= table.rows; row++) {
        const bench_shape shape = read_shape(&table, row);
        const char *item = bench_text("%s/%s/%s/%s", suite, kind_of(&shape),
                                      cell_text(&table, row, find_column(&table, "model")),
                                      cell_text(&table, row, find_column(&table, "layer")));
        if (bench_wanted(item))
            visit(item, &shape);
    }
    free_csv(&table);
    close_input(&file);
}

void bench_each_shape(const char *suite, bench_shape_fn visit) {
    for (size_t file = 0; file < bench_options.shape_files; file++)
        bench_each_shape_of(bench_options.shapes[file], suite, visit);
}
