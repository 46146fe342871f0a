/* Reads CSV files of layers, as spreadsheets and editors save them. */
#include "bench/harness/layer.h"
#include "tools/output/output.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

enum { MAX_FILE_BYTES = 1 << 20, MAX_FIELDS = 11, NAME_FIELDS = 2, MAX_NUMBER = 1 << 20 };
#define MAX_TENSOR_BYTES 0x1p30

static const char *const gemm_columns[] = {"model", "layer", "m", "k", "n"};
static const char *const conv_columns[] = {"model",       "layer",        "height",  "width",
                                           "in_channels", "out_channels", "kernel",  "stride",
                                           "pad",         "groups",       "dilation"};

typedef struct reader {
    const char *path;
    char *rest;
    int line;
    char *fields[MAX_FIELDS];
    size_t field_count;
    const char *const *columns;
    size_t column_count;
} reader;

static __attribute__((noreturn)) void refuse(const reader *in, const char *problem) {
    bench_fail("%s, line %d: %s", in->path, in->line, problem);
}

static char *read_text(const char *path) {
    FILE *file = fopen(path, "rb");
    if (!file)
        bench_fail("cannot read %s: %s", path, strerror(errno));
    protect_input(fileno(file));
    char *text = bench_alloc(MAX_FILE_BYTES + 2);
    const size_t length = fread(text, 1, MAX_FILE_BYTES + 1, file);
    if (ferror(file))
        bench_fail("cannot read %s: %s", path, strerror(errno));
    fclose(file);
    if (length > MAX_FILE_BYTES)
        bench_fail("%s is larger than the limit of %d bytes", path, MAX_FILE_BYTES);
    if (strlen(text) != length)
        bench_fail("%s holds zero bytes, as UTF-16 and binary files do; save it as UTF-8 CSV", path);
    return strncmp(text, "\xef\xbb\xbf", 3) == 0 ? text + 3 : text;
}

static char *trim(char *field) {
    field += strspn(field, " \"");
    size_t length = strlen(field);
    while (length && strchr(" \"", field[length - 1]))
        length--;
    field[length] = '\0';
    return field;
}

/* Splits the next line that is not blank, without its empty last fields. */
static bool next_row(reader *in) {
    in->field_count = 0;
    while (*in->rest && in->field_count == 0) {
        char *line = in->rest, *end = line + strcspn(line, "\r\n");
        in->rest = end + (strncmp(end, "\r\n", 2) == 0 ? 2 : *end != '\0');
        in->line++;
        *end = '\0';
        for (size_t index = 0; line; index++) {
            char *field = trim(strsep(&line, ",;\t"));
            if (index < MAX_FIELDS)
                in->fields[index] = field;
            if (*field)
                in->field_count = index + 1;
        }
    }
    return in->field_count > 0;
}

static void read_header(reader *in) {
    bool known = next_row(in);
    const bool gemm = in->field_count == BENCH_COUNT(gemm_columns);
    in->columns = gemm ? gemm_columns : conv_columns;
    in->column_count = in->field_count;
    known = known && (gemm || in->field_count == MAX_FIELDS - 1 || in->field_count == MAX_FIELDS);
    for (size_t i = 0; known && i < in->field_count; i++)
        known = strcasecmp(in->fields[i], in->columns[i]) == 0;
    if (!known)
        bench_fail("%s: the header must be model,layer,m,k,n or "
                   "model,layer,height,width,in_channels,out_channels,kernel,stride,pad,groups[,dilation]",
                   in->path);
}

static int32_t number(const reader *in, size_t column) {
    const long least = strcmp(in->columns[column], "pad") == 0 ? 0 : 1;
    char *end;
    const long value = strtol(in->fields[column], &end, 10);
    if (end == in->fields[column] || *end || value < least || value > MAX_NUMBER)
        refuse(in, bench_text("%s is \"%s\", but must be a whole number from %ld to %d", in->columns[column],
                              in->fields[column], least, MAX_NUMBER));
    return (int32_t)value;
}

static void check_shape(const reader *in, const bench_shape *s) {
    if (s->in_channels % s->groups || s->out_channels % s->groups)
        refuse(in, "groups must divide in_channels and out_channels");
    const double kernel = s->kernel ? s->kernel : 1, reach = (kernel - 1) * s->dilation + 1;
    if (reach > s->height + 2 * s->pad || reach > s->width + 2 * s->pad)
        refuse(in, "the kernel is larger than the padded image");
    const double pixels = (double)bench_output_size(s, s->height) * bench_output_size(s, s->width);
    if ((double)s->height * s->width * s->in_channels > MAX_TENSOR_BYTES ||
        pixels * s->out_channels > MAX_TENSOR_BYTES ||
        kernel * kernel * s->in_channels / s->groups * s->out_channels > MAX_TENSOR_BYTES)
        refuse(in, "a tensor would be larger than the limit of 1 GiB");
}

static bench_shape read_shape(const reader *in) {
    if (in->field_count != in->column_count)
        refuse(in,
               bench_text("it has %zu fields, but the header has %zu", in->field_count, in->column_count));
    int32_t v[MAX_FIELDS - NAME_FIELDS] = {1, 1, 1, 1, 1, 1, 1, 1, 1};
    for (size_t column = NAME_FIELDS; column < in->column_count; column++)
        v[column - NAME_FIELDS] = number(in, column);
    const bench_shape shape = in->columns == gemm_columns
                                  ? bench_gemm(v[0], v[1], v[2])
                                  : (bench_shape){v[0], v[1], v[2], v[3], v[4], v[5], v[6], v[7], v[8], 0, 0};
    check_shape(in, &shape);
    return shape;
}

static const char *kind_of(const bench_shape *shape) {
    if (shape->kernel == 0)
        return shape->height <= 16 ? "small-m" : "gemm";
    return shape->groups > 1 && shape->groups == shape->in_channels ? "depthwise" : "conv";
}

void bench_each_shape_of(const char *path, const char *suite, bench_shape_fn visit) {
    reader in = {.path = path};
    in.rest = read_text(in.path);
    read_header(&in);
    while (next_row(&in)) {
        const bench_shape shape = read_shape(&in);
        const char *item = bench_text("%s/%s/%s/%s", suite, kind_of(&shape), in.fields[0], in.fields[1]);
        if (bench_wanted(item))
            visit(item, &shape);
    }
}

void bench_each_shape(const char *suite, bench_shape_fn visit) {
    for (size_t file = 0; file < bench_options.shape_files; file++)
        bench_each_shape_of(bench_options.shapes[file], suite, visit);
}
