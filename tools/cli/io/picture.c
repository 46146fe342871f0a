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
