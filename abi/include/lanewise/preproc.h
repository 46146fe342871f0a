/* PREPROC: a camera frame or picture becomes a network's input, in one pass. docs/reference/preprocessing.md
 * has the arithmetic. The steps are crop, colour, resize, centring on the output, normalization and
 * conversion. */
#ifndef LANEWISE_PREPROC_H
#define LANEWISE_PREPROC_H

#include "command.h"

/* The greatest width or height: of the input, the output and the resized picture. */
#define LW_MAX_PICTURE_SIDE (1 << 22)

/* color_in and color_out. The last two are for the input only. */
enum {
    LW_COLOR_DEFAULT = 0, /* GRAY8 for a tensor with one channel, and otherwise RGB. */
    LW_COLOR_RGB = 1,
    LW_COLOR_BGR = 2,
    LW_COLOR_GRAY8 = 3,
    LW_COLOR_NV12 = 4, /* Y, and a plane of U, V pairs at half the width and height, rounded up. */
    LW_COLOR_I420 = 5  /* Y, and such planes of U and of V. */
};

/* interpolation */
enum {
    LW_RESIZE_BILINEAR = 0, /* Four pixels are blended, as in OpenCV. */
    LW_RESIZE_NEAREST = 1,
    LW_RESIZE_ANTIALIASED = 2 /* Bilinear that widens as it shrinks, as in Pillow and torchvision. */
};

/* fit: how the crop meets a box of resize_width by resize_height. */
enum {
    LW_FIT_STRETCH = 0,    /* It takes the box's size. */
    LW_FIT_LETTERBOX = 1,  /* It keeps its shape, and just fits inside. */
    LW_FIT_CENTER_CROP = 2 /* It keeps its shape, and just covers the box. */
};

/* yuv_matrix and yuv_range */
enum {
    LW_YUV_BT601 = 0,
    LW_YUV_BT709 = 1,
    LW_YUV_BY_SIZE =
        2 /* BT.709 for a frame that is higher or wider than these allow, and otherwise BT.601. */
};
enum { LW_MOST_SD_HEIGHT = 576, LW_MOST_SD_WIDTH = 1279 };
enum { LW_YUV_LIMITED = 0, LW_YUV_FULL = 1 };

/* yuv_gray: the grey of an NV12 or I420 frame. */
enum {
    LW_GRAY_AS_STORED = 0, /* Y itself, so a limited range gives 16 to 235. */
    LW_GRAY_FULL_RANGE = 1 /* Black is 0 and white 255, as in RGB. */
};

/* 1 input, 1 output. Each tensor is [H, W], [H, W, C] or [N, H, W, C]; one whose axes all have different,
 * known tags may list them in any order. A block that ends after normalize_bias is complete. */
typedef struct lw_preproc_command {
    lw_header header;
    /* Strided UINT8; its quantization is ignored. For NV12 and I420 it is the Y plane, or if `chroma` is
     * absent, a frame of even width and height with the chroma stacked below, in H * 3 / 2 rows. */
    lw_tensor input;
    lw_tensor output; /* Any dtype, quantization and layout. */
    int32_t crop_x, crop_y;
    int32_t crop_width, crop_height; /* 0 reaches to the frame's edge. */
    /* 0 is the output's. The resized picture is centred on the output, which cuts it or is filled. */
    int32_t resize_width, resize_height;
    uint32_t color_in, color_out;
    /* For each output channel, real = pixel * scale + bias, where pixel is 0 to 255. A scale of 0 means 1. */
    float normalize_scale[4], normalize_bias[4];

    uint32_t interpolation;
    uint32_t fit;
    uint32_t yuv_matrix, yuv_range;
    uint8_t fill[4];     /* For each output channel, the pixel around the picture. It is normalized too. */
    uint32_t round_mode; /* As in a conversion from FP32. */
    uint32_t yuv_gray;
    uint32_t reserved;
    lw_tensor chroma[2]; /* Optional. NV12 has the first, with 2 channels; I420 has U and V. */
} lw_preproc_command;

/* Sets LW_YUV_BY_SIZE and LW_GRAY_FULL_RANGE, and every other parameter to 0. `input` may be NULL, and left
 * to lw_set_frame. */
LW_API lw_preproc_command lw_make_preproc(const lw_tensor *input, const lw_tensor *output);

/* Sets input, chroma and color_in from a frame as a video pipeline hands it over: for each of the format's 1
 * to 3 planes, where its top row starts and the bytes from row to row. Nothing is copied. `planes` may be
 * NULL for lw_query, and `row_bytes` for rows without gaps. Strides that a pipeline keeps as int must be
 * copied to an array of int64_t. */
LW_API void lw_set_frame(lw_preproc_command *command, uint32_t color, int64_t width, int64_t height,
                         const void *const *planes, const int64_t *row_bytes);

/* The 2 x 3 map, row by row, that takes a point of the output, such as a box's corner, back to the frame:
 * (map[0] * x + map[1] * y + map[2], map[3] * x + map[4] * y + map[5]). In both, (0, 0) is the top left
 * corner of the first pixel. It checks the tensors and parameters, and needs no addresses. */
LW_API lw_status lw_preproc_inverse_map(const lw_preproc_command *command, double map[6], lw_error *error);

#endif
