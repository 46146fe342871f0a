#include "picture.h"

#include <string.h>

static bool holds(const input_file *file, size_t offset, const char *text) {
    return file->bytes >= offset + strlen(text) && memcmp(file->data + offset, text, strlen(text)) == 0;
}

static _Noreturn void refuse_format(const input_file *file) {
    static const struct {
        size_t offset;
        const char *mark, *what;
    } others[] = {{0, "GIF8", "a GIF"},         {8, "WEBP", "a WebP picture"},
                  {0, "BM", "a BMP"},           {4, "ftyp", "HEIC, AVIF or a video"},
                  {0, "II*", "a TIFF"},         {0, "MM", "a TIFF"},
                  {0, "%PDF", "a PDF"},         {1, "NUMPY", "a numpy array"},
                  {0, "<", "HTML, SVG or XML"}, {0, "\x1f\x8b", "compressed with gzip"},
                  {0, "PK", "a zip archive"},   {0, "version https://git-lfs", "a Git LFS pointer"}};
    if (file->bytes == 0)
        fail("%s is empty", file->path);
    for (size_t i = 0; i < COUNT_OF(others); i++)
        if (holds(file, others[i].offset, others[i].mark))
            fail("%s is %s, but must be a PNG or JPEG", file->path, others[i].what);
    fail("%s is neither a PNG nor a JPEG", file->path);
}

picture read_picture(const char *path) {
    const input_file file = open_input(path);
    picture image = {.path = path};
    if (holds(&file, 0, "\x89PNG"))
        decode_png(&file, &image);
    else if (holds(&file, 0, "\xff\xd8\xff"))
        decode_jpeg(&file, &image);
    else
        refuse_format(&file);
    close_input(&file);
    return image;
}

void check_picture_size(const picture *image) {
    if ((uint64_t)image->width * image->height > MAX_PICTURE_PIXELS || image->width > LW_MAX_PICTURE_SIDE ||
        image->height > LW_MAX_PICTURE_SIDE)
        fail("%s: %ux%u pixels are too many; the most is 2^28, and 2^22 on a side", image->path,
             (unsigned)image->width, (unsigned)image->height);
}

void allocate_pixels(picture *image) {
    image->pixels = allocate((uint64_t)image->width * image->height * image->pixel_bytes);
}

/* Zero past the end. */
static uint32_t tiff_number(const uint8_t *tiff, size_t bytes, uint64_t offset, unsigned length) {
    uint32_t value = 0;
    for (unsigned i = 0; i < length && offset + length <= bytes; i++)
        value = value << 8 | tiff[offset + (tiff[0] == 'I' ? length - 1 - i : i)];
    return value;
}

/* Like a viewer, it takes damaged EXIF data for none. */
unsigned exif_orientation(const uint8_t *tiff, size_t bytes) {
    enum { ORIENTATION = 0x112, LONG = 4, ENTRY_BYTES = 12 };
    const uint64_t directory = tiff_number(tiff, bytes, 4, 4);
    for (uint64_t i = 0, count = tiff_number(tiff, bytes, directory, 2); i < count; i++) {
        const uint64_t entry = directory + 2 + ENTRY_BYTES * i;
        if (tiff_number(tiff, bytes, entry, 2) == ORIENTATION) {
            const bool is_long = tiff_number(tiff, bytes, entry + 2, 2) == LONG;
            const uint32_t value = tiff_number(tiff, bytes, entry + 8, is_long ? 4 : 2);
            return value <= 8 ? value : 0;
        }
    }
    return 0;
}

lw_tensor upright_tensor(const picture *image) {
    /* For each orientation: whether the stored rows, and the stored columns, are walked backwards. */
    static const bool backwards[2][9] = {{[3] = true, [4] = true, [6] = true, [7] = true},
                                         {[2] = true, [3] = true, [7] = true, [8] = true}};
    const unsigned orientation = image->orientation;
    const bool transposed = orientation >= 5;
    const int64_t stored[] = {image->height, image->width};
    const int64_t steps[] = {(int64_t)image->width * image->pixel_bytes, image->pixel_bytes};
    int64_t sizes[] = {0, 0, image->channels}, strides[] = {0, 0, 1};
    const uint8_t *corner = image->pixels;
    for (unsigned axis = 0; axis < 2; axis++) {
        const bool reversed = backwards[axis][orientation];
        sizes[axis ^ transposed] = stored[axis];
        strides[axis ^ transposed] = reversed ? -steps[axis] : steps[axis];
        corner += reversed ? (stored[axis] - 1) * steps[axis] : 0;
    }
    return lw_strided(LW_UINT8, corner, 3, sizes, strides);
}
