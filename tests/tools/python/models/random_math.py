"""Steps of random models that compute: arithmetic, activations, pools, reductions and conversions.

Each gives only what TFLite Micro has a result for: no int32 divided by 0, and no root of a negative number.
"""

import math

import numpy as np

QUANTIZED = ("int8", "int16")
NUMBERS = (*QUANTIZED, "int32", "float32")


def _fused(m):
    return {"fusedActivationFunction": m.pick([0, 0, 0, 1, 2, 3])}


def _result(m, x, shape=None, times=1):
    """Like m.result, with a scale that varies more, and for int16 may be a power of two."""
    y = m.result(m.shape(x) if shape is None else shape, m.dtype(x))
    if quant := m.tensors[y].quantization:
        scale = quant.scale[0] * times * m.pick([0.3, 1, 1, 3])
        quant.scale = [2.0 ** round(math.log2(scale)) if m.rng.random() < 0.2 else scale]
    return y


def _smaller(m, shape):
    """A shape that broadcasts to this one."""
    if m.rng.random() < 0.4:
        return shape
    return [m.pick([1, size, size]) for size in shape[m.between(0, len(shape)) :]]


def _pair(m, x, **options):
    return m.pick([list, lambda pair: pair[::-1]])([x, m.other(x, _smaller(m, m.shape(x)), **options)])


def _scale(m, x):
    return m.quant(x)[0]


def _is_usual(m, x):
    """Whether its scale goes with those of the steps' results, and its zero point is one that they take."""
    if m.dtype(x) not in QUANTIZED:
        return m.dtype(x) == "float32" or m.quant(x)[0] is None
    scale, zero = m.quant(x)
    return 1e-3 < scale < 1 if m.dtype(x) == "int8" else 1e-5 < scale < 4e-3 and zero == 0


def _takes(m, x, dtypes, most_rank=5):
    return m.dtype(x) in dtypes and len(m.shape(x)) <= most_rank and _is_usual(m, x)


def _takes_all(m, inputs):
    return all(_is_usual(m, each) for each in inputs)


def add_sub_mul(m, x):
    if _takes(m, x, NUMBERS) and _takes_all(m, inputs := _pair(m, x)):
        name = m.pick(["ADD", "SUB", "MUL"])
        options = {} if (name, m.dtype(x)) == ("ADD", "int32") else _fused(m)
        return m.add(name, inputs, _result(m, x, times=2), **options)
    return None


def crossed(m, x):
    """Both operands are broadcast."""
    if not _takes(m, x, NUMBERS) or math.prod(m.shape(x)) > 500:
        return None
    shape = [m.between(1, 3) if size == 1 else m.pick([1, size]) for size in [1, *m.shape(x)]]
    inputs = m.rng.permutation([x, m.other(x, shape)]).tolist()
    y = _result(m, x, np.broadcast_shapes(shape, m.shape(x)), times=2)
    return m.add(m.pick(["ADD", "SUB", "MUL", "MAXIMUM"]), inputs, y) if _takes_all(m, inputs) else None


def squared_difference(m, x):
    if _takes(m, x, NUMBERS, 4) and _takes_all(m, inputs := _pair(m, x)):
        y = _result(m, x)
        if m.dtype(x) in QUANTIZED:
            most = max(_scale(m, each) for each in inputs)
            m.tensors[y].quantization.scale = [most**2 * np.iinfo(m.dtype(x)).max * m.rng.uniform(0.1, 4)]
        return m.add("SQUARED_DIFFERENCE", inputs, y)
    return None


def divide(m, x):
    if not _takes(m, x, ("int8", "int32", "float32")):
        return None
    shape, zero = _smaller(m, m.shape(x)), m.between(-20, 20) if m.dtype(x) == "int8" else 0
    values = m.rng.integers(2, 100, shape) * m.rng.choice([-1, 1], shape) + zero
    scale = m.rng.uniform(0.01, 0.1) if m.dtype(x) == "int8" else None
    return m.add("DIV", [x, m.constant(values, scale, m.dtype(x), zero=zero)], _result(m, x), **_fused(m))


def extreme(m, x):
    if _takes(m, x, NUMBERS):
        return m.add(m.pick(["MAXIMUM", "MINIMUM"]), _pair(m, x), m.pick([m.like(x), _result(m, x)]))
    return None


def prelu(m, x):
    if not _takes(m, x, (*QUANTIZED, "float32"), 4):
        return None
    values = m.rng.integers(-128, 128, _smaller(m, m.shape(x)))
    if m.dtype(x) == "float32":
        slopes = m.constant(values / 100, dtype="float32")
    else:
        slopes = m.constant(values, m.rng.uniform(0.001, 0.01), zero=m.pick([0, -128, 7]))
    return m.add("PRELU", [x, slopes], _result(m, x))


def add_n(m, x):
    if _takes(m, x, ("int8", "float32")):
        others = [m.other(x, same_quant=True) for _ in range(m.between(1, 3))]
        return m.add("ADD_N", [x, *others], _result(m, x, times=2))
    return None


def relu(m, x):
    if not _takes(m, x, (*QUANTIZED, "float32")):
        return None
    name = m.pick(["RELU", "RELU6", "ABS", "LEAKY_RELU", "LEAKY_RELU"])
    options = {"alpha": m.pick([0.01, 0.2, 0.3, 1.5, -0.4])} if name == "LEAKY_RELU" else {}
    return m.add(name, [x], m.like(x) if m.rng.random() < 0.3 else _result(m, x), **options)


def sigmoid_tanh(m, x):
    if not _takes(m, x, QUANTIZED):
        return None
    name, quant = m.pick([("LOGISTIC", (1 / 256, -128)), ("TANH", (1 / 128, 0))])
    return m.add(
        name, [x], m.fixed(m.shape(x), *(quant if m.dtype(x) == "int8" else (2**-15, 0)), m.dtype(x))
    )


def hard_swish_elu(m, x):
    if _takes(m, x, ("int8", "float32")) and (m.dtype(x) == "float32" or _scale(m, x) < 0.3):
        return m.add(
            m.pick(["HARD_SWISH", "ELU"]) if m.dtype(x) == "int8" else "HARD_SWISH", [x], _result(m, x)
        )
    return None


def rsqrt(m, x):
    if _takes(m, x, (*QUANTIZED, "float32")):
        return m.add("RSQRT", [m.add("ABS", [x], m.like(x))], _result(m, x))
    return None


def exact_float(m, x):
    if m.dtype(x) != "float32":
        return None
    name = m.pick(["NEG", "SQUARE", "FLOOR", "CEIL", "ROUND", "SQRT"])
    return m.add(name, [m.add("ABS", [x], m.like(x)) if name == "SQRT" else x], m.like(x))


def float_of_integers(m, x):
    if not _takes(m, x, QUANTIZED):
        return None
    reals = m.add("DEQUANTIZE", [x], m.result(m.shape(x), "float32"))
    if m.dtype(x) == "int8" and m.shape(x) and m.rng.random() < 0.4:
        return m.add("SOFTMAX", [reals], m.like(reals), beta=m.pick([1, 0.6]))
    return m.add(m.pick(["LOGISTIC", "TANH", "SIN", "COS", "ELU"]), [reals], m.like(reals))


def pool(m, x):
    if not _takes(m, x, (*QUANTIZED, "float32")) or len(m.shape(x)) != 4:
        return None
    batch, *image, channels = m.shape(x)
    window, strides = [m.between(1, size) for size in image], [m.between(1, 3) for _ in image]
    valid = m.between(0, 1)
    sizes = [
        (size - (k if valid else 1)) // step + 1 for size, k, step in zip(image, window, strides, strict=True)
    ]
    options = {
        "filterHeight": window[0],
        "filterWidth": window[1],
        "strideH": strides[0],
        "strideW": strides[1],
    }
    y = m.like(x, [batch, *sizes, channels])
    names = ["MAX_POOL_2D", "AVERAGE_POOL_2D", *["L2_POOL_2D"] * (m.dtype(x) == "float32")]
    return m.add(m.pick(names), [x], y, padding=valid, **options, **_fused(m))


def softmax(m, x):
    if not _takes(m, x, QUANTIZED) or not m.shape(x) or m.shape(x)[-1] >= 512:
        return None
    narrow = m.pick([(1 / 256, -128, "int8"), (2**-16, -32768, "int16")])
    y = m.fixed(m.shape(x), *(narrow if m.dtype(x) == "int8" else (2**-15, 0, "int16")))
    return m.add("SOFTMAX", [x], y, beta=m.pick([1, 1, 0.3, 2.5]))


def log_softmax(m, x):
    if _takes(m, x, ("int8",)) and m.shape(x):
        return m.add("LOG_SOFTMAX", [x], m.fixed(m.shape(x), 1 / 16, 127))
    return None


def l2_normalize(m, x):
    if _takes(m, x, ("int8", "float32"), 4) and m.shape(x):
        y = m.fixed(m.shape(x), 1 / 128 if m.dtype(x) == "int8" else None, 0, m.dtype(x))
        return m.add("L2_NORMALIZATION", [x], y, "L2Norm")
    return None


def reduce(m, x):
    if not _takes(m, x, (*QUANTIZED, "float32", "bool")) or not m.shape(x):
        return None
    rank, keeps = len(m.shape(x)), m.rng.random() < 0.5
    axes = [1, 2] if rank == 4 and m.rng.random() < 0.3 else m.rng.integers(-rank, rank, m.between(1, rank))
    shape = np.zeros(m.shape(x)).sum(tuple({axis % rank for axis in axes}), keepdims=keeps).shape
    names = {"int16": ["MEAN", "SUM"], "bool": ["REDUCE_ALL"]}
    name = m.pick(names.get(m.dtype(x), ["MEAN", "MEAN", "SUM", "REDUCE_MAX", "REDUCE_MIN"]))
    y = (
        m.like(x, shape)
        if "_" in name or m.rng.random() < 0.2
        else _result(m, x, shape, 4 if name == "SUM" else 0.5)
    )
    return m.add(name, [x, m.integers(axes)], y, keepDims=keeps)


def index_of_extreme(m, x):
    if m.dtype(x) not in ("int8", "float32") or not m.shape(x):
        return None
    shape, axis = m.shape(x), m.between(-len(m.shape(x)), len(m.shape(x)) - 1)
    del shape[axis]
    inputs = [x, m.integers(m.pick([axis, [axis]]))]
    return m.add(m.pick(["ARG_MAX", "ARG_MIN"]), inputs, m.result(shape, "int32"), outputType=2)


def cumsum(m, x):
    if not _takes(m, x, ("int8",)) or not m.shape(x):
        return None
    inputs = [x, m.integers(m.between(-len(m.shape(x)), len(m.shape(x)) - 1))]
    return m.add("CUMSUM", inputs, _result(m, x, times=4), exclusive=m.between(0, 1), reverse=m.between(0, 1))


def compare(m, x):
    if not _takes(m, x, ("int8", "int32", "float32", "bool"), 4) or not _takes_all(m, inputs := _pair(m, x)):
        return None
    equalities = ["EQUAL", "NOT_EQUAL"]
    names = {"bool": [*equalities, "LOGICAL_AND", "LOGICAL_OR"]}
    name = m.pick(names.get(m.dtype(x), [*equalities, "LESS", "LESS_EQUAL", "GREATER", "GREATER_EQUAL"]))
    y = m.add(name, inputs, m.result(m.shape(x), "bool"))
    return m.add("LOGICAL_NOT", [y], m.like(y)) if m.rng.random() < 0.2 else y


def select(m, x):
    if not _takes(m, x, (*QUANTIZED, "float32")) or math.prod(m.shape(x)) == 1:
        return None
    chosen = m.input(m.result(_smaller(m, m.shape(x)), "bool"))
    return m.add("SELECT_V2", [chosen, *_pair(m, x, same_quant=True)], m.like(x))


def quantize(m, x):
    targets = {
        "int8": ["int8", "uint8", "int16", "int32", "float32"],
        "uint8": ["int8", "float32"],
        "int16": ["int8", "int16", "int32", "float32"],
        "int32": list(QUANTIZED) if m.quant(x)[0] else [],
        "float32": list(QUANTIZED) if x in m.inputs else [],  # A cast of a huge float is undefined.
    }.get(m.dtype(x))
    if not targets:
        return None
    dtype = m.pick(targets)
    y = (
        m.fixed(m.shape(x), m.pick([1e-3, 2e-7, 2**-12]), 0, dtype)
        if dtype == "int32"
        else m.result(m.shape(x), dtype)
    )
    return m.add("DEQUANTIZE" if dtype == "float32" else "QUANTIZE", [x], y)


def cast(m, x):
    if m.dtype(x) in (*QUANTIZED, "int32", "bool") or (m.dtype(x) == "float32" and x in m.inputs):
        return m.add("CAST", [x], m.result(m.shape(x), m.pick([*NUMBERS, "bool"])))
    return None


STEPS = [
    *(add_sub_mul, crossed, squared_difference, divide, extreme, prelu, add_n),
    *(relu, sigmoid_tanh, hard_swish_elu, rsqrt, exact_float, float_of_integers),
    *(pool, softmax, log_softmax, l2_normalize, reduce, index_of_extreme, cumsum),
    *(compare, select, quantize, cast),
]
