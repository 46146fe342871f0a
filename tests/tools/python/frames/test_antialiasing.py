"""The antialiased resize against Pillow's bilinear one."""

import numpy as np
import pytest
from PIL import Image

import lanewise


def noise(*shape):
    return np.random.default_rng(shape).integers(0, 256, shape, np.uint8)


def assert_near_pillow(pixels, size, frame=None, **options):
    wanted = np.asarray(Image.fromarray(pixels).resize(size, Image.Resampling.BILINEAR))
    given = pixels if frame is None else frame
    found, _ = lanewise.preprocess(given, size, interpolation="antialiased", **options)
    assert np.abs(found.astype(int) - wanted).max() <= 1, (pixels.shape, size)


@pytest.mark.parametrize(
    ("source", "target"),
    [
        ((1920, 1080), (224, 224)),
        ((1920, 1080), (640, 360)),
        ((500, 375), (341, 256)),
        ((300, 40), (100, 90)),
        ((40, 300), (90, 100)),
        ((33, 21), (100, 90)),
        ((4000, 3000), (7, 5)),
        ((50000, 3), (3, 1)),
    ],
)
def test_noise_and_stripes(source, target):
    pixels = noise(*source[::-1], 3)
    assert_near_pillow(pixels, target)
    pixels[..., 0] = np.arange(source[0]) % 2 * 255
    pixels[..., 1] = np.arange(source[1])[:, None] % 2 * 255
    assert_near_pillow(pixels, target)


def test_every_pair_of_small_sizes():
    for source in range(1, 60):
        for target in range(1, 60):
            assert_near_pillow(noise(61 - source, source, 3), (target, 1 + target // 2))


def test_a_crop_reads_nothing_around_it():
    frame = noise(200, 300, 3)
    assert_near_pillow(frame[7:150, 31:250], (50, 40), frame, crop=(31, 7, 219, 143))


def test_colour_comes_first():
    frame = noise(300, 320)
    pixels, _ = lanewise.preprocess(frame, (320, 200), color_in="nv12")
    assert_near_pillow(pixels, (70, 45), frame, color_in="nv12")
