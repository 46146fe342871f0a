"""Each step of PREPROC against OpenCV, on noise, where any difference in a pixel's place would show."""

import cv2
import numpy as np
import pytest

import lanewise
from lanewise import Quant

SIZES = [
    ((1920, 1080), (640, 360)),
    ((1920, 1080), (608, 342)),
    ((1280, 720), (640, 360)),
    ((4001, 31), (1501, 17)),
    ((451, 300), (224, 224)),
    ((33, 17), (640, 481)),
    ((101, 203), (307, 59)),
    ((1, 1), (5, 3)),
    ((7, 9), (1, 1)),
]
FROM_YUV = {
    ("nv12", "rgb"): cv2.COLOR_YUV2RGB_NV12,
    ("nv12", "bgr"): cv2.COLOR_YUV2BGR_NV12,
    ("nv12", "gray"): cv2.COLOR_YUV2GRAY_NV12,
    ("i420", "rgb"): cv2.COLOR_YUV2RGB_I420,
    ("i420", "bgr"): cv2.COLOR_YUV2BGR_I420,
    ("i420", "gray"): cv2.COLOR_YUV2GRAY_I420,
}


def noise(*shape):
    return np.random.default_rng(shape).integers(0, 256, shape, np.uint8)


def distance(found, wanted):
    return np.abs(found.astype(np.int16) - wanted.reshape(found.shape)).max()


def run(*arguments, **options):
    return lanewise.preprocess(*arguments, **options)[0]


@pytest.fixture(scope="module")
def every_colour():
    """Planes of 4096 × 4096 in which each Y meets each U and V."""
    rows, columns = np.ogrid[:4096, :4096]
    y = (rows // 512 * 32 + columns // 512 * 4 + rows % 2 * 2 + columns % 2).astype(np.uint8)
    v, u = np.meshgrid(*[np.arange(2048).astype(np.uint8)] * 2)
    return y, u, v


def full_size(y, u, v):
    return np.dstack([y, *(plane.repeat(2, 0).repeat(2, 1) for plane in (u, v))])


def test_every_colour_in_bt601(every_colour):
    y, u, v = every_colour
    wanted = cv2.cvtColorTwoPlane(y, np.dstack([u, v]), cv2.COLOR_YUV2RGB_NV12)
    assert distance(run(every_colour, 4096, color_in="i420", matrix="bt601"), wanted) <= 1
    wanted = cv2.cvtColor(full_size(y, v, u), cv2.COLOR_YCrCb2RGB)
    assert distance(run(every_colour, 4096, color_in="i420", matrix="bt601", full_range=True), wanted) <= 1


@pytest.mark.parametrize("full_range", [False, True])
def test_every_colour_in_bt709(every_colour, full_range):
    """OpenCV has no code for it, so it gets the inverse of the standard's matrix."""
    y, u, v = every_colour
    luma = np.array([0.2126, 0.7152, 0.0722])
    forward = np.array([luma, ([0, 0, 1] - luma) / 1.8556, ([1, 0, 0] - luma) / 1.5748])
    black, spans = (0, [255] * 3) if full_range else (16, [219, 224, 224])
    matrix = np.linalg.inv(forward) * 255 / spans
    wanted = cv2.transform(full_size(np.maximum(y, black), u, v), np.c_[matrix, -matrix @ [black, 128, 128]])
    assert (
        distance(run(every_colour, 4096, color_in="i420", matrix="bt709", full_range=full_range), wanted) <= 1
    )


@pytest.mark.parametrize(("color_in", "color_out"), FROM_YUV)
def test_stacked_frames(color_in, color_out):
    frame = noise(54 * 3 // 2, 70)
    wanted = cv2.cvtColor(frame, FROM_YUV[color_in, color_out])
    if color_out == "gray":  # OpenCV copies Y, in whatever range.
        wanted = np.clip(np.rint((wanted - 16.0) * 255 / 219), 0, 255)
    assert distance(run(frame, (70, 54), color_in=color_in, color_out=color_out), wanted) <= 1


def test_planes_of_odd_size_and_an_odd_crop():
    y, uv = noise(54, 70), noise(27, 35, 2)
    wanted = cv2.cvtColorTwoPlane(y, uv, cv2.COLOR_YUV2RGB_NV12)[3:53, 5:69]
    assert distance(run([y[:53, :69], uv], (64, 50), color_in="nv12", crop=(5, 3, 0, 0)), wanted) <= 1
    nv21 = cv2.cvtColorTwoPlane(y, uv, cv2.COLOR_YUV2RGB_NV21)
    assert distance(run([y, uv[..., ::-1]], (70, 54), color_in="nv12"), nv21) <= 1


@pytest.mark.parametrize("pair", ["rgb2bgr", "bgr2rgb", "rgb2gray", "bgr2gray", "gray2rgb", "gray2bgr"])
def test_packed_colours_are_equal(pair):
    color_in, color_out = pair.split("2")
    frame = noise(301, 499, 1 if color_in == "gray" else 3)
    wanted = cv2.cvtColor(frame, getattr(cv2, f"COLOR_{pair.upper()}"))
    assert distance(run(frame, (499, 301), color_in=color_in, color_out=color_out), wanted) == 0


@pytest.mark.parametrize("color", ["rgb", "gray"])
@pytest.mark.parametrize(("source", "target"), SIZES)
def test_resizing(source, target, color):
    frame = noise(*source[::-1], 1 if color == "gray" else 3)
    assert distance(run(frame, target, color_out=color), cv2.resize(frame, target)) <= 1
    nearest = cv2.resize(frame, target, interpolation=cv2.INTER_NEAREST)
    assert distance(run(frame, target, color_out=color, interpolation="nearest"), nearest) == 0


def test_every_pair_of_small_widths():
    for source in range(1, 90):
        frame = noise(2, source, 3)
        for target in range(1, 90):
            assert distance(run(frame, (target, 3)), cv2.resize(frame, (target, 3))) <= 1
            nearest = cv2.resize(frame, (target, 3), interpolation=cv2.INTER_NEAREST)
            assert distance(run(frame, (target, 3), interpolation="nearest"), nearest) == 0, (source, target)


def test_the_whole_chain():
    frame = noise(1620, 1920)
    resized = cv2.resize(cv2.cvtColor(frame, cv2.COLOR_YUV2RGB_NV12), (600, 338))
    wanted = cv2.copyMakeBorder(resized, 131, 132, 0, 0, cv2.BORDER_CONSTANT, value=[114] * 3)
    found = run(
        frame,
        (600, 601),
        color_in="nv12",
        matrix="bt601",
        fit="letterbox",
        output_quant=Quant(1, -128),
        dtype=np.int8,
    )
    assert distance(found, wanted.astype(np.int16) - 128) <= 2


def test_centre_crop_and_normalization_into_nchw():
    frames, out = noise(2, 375, 500, 3), np.empty((2, 3, 224, 224), np.float32)
    mean, scale = np.array([123.7, 116.3, 103.5]), 1 / np.array([58.4, 57.1, 57.4])
    run(
        frames,
        224,
        resize=256,
        fit="center_crop",
        scale=scale,
        bias=-mean * scale,
        out=out.transpose(0, 2, 3, 1),
    )
    for frame, found in zip(frames, out, strict=True):
        wanted = (cv2.resize(frame, (341, 256))[16:240, 58:282] - mean) * scale
        assert np.abs((found.transpose(1, 2, 0) - wanted) / scale).max() <= 1.001


@pytest.mark.parametrize("fit", ["stretch", "letterbox", "center_crop"])
def test_a_box_maps_back_to_where_it_was_drawn(fit):
    frame = np.zeros((300, 451, 3), np.uint8)
    frame[120:170, 200:290] = 255
    found, back = lanewise.preprocess(frame, (640, 800), crop=(31, 17, 400, 250), fit=fit, fill=0)
    x, y, width, height = cv2.boundingRect((found[..., 0] > 127).astype(np.uint8))
    corners = back @ [[x, x + width], [y, y + height], [1, 1]]
    np.testing.assert_allclose(corners, [[200, 290], [120, 170]], atol=0.35)


@pytest.mark.parametrize(
    ("options", "text"),
    [
        ({"fit": "cover"}, "fit is 'cover'"),
        ({"color_out": "nv12"}, "color_out is 'nv12'"),
        ({"crop": (1, 2, 3)}, "crop is"),
        ({"crop": (0, 0, 2**32 + 1, 1)}, "crop is"),
        ({"crop": (0, 0, 9, 1)}, "crop_width is 9"),
        ({"fill": 256}, "fill is 256"),
        ({"scale": [1, 2]}, "scale has 2 entries"),
        ({"scale": 0}, "scale is 0"),
        ({"bias": np.nan}, "normalize_bias"),
        ({"out": np.empty((3, 4, 4), np.uint8)}, "out has shape"),
    ],
)
def test_bad_arguments(options, text):
    with pytest.raises((ValueError, lanewise.Error), match=text):
        run(noise(6, 8, 3), 4, **options)
