#include "picture.h"

#ifdef LW_WITH_JPEG
#include <stdio.h>
#include <string.h>

/* After stdio.h, which they need. */
#include <jpeglib.h>

#include <jerror.h>

static void on_error(j_common_ptr jpeg) {
    char message[JMSG_LENGTH_MAX];
    jpeg->err->format_message(jpeg, message);
    fail("%s is a JPEG that cannot be read: %s", ((const picture *)jpeg->client_data)->path, message);
}

/* After any other warning, libjpeg makes up the pixels that it lacks. Cameras cause these four. */
static void on_message(j_common_ptr jpeg, int level) {
    const int code = jpeg->err->msg_code;
    if (level < 0 && code != JWRN_EXTRANEOUS_DATA && code != JWRN_JFIF_MAJOR && code != JWRN_ADOBE_XFORM &&
        code != JWRN_NOT_SEQUENTIAL)
        on_error(jpeg);
}

static bool starts_with(jpeg_saved_marker_ptr marker, const char *name) {
    return marker->data_length > strlen(name) && memcmp(marker->data, name, strlen(name) + 1) == 0;
}

static unsigned find_orientation(jpeg_saved_marker_ptr marker) {
    unsigned exif = 0, xmp = 0;
    for (; marker && !exif; marker = marker->next) {
        if (starts_with(marker, "Exif"))
            exif = exif_orientation(marker->data, marker->data_length);
        else if (starts_with(marker, "http://ns.adobe.com/xap/1.0/"))
            xmp = xmp_orientation(marker->data, marker->data_length);
    }
    return exif ? exif : xmp;
}

/* A JPEG's inks are stored inverted, as Photoshop began it: 255 is none. */
static void inks_to_rgb(uint8_t *row, size_t width) {
    for (uint8_t *pixel = row; pixel < row + 4 * width; pixel += 4)
        for (size_t c = 0; c < 3; c++)
            pixel[c] = (uint8_t)((pixel[c] * pixel[3] + 127) / 255);
}

void decode_jpeg(const input_file *file, picture *image) {
    struct jpeg_error_mgr errors;
    struct jpeg_decompress_struct jpeg = {.err = jpeg_std_error(&errors), .client_data = image};
    errors.error_exit = on_error;
    errors.emit_message = on_message;
    jpeg_create_decompress(&jpeg);
    jpeg_mem_src(&jpeg, file->data, file->bytes);
    jpeg_save_markers(&jpeg, JPEG_APP0 + 1, 0xffff);
    jpeg_read_header(&jpeg, TRUE);
    if (jpeg.out_color_space == JCS_UNKNOWN)
        fail("%s is a JPEG with %d components, but must be grey, colour or CMYK", image->path,
             jpeg.num_components);
    image->width = jpeg.image_width;
    image->height = jpeg.image_height;
    image->orientation = find_orientation(jpeg.marker_list);
    check_picture_size(image);
    jpeg_start_decompress(&jpeg);
    image->pixel_bytes = (uint32_t)jpeg.output_components;
    image->channels = image->pixel_bytes == 1 ? 1 : 3;
    allocate_pixels(image);
    while (jpeg.output_scanline < image->height) {
        uint8_t *row = image->pixels + (size_t)jpeg.output_scanline * image->width * image->pixel_bytes;
        jpeg_read_scanlines(&jpeg, &row, 1);
        if (jpeg.out_color_space == JCS_CMYK)
            inks_to_rgb(row, image->width);
    }
    jpeg_destroy_decompress(&jpeg);
}
#else
void decode_jpeg(const input_file *file, picture *image) {
    (void)file;
    fail("%s is a JPEG, but this build is without libjpeg; install libjpeg-dev and build again", image->path);
}
#endif
