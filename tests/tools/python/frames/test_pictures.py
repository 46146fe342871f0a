"""lanewise preprocess, on files that Pillow and OpenCV write."""

import io
import struct
import zlib
from pathlib import Path

import cv2
import numpy as np
import pytest
from PIL import Image, ImageOps, PngImagePlugin

import lanewise
from test_command_line import in_own_folder, refused, run  # noqa: F401

PIXELS = cv2.resize(np.random.default_rng(1).integers(0, 256, (9, 13, 3), np.uint8), (75, 46))
PICTURE = Image.fromarray(PIXELS)


def preprocess(name, flags=""):
    run(f"preprocess {name} out.npy {flags}")
    return np.load("out.npy")


def assert_equal(found, wanted):
    np.testing.assert_array_equal(found, wanted, strict=True)


def assert_reads_as_in_pillow(name):
    upright = ImageOps.exif_transpose(Image.open(name)).convert("RGBA")
    wanted = np.asarray(Image.alpha_composite(Image.new("RGBA", upright.size, "white"), upright))[..., :3]
    found = preprocess(name)
    assert found.shape == wanted.shape
    assert np.abs(found.astype(int) - wanted).max() <= name.endswith(".jpg")


def chunk(body):
    return struct.pack(">I", len(body) - 4) + body + struct.pack(">I", zlib.crc32(body))


def png_file(width, height, rows, interlaced=0, palette=b""):
    header = b"IHDR" + struct.pack(">IIBBBBB", width, height, 8, 3 if palette else 2, 0, 0, interlaced)
    data = b"IDAT" + zlib.compress(b"".join(b"\0" + row.tobytes() for row in rows))
    return (
        b"\x89PNG\r\n\x1a\n"
        + chunk(header)
        + (palette and chunk(b"PLTE" + palette))
        + chunk(data)
        + chunk(b"IEND")
    )


def encoded(form, **options):
    PICTURE.save(file := io.BytesIO(), form, **options)
    return file.getvalue()


def test_the_defaults():
    PICTURE.save("in.png")
    found = preprocess("in.png", "--size 320x320 --letterbox")
    assert (found.shape, found.dtype) == ((320, 320, 3), np.uint8)
    assert (found[:62] == 114).all()
    assert (found[258:] == 114).all()
    assert np.abs(found[62:258].astype(int) - cv2.resize(PIXELS, (320, 196))).max() <= 1
    assert (
        b"(0.234375 * x + 0, 0.234693878 * y - 14.55"
        in run("preprocess in.png o.png --size 320 --letterbox").stdout
    )
    assert_equal(np.asarray(Image.open("o.png")), found)
    assert run("preprocess - - --size 320 --letterbox", input=encoded("PNG")).stdout == found.tobytes()


@pytest.mark.parametrize(
    ("flags", "options"),
    [
        ("--nearest --color bgr", {"interpolation": "nearest", "color_out": "bgr"}),
        ("--antialias", {"interpolation": "antialiased"}),
        ("--scale 1", {"output_quant": lanewise.Quant(1), "dtype": np.uint8}),
        ("--std 1 --scale 0.00392157 --zero-point -128", {"output_quant": lanewise.Quant(1, -128)}),
        ("--color gray --crop 3,5,40,20", {"color_out": "gray", "crop": (3, 5, 40, 20)}),
        ("--resize 50 --center-crop", {"resize": 50, "fit": "center_crop"}),
        ("--letterbox --fill 1,2,3", {"fit": "letterbox", "fill": (1, 2, 3)}),
        ("--std 1 --dtype fp16", {"scale": 1 / 255, "dtype": np.float16}),
        ("--mean 0.5,0,1 --std 0.5", {"scale": 2 / 255, "bias": (-1, 0, -2)}),
        ("--scale 1 --zero-point -128", {"output_quant": lanewise.Quant(1, -128), "dtype": np.int8}),
    ],
)
def test_options(flags, options):
    PICTURE.save("in.png")
    wanted, _ = lanewise.preprocess(PIXELS, (40, 30), **options)
    assert_equal(preprocess("in.png", f"--size 40x30 {flags}"), wanted)
    assert_equal(preprocess("in.png", f"--size 40x30 {flags} --layout NCHW"), wanted.transpose(2, 0, 1)[None])


@pytest.mark.parametrize("mode", ["1", "L", "LA", "P", "RGB", "RGBA"])
def test_png_modes(mode):
    PICTURE.convert(mode).save("in.png")
    assert_reads_as_in_pillow("in.png")
    assert run("preprocess in.png out.npy").stderr == b""


def test_transparency_is_blended_over_white():
    Image.fromarray(np.dstack([PIXELS, PIXELS[..., 0]])).save("alpha.png")
    Image.fromarray(PIXELS[..., :2].copy()).save("grey.png")
    PICTURE.quantize(13).save("palette.png", transparency=2, bits=4)
    PICTURE.quantize(40).save("alphas.png", transparency=bytes(range(0, 250, 10)))
    PICTURE.save("key.png", transparency=tuple(PIXELS[0, 0].tolist()))
    for name in ("alpha.png", "grey.png", "palette.png", "alphas.png", "key.png"):
        assert_reads_as_in_pillow(name)
    assert preprocess("key.png")[0, 0].tolist() == [255] * 3


def test_16_bits_are_scaled():
    cv2.imwrite("colour.png", PIXELS[..., ::-1].astype(np.uint16) * 257)
    assert_equal(preprocess("colour.png"), PIXELS)
    cv2.imwrite("grey.png", PIXELS[..., 0].astype(np.uint16) * 257)
    assert_equal(preprocess("grey.png", "--color gray"), PIXELS[..., :1])


def test_an_interlaced_png():
    passes = [
        (0, 0, 8, 8),
        (0, 4, 8, 8),
        (4, 0, 8, 4),
        (0, 2, 4, 4),
        (2, 0, 4, 2),
        (0, 1, 2, 2),
        (1, 0, 2, 1),
    ]
    rows = [row for y, x, down, across in passes for row in PIXELS[y::down, x::across]]
    Path("in.png").write_bytes(png_file(75, 46, rows, interlaced=1))
    assert_equal(preprocess("in.png"), PIXELS)


@pytest.mark.parametrize("progressive", [False, True])
@pytest.mark.parametrize("mode", ["L", "RGB", "CMYK"])
def test_jpeg_modes(mode, progressive):
    inks = Image.frombytes("CMYK", PICTURE.size, np.dstack([PIXELS, PIXELS[::-1, :, 0] // 2]).tobytes())
    (inks if mode == "CMYK" else PICTURE.convert(mode)).save("in.jpg", progressive=progressive)
    assert_reads_as_in_pillow("in.jpg")


@pytest.mark.parametrize("orientation", range(10))
@pytest.mark.parametrize(("name", "endian"), [("in.jpg", "<"), ("in.jpg", ">"), ("in.png", ">")])
def test_exif_turns_it_upright(name, endian, orientation):
    exif = Image.Exif()
    exif.endian = endian
    exif.update({0x10F: "A camera", 0x112: orientation})
    PICTURE.save(name, exif=exif)
    assert_reads_as_in_pillow(name)


def exif_of(orientation):
    exif = Image.Exif()
    exif.update({0x10F: "A camera"} | ({0x112: orientation} if orientation else {}))
    return exif.tobytes()


def with_text(key, text, compressed=False):
    info = PngImagePlugin.PngInfo()
    (info.add_itxt if key.startswith("XML") else info.add_text)(key, text, zip=compressed)
    return info


@pytest.mark.parametrize("orientation", [3, 6])
@pytest.mark.parametrize("form", ['<a tiff:Orientation="{}"/>', "<tiff:Orientation>{}</tiff:Orientation>"])
@pytest.mark.parametrize("in_exif", [None, 1, 2])
def test_xmp_turns_it_unless_exif_does(form, orientation, in_exif):
    xmp = form.format(orientation)
    PICTURE.save("in.jpg", xmp=xmp.encode(), exif=exif_of(in_exif))
    PICTURE.save("in.png", pnginfo=with_text("XML:com.adobe.xmp", xmp), exif=exif_of(in_exif))
    for name in ("in.jpg", "in.png"):
        assert_reads_as_in_pillow(name)
        assert preprocess(name).shape[0] == (75 if orientation == 6 and not in_exif else 46)


@pytest.mark.parametrize("compressed", [False, True])
@pytest.mark.parametrize("skipped", [0, 6])
def test_a_raw_profile_turns_it(compressed, skipped):
    exif = exif_of(8)[skipped:]
    lines = [exif[start : start + 36].hex() for start in range(0, len(exif), 36)]
    text = "\n".join(["", "exif", f"{len(exif):8}", *lines, ""])
    PICTURE.save("in.png", pnginfo=with_text("Raw profile type exif", text, compressed))
    assert_reads_as_in_pillow("in.png")
    assert_equal(preprocess("in.png"), np.rot90(PIXELS))


def test_the_content_counts_and_not_the_name_or_what_follows():
    Path("in.jpg").write_bytes(encoded("PNG") + b"more")
    assert_equal(preprocess("in.jpg"), PIXELS)
    Path("in.png").write_bytes(encoded("JPEG") + b"a phone's video")
    assert np.abs(preprocess("in.png").astype(int) - Image.open("in.png")).max() <= 1


BAD_FILES = {
    "is empty": b"",
    "neither a PNG nor a JPEG": b"hello",
    "is a GIF": encoded("GIF"),
    "is a WebP": encoded("WEBP"),
    "cut short": encoded("PNG")[:-200],
    "damaged PNG": encoded("PNG").replace(b"\r\n", b"\n"),
    "palette index 2, but the palette has 2": png_file(3, 1, [np.uint8([0, 1, 2])], palette=b"rgbRGB"),
    "tRNS: CRC error": encoded("PNG", transparency=(1, 2, 3)).replace(b"tRNS\0\1", b"tRNS\0\2"),
    "Premature end": encoded("JPEG")[:-200],
    "100000x100000 pixels are too many": png_file(100000, 100000, []),
}


@pytest.mark.parametrize("text", BAD_FILES)
def test_bad_files(text):
    Path("in.png").write_bytes(BAD_FILES[text])
    refused("preprocess in.png out.npy", text)


@pytest.mark.parametrize(
    ("line", "text", "status"),
    [
        ("out.npy --size 0x5", "--size is '0x5'", 2),
        ("out.npy --size 1x2x3", "--size", 2),
        ("out.npy --size=", "--size is empty", 2),
        ("out.npy --size 100000", "too many", 1),
        ("out.npy --letterbox --center-crop", "cannot be combined", 2),
        ("out.npy --crop 1,2,3", "--crop", 2),
        ("out.npy --crop 70,0,10,10", "crop_width is 10", 1),
        ("out.npy --fill 256", "--fill has 256", 2),
        ("out.npy --fill 1,2", "--fill has 2 values", 2),
        ("out.npy --mean 123.7", "pixel / 255", 2),
        ("out.npy --std 0", "--std has 0", 2),
        ("out.npy --color yuv", "--color", 2),
        ("out.npy --scale 1 --zero-point 300 --dtype int8 --std 1", "zero_point", 1),
        ("out.npy --scale 0.00392157 --zero-point -128", "--mean and --std", 2),
        ("out.npy --scale 0.0078125 --dtype uint8 --mean 0.5 --std 0.5", "missing: --zero-point", 2),
        ("out.npy --dtype int8", "--scale is missing", 2),
        ("out.npy --dtype uint8 --std 1", "--scale is missing", 2),
        ("out.npy --letterbox", "--letterbox needs --size", 2),
        ("out.npy --nearest --antialias", "cannot be combined", 2),
        ("out.png --dtype fp32", "--dtype does not apply", 2),
        ("out.jpg", "an output is .npy, .png or raw", 2),
        ("missing/out.png", "cannot write", 1),
    ],
)
def test_bad_options(line, text, status):
    PICTURE.save("in.png")
    refused(f"preprocess in.png {line}", text, status)
