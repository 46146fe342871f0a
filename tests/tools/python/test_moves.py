"""gather and resize."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import lanewise

VALUES = np.arange(24, dtype=np.int16).reshape(2, 3, 4)


@pytest.mark.parametrize("axis", [0, 1, -1])
def test_gather_is_take(axis):
    indices = np.array([[1, -2], [0, 1]])
    assert_array_equal(
        lanewise.gather(VALUES.T, indices, axis=axis), VALUES.T.take(indices, axis), strict=True
    )


def test_batches_and_points():
    points = np.int32([[2, 3], [0, 1]])
    assert lanewise.gather(VALUES, points, axis=1, batch_axes=1, points=True).tolist() == [11, 13]


def test_resize():
    row = np.int8([0, 100]).reshape(1, 1, 2, 1)
    for method, wanted in ("nearest", [0, 0, 100, 100]), ("bilinear", [0, 25, 75, 100]):
        assert lanewise.resize(row, (1, 4), method=method, half_pixel_centers=True).ravel().tolist() == wanted


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: lanewise.gather(VALUES, np.int32([3]), axis=1), "indices has 3"),
        (lambda: lanewise.gather(VALUES, np.int32([0]), axis=3), "axis"),
        (lambda: lanewise.gather(VALUES, np.int32([0, 0, 0]), axis=1, points=True), "from 1 to 2"),
        (lambda: lanewise.gather(VALUES, np.int32([0]), axis=0, batch_axes=1), "batch_axes is 1"),
        (lambda: lanewise.resize(VALUES, (2, 2), method="nearest", half_pixel_centers=False), "rank is 3"),
        (
            lambda: lanewise.resize(
                VALUES[None], (1, 1), VALUES[None].copy(), method="nearest", half_pixel_centers=False
            ),
            "height and width of size",
        ),
    ],
)
def test_refusals(call, message):
    with pytest.raises((lanewise.Error, ValueError), match=message):
        call()
