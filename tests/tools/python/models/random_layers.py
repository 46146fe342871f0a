"""Steps of random models that multiply by weights."""

import math

import numpy as np
from random_moves import is_asymmetric_int16

SAME, VALID = 0, 1
INT32, INT64 = 2, 4  # In the schema's TensorType.


def _suits(m, x, rank=None):
    shape = m.shape(x)
    return (
        m.dtype(x) in ("int8", "int16", "float32")
        and math.prod(shape) > 0
        and len(shape) == (rank or max(len(shape), 1))
    )


def int4_constant(m, values, scales, axis=0):
    halves = np.append(values.ravel(), [0] * (values.size % 2)).astype(np.uint8) & 15
    return m.tensor(list(values.shape), scales, 0, halves[::2] | halves[1::2] << 4, "INT4", axis)


def _weights(m, x, shape, axis, may_be_int4=True, int4_per_channel=True):
    """Their scales keep the results about as large as x."""
    if m.dtype(x) == "float32":
        return m.constant(m.rng.normal(0, math.sqrt(shape[axis] / math.prod(shape)), shape), dtype="FLOAT32")
    is_int4 = may_be_int4 and m.dtype(x) == "int8" and m.rng.random() < 0.3
    most, per_channel = 8 if is_int4 else 128, m.rng.random() < 0.7 and (int4_per_channel or not is_int4)
    scales = m.rng.uniform(0.5, 2, shape[axis] if per_channel else 1) / most
    scales /= math.sqrt(math.prod(shape) / shape[axis])
    values = m.rng.integers(-most, most, shape)
    if is_int4:
        return int4_constant(m, values, scales, axis)
    if m.rng.random() < 0.15 and not is_asymmetric_int16(m, x):
        return m.input(_without_open_sizes(m, m.tensor(shape, scales, axis=axis)))
    return m.constant(values, scales, axis=axis)


def _without_open_sizes(m, tensor):
    m.tensors[tensor].shapeSignature = None
    return tensor


def _bias(m, x, weights, count, wide_dtypes=("INT32", "INT64", "INT64")):
    """A list of none, one that is left out, or one."""
    if m.rng.random() < 0.25:
        return m.pick([[], [-1]])
    if m.dtype(x) == "float32":
        return [m.constant(m.rng.normal(0, 1, count), dtype="FLOAT32")]
    dtype, most = ("INT32", 3000) if m.dtype(x) == "int8" else (m.pick(wide_dtypes), 700000)
    scales = np.float32(m.quant(x)[0]) * np.float32(m.tensors[weights].quantization.scale)
    return [m.constant(m.rng.integers(-most, most, count).astype(dtype.lower()), scales, dtype)]


def _options(m, x):
    """The type of a bias that is left out still tells how wide the sums are."""
    bias_type = m.pick([0, INT32, INT64]) if m.dtype(x) == "int16" else 0
    return {"fusedActivationFunction": m.pick([0, 0, 1, 2, 3]), "quantizedBiasType": bias_type}


def _window(m, x):
    """The kernel, the output's image, and the options."""
    padding, kernel, image, options = m.pick([SAME, VALID]), [], [], {}
    for size, axis in zip(m.shape(x)[1:3], "HW", strict=True):
        stride, dilation = m.pick([1, 1, 2, 3]), m.pick([1, 1, 2])
        kernel.append(m.between(1, 4 if padding == SAME else (size - 1) // dilation + 1))
        image.append(-((padding * (kernel[-1] - 1) * dilation - size) // stride))
        options |= {f"stride{axis}": stride, f"dilation{axis}Factor": dilation}
    return kernel, image, {"padding": padding, **options}


def conv(m, x):
    if not _suits(m, x, 4):
        return None
    batch, _, _, channels = m.shape(x)
    groups = m.pick([1, 1, *(count for count in range(1, 5) if channels % count == 0)])
    (kernel, image, options), count = _window(m, x), groups * m.pick([1, 2, 5, 8, 19])
    weights = _weights(m, x, [count, *kernel, channels // groups], 0)
    inputs, output = [x, weights, *_bias(m, x, weights, count)], m.result([batch, *image, count], m.dtype(x))
    return m.add("CONV_2D", inputs, output, **options, **_options(m, x))


def depthwise_conv(m, x):
    if not _suits(m, x, 4):
        return None
    (kernel, image, options), times = _window(m, x), m.pick([1, 1, 1, 2, 3])
    count = m.shape(x)[3] * times
    weights = _weights(m, x, [1, *kernel, count], 3)
    bias = [
        each for each in _bias(m, x, weights, count, ["INT64"]) if each >= 0
    ]  # TFLite Micro crashes on -1.
    inputs, output = [x, weights, *bias], m.result([m.shape(x)[0], *image, count], m.dtype(x))
    options |= {"depthMultiplier": times, "fusedActivationFunction": m.between(0, 3)}
    return m.add("DEPTHWISE_CONV_2D", inputs, output, **options)


def one_window(m, x):
    """A depthwise layer that takes in the whole image, as in a streaming model."""
    if not _suits(m, x, 4):
        return None
    batch, *image, count = m.shape(x)
    weights = _weights(m, x, [1, *image, count], 3)
    bias = [each for each in _bias(m, x, weights, count, ["INT64"]) if each >= 0]
    options = {"strideH": 1, "strideW": 1, "depthMultiplier": 1, "fusedActivationFunction": m.between(0, 3)}
    output = m.result([batch, 1, 1, count], m.dtype(x))
    return m.add("DEPTHWISE_CONV_2D", [x, weights, *bias], output, padding=VALID, **options)


def transposed_conv(m, x):
    if not _suits(m, x, 4):
        return None
    batch, *image, channels = m.shape(x)
    padding, count = m.pick([SAME, VALID]), m.pick([1, 3, 8, 17])
    kernel, strides = [m.between(1, 4) for _ in image], [m.between(1, 3) for _ in image]
    sizes = zip(image, kernel, strides, strict=True)
    shape = [
        batch,
        *((size - 1) * s + (k if padding else 1) + m.between(0, s - 1) for size, k, s in sizes),
        count,
    ]
    weights = _weights(m, x, [count, *kernel, channels], 0, may_be_int4=False)
    inputs = [m.integers(shape), weights, x, *_bias(m, x, weights, count, ("INT16", "INT64"))]
    options = {"padding": padding, "strideH": strides[0], "strideW": strides[1], **_options(m, x)}
    return m.add("TRANSPOSE_CONV", inputs, m.result(shape, m.dtype(x)), **options)


def fully_connected(m, x):
    if not _suits(m, x):
        return None
    shape, count, keeps = m.shape(x), m.pick([1, 2, 10, 33]), m.rng.random() < 0.5
    depth = shape[-1] if keeps else math.prod(shape[m.between(0, len(shape) - 1) :])
    rows = shape[:-1] if keeps else [math.prod(shape) // depth]
    weights = _weights(m, x, [count, depth], 0, int4_per_channel=False)
    inputs, output = [x, weights, *_bias(m, x, weights, count)], m.result([*rows, count], m.dtype(x))
    return m.add("FULLY_CONNECTED", inputs, output, keepNumDims=keeps, **_options(m, x))


def batch_matmul(m, x):
    if not _suits(m, x) or not 2 <= len(m.shape(x)) <= 5 or is_asymmetric_int16(m, x):
        return None
    *batch, rows, depth = m.shape(x)
    adjoint, count = [m.rng.random() < 0.4 for _ in range(2)], m.pick([1, 3, 8, 20])
    if adjoint[0]:
        rows, depth = depth, rows
    others = [m.pick([size, 1] if size > 1 else [1, 2]) for size in [1, *batch]][-3:][m.between(0, 3) :]
    y = m.other(x, [*others, *([count, depth] if adjoint[1] else [depth, count])])
    if m.dtype(y) == "int16" and m.quant(y)[1]:
        y = m.input(m.result(m.shape(y), "int16"))
    output = m.result([*np.broadcast_shapes(batch, others), rows, count], m.dtype(x))
    if m.dtype(x) != "float32":
        m.tensors[output].quantization.scale[0] *= 4 * math.sqrt(depth)
    return m.add("BATCH_MATMUL", [x, y], output, adjX=adjoint[0], adjY=adjoint[1])


STEPS = [conv, depthwise_conv, one_window, transposed_conv, fully_connected, batch_matmul]
