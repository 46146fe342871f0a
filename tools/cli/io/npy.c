#include "npy.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>

#define MAGIC "\x93NUMPY"

enum { MAGIC_BYTES = 6, HEADER_ALIGN = 64 };

/* ml_dtypes saves bfloat16 as two anonymous bytes. The first row of a dtype is the one written. */
static const struct {
    const char *code;
    uint32_t dtype;
} codes[] = {
    {"i1", LW_INT8},   {"i2", LW_INT16},  {"i4", LW_INT32},      {"i8", LW_INT64}, {"u1", LW_UINT8},
    {"u2", LW_UINT16}, {"u4", LW_UINT32}, {"f2", LW_FP16},       {"f4", LW_FP32},  {"f8", LW_FP64},
    {"V2", LW_BF16},   {"b1", LW_UINT8},  {"bfloat16", LW_BF16},
};

/* The header is a Python dict: {'descr': '<f4', 'fortran_order': False, 'shape': (2, 3), } */
typedef struct cursor {
    const input_file *file;
    const uint8_t *next, *end;
} cursor;

static _Noreturn void expected(const cursor *at, const char *what) {
    fail("%s: the .npy header is damaged: expected %s at byte %zu", at->file->path, what,
         (size_t)(at->next - at->file->data));
}

static bool take(cursor *at, const char *word) {
    while (at->next < at->end && isspace(*at->next))
        at->next++;
    const size_t length = strlen(word);
    if ((size_t)(at->end - at->next) < length || memcmp(at->next, word, length) != 0)
        return false;
    at->next += length;
    return true;
}

static void require(cursor *at, const char *word, const char *what) {
    if (!take(at, word))
        expected(at, what);
}

/* What does not fit is dropped, and the rest then matches no name. */
static void take_string(cursor *at, char *text, size_t capacity) {
    if (!take(at, "'"))
        require(at, "\"", "a quoted string");
    const uint8_t quote = at->next[-1];
    size_t length = 0;
    for (; at->next < at->end && *at->next != quote; at->next++)
        if (length + 1 < capacity)
            text[length++] = (char)(*at->next >= ' ' && *at->next <= '~' ? *at->next : '?');
    text[length] = 0;
    if (at->next == at->end)
        expected(at, "a closing quote");
    at->next++;
}

static const char *kind_of_code(const char *code) {
    static const char *const kinds[] = {
        "uuint64",     "ccomplex numbers",        "Ustrings",
        "Sstrings",    "Opickled Python objects", "Mdates",
        "mtime spans", "ffloats of that size",    "Vanonymous bytes, such as ml_dtypes' 8-bit floats"};
    for (size_t i = 0; i < COUNT_OF(kinds); i++)
        if (kinds[i][0] == code[0] && (code[0] != 'u' || code[1] == '8'))
            return kinds[i] + 1;
    return "unknown";
}

static void take_descr(cursor *at, npy_array *array) {
    if (take(at, "["))
        fail("%s holds a structured array; save one field of it", at->file->path);
    char descr[32];
    take_string(at, descr, sizeof descr);
    const char *code = descr + (descr[0] && strchr("<>|=", descr[0]));
    for (size_t i = 0; i < COUNT_OF(codes); i++) {
        if (strcmp(code, codes[i].code) == 0) {
            array->shape.dtype = codes[i].dtype;
            array->big_endian = descr[0] == '>';
            return;
        }
    }
    fail("%s has the dtype '%s' (%s), which Lanewise does not have", at->file->path, descr,
         kind_of_code(code));
}

static void take_order(cursor *at, npy_array *array) {
    array->fortran_order = take(at, "True");
    if (!array->fortran_order)
        require(at, "False", "True or False");
}

static int64_t take_size(cursor *at) {
    if (at->next == at->end || !isdigit(*at->next))
        expected(at, "a size");
    int64_t size = 0;
    for (; at->next < at->end && isdigit(*at->next); at->next++) {
        size = 10 * size + (*at->next - '0');
        if (size > (int64_t)1 << 48)
            fail("%s: the shape in the .npy header has a size past the limit of 2^48", at->file->path);
    }
    take(at, "L"); /* Python 2 wrote long integers so. */
    return size;
}

static void take_shape(cursor *at, npy_array *array) {
    npy_shape *shape = &array->shape;
    require(at, "(", "a tuple of sizes");
    for (shape->rank = 0; !take(at, ")");) {
        if (shape->rank == LW_MAX_RANK)
            fail("%s has more than the limit of 8 axes", at->file->path);
        shape->sizes[shape->rank++] = take_size(at);
        if (!take(at, ",")) {
            require(at, ")", "a comma or )");
            break;
        }
    }
}

static void take_header(cursor *at, npy_array *array) {
    static const struct {
        const char *name;
        void (*take)(cursor *, npy_array *);
    } keys[] = {{"descr", take_descr}, {"fortran_order", take_order}, {"shape", take_shape}};
    unsigned seen = 0;
    require(at, "{", "{");
    while (!take(at, "}")) {
        char key[32];
        take_string(at, key, sizeof key);
        size_t row = 0;
        while (row < COUNT_OF(keys) && strcmp(key, keys[row].name) != 0)
            row++;
        if (row == COUNT_OF(keys))
            fail("%s: the .npy header has the unknown key '%s'", at->file->path, key);
        seen |= 1U << row;
        require(at, ":", "a colon");
        keys[row].take(at, array);
        if (!take(at, ",")) {
            require(at, "}", "a comma or }");
            break;
        }
    }
    for (size_t row = 0; row < COUNT_OF(keys); row++)
        if (!(seen >> row & 1))
            fail("%s: the .npy header has no '%s'", at->file->path, keys[row].name);
    if (take(at, "") && at->next != at->end)
        expected(at, "only spaces after the }");
}

static bool starts_with(const uint8_t *data, size_t bytes, const char *start) {
    return bytes >= strlen(start) && memcmp(data, start, strlen(start)) == 0;
}

bool is_npy(const input_file *file) {
    return has_suffix(file->path, ".npy") || has_suffix(file->path, ".npz") ||
           has_suffix(file->path, ".npy.gz") || starts_with(file->data, file->bytes, MAGIC);
}

static void check_magic(const input_file *file) {
    static const struct {
        const char *start, *what;
    } others[] = {
        {"PK", "a zip archive, as .npz files are; unzip it"},
        {"\x1f\x8b", "compressed with gzip; unpack it"},
        {"version https://git-lfs", "a Git LFS pointer; run git lfs pull"},
        {"\x80\x02", "a pickle; write it with numpy.save"},
        {"\x80\x04", "a pickle; write it with numpy.save"},
        {"\x80\x05", "a pickle; write it with numpy.save"},
    };
    if (starts_with(file->data, file->bytes, MAGIC))
        return;
    if (file->bytes == 0)
        fail("%s is empty", file->path);
    for (size_t i = 0; i < COUNT_OF(others); i++)
        if (starts_with(file->data, file->bytes, others[i].start))
            fail("%s is not a .npy file but %s", file->path, others[i].what);
    fail("%s is not a .npy file: it does not start with \\x93NUMPY", file->path);
}

static cursor find_header(const input_file *file, npy_array *array) {
    const uint8_t *data = file->data;
    const size_t start = file->bytes > MAGIC_BYTES && data[MAGIC_BYTES] > 1 ? 12 : 10;
    if (file->bytes < start)
        fail("%s is cut short: it ends at byte %zu, within the .npy header", file->path, file->bytes);
    array->version = data[MAGIC_BYTES];
    if (array->version < 1 || array->version > 3 || data[MAGIC_BYTES + 1] != 0)
        fail("%s has .npy version %u.%u, but only 1.0, 2.0 and 3.0 are known", file->path, array->version,
             data[MAGIC_BYTES + 1]);
    size_t length = 0;
    for (size_t i = start; i-- > MAGIC_BYTES + 2;)
        length = length << 8 | data[i];
    if (length > file->bytes - start)
        fail("%s is cut short: it ends at byte %zu, within the .npy header of %zu bytes", file->path,
             file->bytes, length);
    return (cursor){file, data + start, data + start + length};
}

static void check_length(const input_file *file, const npy_array *array) {
    const lw_tensor tensor = npy_tensor(array);
    lw_tensor_facts facts;
    if (lw_query_tensor(&tensor, &facts, NULL) != LW_OK)
        fail("%s: the shape in the .npy header takes more than the limit of 2^48 bytes", file->path);
    if (facts.bytes > array->bytes)
        fail("%s is cut short: its header promises %llu bytes of data, but %zu follow", file->path,
             (unsigned long long)facts.bytes, array->bytes);
    const size_t extra = array->bytes - (size_t)facts.bytes;
    if (starts_with(array->data + facts.bytes, extra, MAGIC))
        fail("%s holds several arrays, one after another; save each to its own file", file->path);
    if (extra)
        fail("%s is too long: its header promises %llu bytes of data, but %zu follow", file->path,
             (unsigned long long)facts.bytes, array->bytes);
}

static void swap_bytes(uint8_t *data, size_t bytes, size_t width) {
    for (uint8_t *element = data; element < data + bytes; element += width) {
        uint64_t value = 0;
        for (size_t i = 0; i < width; i++)
            value = value << 8 | element[i];
        for (size_t i = 0; i < width; i++)
            element[i] = (uint8_t)(value >> 8 * i);
    }
}

npy_array read_npy(const input_file *file) {
    npy_array array = {0};
    check_magic(file);
    cursor at = find_header(file, &array);
    take_header(&at, &array);
    array.bytes = file->bytes - (size_t)(at.end - file->data);
    array.data = file->data + (file->bytes - array.bytes);
    check_length(file, &array);
    if (array.big_endian) {
        allow_edits(file);
        swap_bytes(array.data, array.bytes, lw_dtype_bytes(array.shape.dtype));
    }
    return array;
}

lw_tensor npy_tensor(const npy_array *array) {
    const npy_shape *shape = &array->shape;
    if (!array->fortran_order)
        return lw_dense(shape->dtype, array->data, shape->rank, shape->sizes);
    int64_t sizes[LW_MAX_RANK] = {0}, strides[LW_MAX_RANK] = {0};
    for (uint32_t axis = 0; axis < shape->rank; axis++)
        sizes[axis] = shape->sizes[shape->rank - 1 - axis];
    const lw_tensor reversed = lw_dense(shape->dtype, NULL, shape->rank, sizes);
    for (uint32_t axis = 0; axis < shape->rank; axis++)
        strides[axis] = reversed.logical.strides_bytes[shape->rank - 1 - axis];
    return lw_strided(shape->dtype, array->data, shape->rank, shape->sizes, strides);
}

uint8_t *open_npy_output(const char *path, const npy_shape *shape) {
    size_t row = 0;
    while (row + 1 < COUNT_OF(codes) && codes[row].dtype != shape->dtype)
        row++;
    char text[320]; /* 8 sizes of at most 15 digits, and 64 bytes of padding, fit. */
    int length = snprintf(text, sizeof text, "{'descr': '%c%s', 'fortran_order': False, 'shape': (",
                          lw_dtype_bytes(shape->dtype) == 1 ? '|' : '<', codes[row].code);
    for (uint32_t axis = 0; axis < shape->rank; axis++)
        length += snprintf(text + length, sizeof text - (size_t)length, "%s%lld", axis ? ", " : "",
                           (long long)shape->sizes[axis]);
    length += snprintf(text + length, sizeof text - (size_t)length, "%s), }", shape->rank == 1 ? "," : "");

    const size_t start = 10, end = (start + (size_t)length + HEADER_ALIGN) / HEADER_ALIGN * HEADER_ALIGN;
    const lw_tensor dense = lw_dense(shape->dtype, NULL, shape->rank, shape->sizes);
    uint8_t *file = open_output(path, end + facts_of(&dense).bytes);
    const uint8_t preamble[] = {
        0x93, 'N', 'U', 'M', 'P', 'Y', 1, 0, (uint8_t)(end - start), (uint8_t)((end - start) >> 8)};
    memset(file, ' ', end);
    memcpy(file, preamble, sizeof preamble);
    memcpy(file + start, text, (size_t)length);
    file[end - 1] = '\n';
    return file + end;
}
