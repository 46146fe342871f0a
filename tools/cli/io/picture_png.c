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

/* Each row starts with its indices. This is not left to libpng, which makes a missing colour black. */
static void apply_palette(png_structp png, png_infop info, const picture *image) {
    png_colorp colors = NULL;
    png_bytep alphas = NULL;
    int color_count = 0, alpha_count = 0;
    png_get_PLTE(png, info, &colors, &color_count);
    png_get_tRNS(png, info, &alphas, &alpha_count, NULL);
    for (size_t y = 0; y < image->height; y++) {
        uint8_t *row = image->pixels + y * image->width * image->pixel_bytes;
        for (size_t x = image->width; x-- > 0;) {
            const int index = row[x];
            if (index >= color_count)
                fail("%s is a damaged PNG: pixel (%zu, %zu) has palette index %d, but the palette has %d "
                     "colours",
                     image->path, x, y, index, color_count);
            const uint8_t pixel[] = {colors[index].red, colors[index].green, colors[index].blue,
                                     index < alpha_count ? alphas[index] : 255};
            memcpy(row + x * image->pixel_bytes, pixel, image->pixel_bytes);
        }
    }
}

static void blend_over_white(const picture *image) {
    const uint8_t *end = image->pixels + (size_t)image->width * image->height * image->pixel_bytes;
    for (uint8_t *pixel = image->pixels; pixel < end; pixel += image->pixel_bytes) {
        const int alpha = pixel[image->channels];
        for (size_t c = 0; alpha < 255 && c < image->channels; c++)
            pixel[c] = (uint8_t)((pixel[c] * alpha + 255 * (255 - alpha) + 127) / 255);
    }
}

static unsigned find_orientation(png_structp png, png_infop info) {
    png_bytep data;
    png_uint_32 bytes;
    png_textp texts = NULL;
    unsigned exif = png_get_eXIf_1(png, info, &bytes, &data) ? exif_orientation(data, bytes) : 0, xmp = 0;
    for (int i = 0, count = png_get_text(png, info, &texts, NULL); i < count && !exif; i++) {
        if (strcmp(texts[i].key, "Raw profile type exif") == 0)
            exif = raw_profile_orientation(texts[i].text);
        else if (strcmp(texts[i].key, "XML:com.adobe.xmp") == 0)
            xmp = xmp_orientation((const uint8_t *)texts[i].text, strlen(texts[i].text));
    }
    return exif ? exif : xmp;
}

void decode_png(const input_file *file, picture *image) {
    input_file rest = *file;
    png_structp png = png_create_read_struct(PNG_LIBPNG_VER_STRING, &rest, on_error, on_warning);
    png_infop info = png_create_info_struct(png);
    if (!info)
        fail("%s: there is no memory for libpng, or it is of another version", file->path);
    png_set_read_fn(png, &rest, take_bytes);
    png_set_user_limits(png, PNG_UINT_31_MAX, PNG_UINT_31_MAX);
    /* By default a damaged chunk of transparency or orientation would be dropped without a word. */
    png_set_crc_action(png, PNG_CRC_ERROR_QUIT, PNG_CRC_ERROR_QUIT);
    png_read_info(png, info);
    image->width = png_get_image_width(png, info);
    image->height = png_get_image_height(png, info);
    check_picture_size(image);
    const bool has_palette = png_get_color_type(png, info) == PNG_COLOR_TYPE_PALETTE;
    if (has_palette)
        png_set_packing(png);
    else
        png_set_expand(png);
    png_set_scale_16(png);
    const int passes = png_set_interlace_handling(png);
    png_read_update_info(png, info);
    image->pixel_bytes =
        has_palette ? 3 + (png_get_valid(png, info, PNG_INFO_tRNS) != 0) : png_get_channels(png, info);
    image->channels = image->pixel_bytes < 3 ? 1 : 3;
    allocate_pixels(image);
    for (int pass = 0; pass < passes; pass++)
        for (size_t y = 0; y < image->height; y++)
            png_read_row(png, image->pixels + y * image->width * image->pixel_bytes, NULL);
    png_read_end(png, info);
    if (has_palette)
        apply_palette(png, info, image);
    image->orientation = find_orientation(png, info);
    png_destroy_read_struct(&png, &info, NULL);
    if (image->pixel_bytes > image->channels)
        blend_over_white(image);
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
