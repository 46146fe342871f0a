#include "picture.h"

#ifdef LW_WITH_PNG
#include <png.h>
#include <stdlib.h>
#include <string.h>

static void on_error(png_structp png, png_const_charp message) {
    const input_file *file = png_get_error_ptr(png);
    fail("%s is a damaged PNG: %s", file->path, message);
}

/* Warnings are about chunks that no pixel depends on, such as colour profiles. */
static void on_warning(png_structp png, png_const_charp message) {
    (void)png;
    (void)message;
}

static void take_bytes(png_structp png, png_bytep target, size_t count) {
    input_file *rest = png_get_io_ptr(png);
    if (count > rest->bytes)
        png_error(png, "it is cut short");
    memcpy(target, rest->data, count);
    rest->data += count;
    rest->bytes -= count;
}

static void note_transparency(const picture *image) {
    const size_t bytes = (size_t)image->width * image->height * image->pixel_bytes;
    for (size_t alpha = image->channels; alpha < bytes; alpha += image->pixel_bytes) {
        if (image->pixels[alpha] < 255) {
            note("%s has transparency, which is ignored", image->path);
            return;
        }
    }
}

void decode_png(const input_file *file, picture *image) {
    input_file rest = *file;
    png_structp png = png_create_read_struct(PNG_LIBPNG_VER_STRING, &rest, on_error, on_warning);
    png_infop info = png_create_info_struct(png);
    if (!info)
        fail("%s: there is no memory for libpng, or it is of another version", file->path);
    png_set_read_fn(png, &rest, take_bytes);
    png_set_user_limits(png, PNG_UINT_31_MAX, PNG_UINT_31_MAX);
    png_read_info(png, info);
    image->width = png_get_image_width(png, info);
    image->height = png_get_image_height(png, info);
    check_picture_size(image);
    png_set_expand(png);
    png_set_scale_16(png);
    const int passes = png_set_interlace_handling(png);
    png_read_update_info(png, info);
    image->pixel_bytes = png_get_channels(png, info);
    image->channels = image->pixel_bytes < 3 ? 1 : 3;
    allocate_pixels(image);
    for (int pass = 0; pass < passes; pass++)
        for (size_t y = 0; y < image->height; y++)
            png_read_row(png, image->pixels + y * image->width * image->pixel_bytes, NULL);
    png_read_end(png, info);
    png_bytep exif;
    png_uint_32 exif_bytes;
    if (png_get_eXIf_1(png, info, &exif_bytes, &exif))
        image->orientation = exif_orientation(exif, exif_bytes);
    png_destroy_read_struct(&png, &info, NULL);
    if (image->pixel_bytes > image->channels)
        note_transparency(image);
}

void write_png(const picture *image) {
    png_image png = {.version = PNG_IMAGE_VERSION,
                     .width = image->width,
                     .height = image->height,
                     .format = image->channels == 1 ? PNG_FORMAT_GRAY : PNG_FORMAT_RGB};
    png_alloc_size_t bytes = PNG_IMAGE_PNG_SIZE_MAX(png);
    uint8_t *encoded = allocate(bytes);
    if (!png_image_write_to_memory(&png, encoded, &bytes, 0, image->pixels, 0, NULL))
        fail("cannot write %s: %s", image->path, png.message);
    memcpy(open_output(image->path, bytes), encoded, bytes);
    commit_outputs();
    free(encoded);
}
#else
static _Noreturn void fail_without_png(const picture *image) {
    fail("%s is a PNG, but this build is without libpng; install libpng-dev and build again", image->path);
}

void decode_png(const input_file *file, picture *image) {
    (void)file;
    fail_without_png(image);
}

void write_png(const picture *image) {
    fail_without_png(image);
}
#endif
