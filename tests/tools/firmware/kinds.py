"""kinds.py FOLDER writes programs with the kinds of layer that the published models lack, at usual sizes."""

import math
import sys
from pathlib import Path

from tflite_random import RandomModel

from lanewise.tflite import import_model

SAME, VALID = 0, 1
TANH = 4


class Network(RandomModel):
    def filters(self, x, shape, axis):
        """Weights and a bias that keep the results about as large as x."""
        scales = self.rng.uniform(0.5, 2, shape[axis]) / 128 / math.sqrt(math.prod(shape) / shape[axis])
        dtype, most = ("INT32", 3000) if self.dtype(x) == "int8" else ("INT64", 700000)
        return [
            self.constant(self.rng.integers(-127, 128, shape), scales, axis=axis),
            self.constant(self.rng.integers(-most, most, shape[axis]), self.quant(x)[0] * scales, dtype),
        ]

    def then(self, name, inputs, shape=None, **options):
        """An operator whose result has a new scale, and by default the first input's shape."""
        return self.add(
            name, inputs, self.result(shape or self.shape(inputs[0]), self.dtype(inputs[0])), **options
        )

    def conv(self, x, count, size=3):
        *image, channels = self.shape(x)
        filters = self.filters(x, [count, size, size, channels], 0)
        return self.then("CONV_2D", [x, *filters], [*image, count], strideH=1, strideW=1)

    def depthwise(self, x, times=1, dilation=1):
        *image, channels = self.shape(x)
        filters = self.filters(x, [1, 3, 3, channels * times], 3)
        steps = {"strideH": 1, "strideW": 1, "dilationHFactor": dilation, "dilationWFactor": dilation}
        return self.then(
            "DEPTHWISE_CONV_2D", [x, *filters], [*image, channels * times], depthMultiplier=times, **steps
        )

    def transposed(self, x, count):
        _, height, width, channels = self.shape(x)
        shape = [1, 2 * height, 2 * width, count]
        weights, bias = self.filters(x, [count, 3, 3, channels], 0)
        output = self.result(shape, self.dtype(x))
        return self.add(
            "TRANSPOSE_CONV", [self.integers(shape), weights, x, bias], output, strideH=2, strideW=2
        )

    def pool(self, name, x):
        _, height, width, channels = self.shape(x)
        steps = {"strideH": 2, "strideW": 2, "filterHeight": 2, "filterWidth": 2}
        return self.add(
            name, [x], self.like(x, [1, height // 2, width // 2, channels]), padding=VALID, **steps
        )

    def dense(self, x, count):
        return self.then("FULLY_CONNECTED", [x, *self.filters(x, [count, self.shape(x)[-1]], 0)], [1, count])

    def lstm(self, x, units):
        _, steps, depth = self.shape(x)
        dtype, is_int8 = self.dtype(x), self.dtype(x) == "int8"
        weights = [
            self.constant(self.rng.integers(-127, 128, (units, k)), 0.01 / math.sqrt(k))
            for k in [depth] * 4 + [units] * 4
        ]
        biases = [
            self.constant(self.rng.integers(-5000, 5000, units), 1e-5, "INT32" if is_int8 else "INT64")
            for _ in range(4)
        ]
        quant = (1 / 128, -1) if is_int8 else (1 / 32768, 0)
        states = [self.variable([1, units], *quant, dtype), self.variable([1, units], 2**-11, 0, "INT16")]
        inputs = [x, *weights, -1, -1, -1, *biases, -1, -1, *states, -1, -1, -1, -1]
        output = self.fixed([1, steps, units], *quant, dtype)
        return self.add(
            "UNIDIRECTIONAL_SEQUENCE_LSTM", inputs, output, fusedActivationFunction=TANH, cellClip=10.0
        )

    def svdf(self, x, units, memory):
        inputs = [
            x,
            self.constant(self.rng.integers(-127, 128, (units, self.shape(x)[1])), 0.001),
            self.constant(self.rng.integers(-512, 512, (units, memory)), 1 / 512, "INT16"),
            self.constant(self.rng.integers(-9000, 9000, units), 1 / 65536, "INT32"),
            self.variable([1, units * memory], 1 / 128, 0, "INT16"),
        ]
        return self.then("SVDF", inputs, [1, units], rank=1)


def vision(dtype):
    """It takes and gives floats."""
    m, unit = Network(1), 256 if dtype == "int8" else 32768
    image = m.fixed([1, 16, 16, 3], dtype="FLOAT32")
    x = m.conv(m.add("QUANTIZE", [image], m.result([1, 16, 16, 3], dtype)), 13)
    x = m.then("ADD", [x, m.depthwise(m.depthwise(x), dilation=2)])
    x = m.pool("MAX_POOL_2D", m.depthwise(x, times=2))
    x = m.pool("AVERAGE_POOL_2D", m.depthwise(m.conv(x, 8, size=1), times=4))
    x = m.transposed(x, 16)
    x = m.then("MUL", [x, m.then("SUB", [x, m.conv(x, 16)])])
    x = m.add("MAXIMUM", [x, m.add("REVERSE_V2", [x, m.integers([1])], m.like(x))], m.like(x))
    x = m.then("LEAKY_RELU", [m.add("CONCATENATION", [x, x], m.like(x, [1, 8, 8, 32]), axis=3)], alpha=0.2)
    x = m.add("TANH", [x], m.fixed(m.shape(x), 1 / (128 if dtype == "int8" else unit), 0, dtype))
    x = m.dense(m.dense(m.then("MEAN", [x, m.integers([1, 2])], [1, 32], keepDims=False), 70), 35)
    x = m.add("SOFTMAX", [x], m.fixed([1, 35], 1 / unit, -128 if dtype == "int8" else 0, dtype), beta=1.0)
    return m.file([image], [m.add("DEQUANTIZE", [x], m.fixed([1, 35], dtype="FLOAT32"))])


def recurrent():
    m = Network(2)
    frames = m.result([1, 4, 40], "int8")
    x = m.lstm(m.add("QUANTIZE", [m.lstm(frames, 64)], m.fixed([1, 4, 64], 1 / 32768, 0, "int16")), 30)
    x = m.add("QUANTIZE", [x], m.fixed([1, 4, 30], 1 / 128))
    x = m.add("RESHAPE", [x, m.integers([1, 120])], m.like(x, [1, 120]))
    return m.file([frames], [m.svdf(x, 64, 10)])


if __name__ == "__main__":
    for name, model in {
        "kinds_int8": vision("int8"),
        "kinds_int16": vision("int16"),
        "kinds_recurrent": recurrent(),
    }.items():
        Path(sys.argv[1], f"{name}.lwp").write_bytes(import_model(model))
