"""Steps of random models that move data. Each keeps to the types and ranks that TFLite Micro has."""

import math

import numpy as np
from tflite_judge import random_values

_USUAL = ("int8", "int16", "int32", "float32")
STEPS = []


def takes(dtypes, least_rank=1, most_rank=5):
    def wrap(step):
        def guarded(m, x):
            fits = m.dtype(x) in dtypes and least_rank <= len(m.shape(x)) <= most_rank
            return step(m, x, m.shape(x)) if fits else None

        guarded.__name__ = step.__name__
        STEPS.append(guarded)
        return guarded

    return wrap


def any_axis(m, shape):
    return m.between(-len(shape), len(shape) - 1)


def changed(shape, axis, size):
    return [size if i == axis % len(shape) else each for i, each in enumerate(shape)]


def divisor_of(m, count):
    return m.pick([size for size in range(1, 9) if count % size == 0])


def is_asymmetric_int16(m, x):
    return m.dtype(x) == "int16" and m.quant(x)[1] != 0


def any_value(m, x, shape=()):
    return m.constant(random_values(m.rng, shape, m.dtype(x)), m.quant(x)[0], m.dtype(x), zero=m.quant(x)[1])


@takes((*_USUAL, "uint8", "bool"), 0, 6)
def reshape(m, x, shape):
    count, sizes = math.prod(shape), []
    for _ in range(m.between(0, 3)):
        sizes.append(divisor_of(m, count))
        count //= sizes[-1]
    return m.add("RESHAPE", [x, m.integers([*sizes, m.pick([count, -1])])], m.like(x, [*sizes, count]))


@takes(("int8", "int16", "float32"), 1, 4)
def expand_and_squeeze(m, x, shape):
    axis = m.between(-len(shape) - 1, len(shape))
    tall = m.add(
        "EXPAND_DIMS", [x, m.integers([axis])], m.like(x, np.expand_dims(np.empty(shape), axis).shape)
    )
    return m.add("SQUEEZE", [tall], m.like(x), squeezeDims=[axis])


@takes((*_USUAL, "bool"))
def concatenation(m, x, shape):
    if is_asymmetric_int16(m, x):
        return None
    axis = any_axis(m, shape)
    sizes = [m.pick([shape[axis], m.between(1, 5)]) for _ in range(m.between(1, 2))]
    parts = [m.other(x, changed(shape, axis, size), same_quant=True) for size in sizes]
    parts.insert(m.between(0, len(parts)), x)
    return m.add("CONCATENATION", parts, m.like(x, changed(shape, axis, shape[axis] + sum(sizes))), axis=axis)


@takes(_USUAL, 1, 4)
def pack(m, x, shape):
    parts, axis = (
        [x, *(m.other(x, same_quant=True) for _ in range(m.between(0, 2)))],
        m.between(-len(shape) - 1, len(shape)),
    )
    y = m.like(x, np.stack([np.empty(shape)] * len(parts), axis).shape)
    return m.add("PACK", parts, y, axis=axis, valuesCount=len(parts))


@takes(_USUAL, 2)
def unpack(m, x, shape):
    axis = any_axis(m, shape)
    if shape[axis] > 4:
        return None
    parts = [m.like(x, np.delete(shape, axis)) for _ in range(shape[axis])]
    return m.add("UNPACK", [x], parts, axis=axis, num=len(parts))


@takes(_USUAL)
def split(m, x, shape):
    axis = any_axis(m, shape)
    count = divisor_of(m, shape[axis])
    parts = [m.like(x, changed(shape, axis, shape[axis] // count)) for _ in range(count)]
    return m.add("SPLIT", [m.integers(axis), x], parts, numSplits=count)


@takes(_USUAL)
def split_v(m, x, shape):
    axis = any_axis(m, shape)
    sizes = np.diff(sorted({0, shape[axis], *(m.between(1, shape[axis]) for _ in range(2))})).tolist()
    given = m.pick([sizes, changed(sizes, m.between(0, 2), -1)])
    parts = [m.like(x, changed(shape, axis, size)) for size in sizes]
    return m.add("SPLIT_V", [x, m.integers(given), m.integers(axis)], parts, numSplits=len(sizes))


@takes((*_USUAL, "bool"))
def slice_(m, x, shape):
    begins = [m.pick([0, m.between(0, size - 1)]) for size in shape]
    sizes = [
        m.pick([size - begin, m.between(1, size - begin)]) for size, begin in zip(shape, begins, strict=True)
    ]
    given = [
        m.pick([-1, count]) if begin + count == size else count
        for begin, count, size in zip(begins, sizes, shape, strict=True)
    ]
    return m.add("SLICE", [x, m.integers(begins), m.integers(given)], m.like(x, sizes))


def any_slice(m, size):
    """Not empty."""
    while True:
        ends = (m.pick([None, m.between(-size - 2, size + 2)]) for _ in range(2))
        part = slice(*ends, m.pick([1, 1, 1, 2, 3, -1, -2]))
        if range(size)[part]:
            return part


def strided_slice_of(m, x, index, output):
    """`index` is as numpy takes it."""
    parts = [
        each if isinstance(each, slice) else slice(each if isinstance(each, int) else 0, 0) for each in index
    ]
    tests = {
        "beginMask": lambda each: isinstance(each, slice) and each.start is None,
        "endMask": lambda each: isinstance(each, slice) and each.stop is None,
        "shrinkAxisMask": lambda each: isinstance(each, int),
        "ellipsisMask": lambda each: each is ...,
        "newAxisMask": lambda each: each is None,
    }
    masks = {name: sum(test(each) << i for i, each in enumerate(index)) for name, test in tests.items()}
    bounds = [(part.start or 0, part.stop or 0, part.step or 1) for part in parts]
    return m.add("STRIDED_SLICE", [x, *map(m.integers, zip(*bounds, strict=True))], output, **masks)


@takes((*_USUAL, "bool"), 1, 4)
def strided_slice(m, x, shape):
    index = [m.pick([slice(None), any_slice(m, size), any_slice(m, size)]) for size in shape]
    if len(shape) > 1 and m.rng.random() < 0.3:
        axis = any_axis(m, shape)
        index[axis] = m.between(-shape[axis], shape[axis] - 1)
    return strided_slice_of(m, x, index, m.like(x, np.empty(shape)[tuple(index)].shape))


@takes(("int8", "int16", "float32"))
def transpose(m, x, shape):
    order = m.rng.permutation(len(shape))
    return m.add("TRANSPOSE", [x, m.integers(order)], m.like(x, np.take(shape, order)))


@takes(("int8", "int16", "float32"))
def reverse(m, x, shape):
    first = m.between(0, len(shape) - 1)
    return m.add("REVERSE_V2", [x, m.integers(range(first, m.between(first + 1, len(shape))))], m.like(x))


@takes(_USUAL, 1, 4)
def pad(m, x, shape):
    margins = m.rng.integers(0, 3, (len(shape), 2)) * (m.rng.random((len(shape), 1)) < 0.6)
    if len(shape) == 4 and m.rng.random() < 0.6:
        margins[[0, 3]] = 0
    value = (
        [m.pick([any_value, lambda m, x, shape: m.other(x, shape, True)])(m, x, [1])]
        if m.rng.random() < 0.3
        else []
    )
    return m.add(
        "PADV2" if value else "PAD", [x, m.integers(margins), *value], m.like(x, shape + margins.sum(1))
    )


@takes(("int8", "float32"))
def mirror_pad(m, x, shape):
    mode = m.between(0, 1)
    margins = np.array([[m.between(0, min(size - 1 + mode, 2)) for _ in range(2)] for size in shape])
    return m.add("MIRROR_PAD", [x, m.integers(margins)], m.like(x, shape + margins.sum(1)), mode=mode)


@takes(("int8", "float32"), 4, 4)
def depth_to_space(m, x, shape):
    block = m.pick([size for size in (1, 2, 2, 3, 3) if shape[3] % size**2 == 0])
    y = m.like(x, [shape[0], shape[1] * block, shape[2] * block, shape[3] // block**2])
    return m.add("DEPTH_TO_SPACE", [x], y, blockSize=block)


@takes(("int8", "float32"), 4, 4)
def space_to_depth(m, x, shape):
    block = math.gcd(shape[1], shape[2])
    y = m.like(x, [shape[0], shape[1] // block, shape[2] // block, shape[3] * block**2])
    return m.add("SPACE_TO_DEPTH", [x], y, blockSize=block)


@takes(("int8", "float32"), 3, 4)
def through_batch(m, x, shape):
    """Without padding, for which TFLite Micro takes a value from memory that it has not set."""
    image = np.array(shape[1:-1])
    blocks, crops = (
        np.array([divisor_of(m, size) for size in image]),
        m.rng.integers(0, (image[:, None] + 1) // 2, (len(image), 2)),
    )
    batch = m.like(x, [shape[0] * blocks.prod(), *(image // blocks), shape[-1]])
    m.add("SPACE_TO_BATCH_ND", [x, m.integers(blocks), m.integers(0 * crops)], batch)
    y = m.like(x, [shape[0], *(image - crops.sum(1)), shape[-1]])
    return [batch, m.add("BATCH_TO_SPACE_ND", [batch, m.integers(blocks), m.integers(crops)], y)]


@takes(_USUAL, 1, 4)
def broadcast_to(m, x, shape):
    wanted = [2] * m.between(0, 1) + [m.between(1, 3) if size == 1 else size for size in shape]
    return m.add("BROADCAST_TO", [x, m.integers(wanted)], m.like(x, wanted))


@takes(("int8", "int32", "float32"))
def fill(m, x, shape):
    if m.rng.random() < 0.5:
        return m.add("ZEROS_LIKE", [x], m.like(x))
    return m.add("FILL", [m.integers(shape), m.other(x, [], same_quant=True)], m.like(x))


@takes(("int8", "float32"), 1, 4)
def gather(m, x, shape):
    axis = any_axis(m, shape)
    place = axis % len(shape)
    batch_axes = m.pick([0, m.between(0, place)])
    picks = [m.between(1, 3) for _ in range(m.between(1, 2 if len(shape) < 4 else 1))]
    indices = m.integers(m.rng.integers(0, shape[axis], shape[:batch_axes] + picks))
    y = m.like(x, shape[:place] + picks + shape[place + 1 :])
    return m.add("GATHER", [x, indices], y, axis=axis, batchDims=batch_axes)


@takes(("int8", "float32"), 1, 4)
def gather_nd(m, x, shape):
    depth, count = m.between(1, len(shape)), m.between(1, 4)
    points = m.integers(m.rng.integers(0, shape[:depth], (count, depth)))
    return m.add("GATHER_ND", [x, points], m.like(x, [count, *shape[depth:]]))


@takes(("int8", "float32"), 2, 4)
def embedding_lookup(m, x, shape):
    rows = m.rng.integers(0, shape[0], m.between(1, 4))
    return m.add("EMBEDDING_LOOKUP", [m.integers(rows), x], m.like(x, [len(rows), *shape[1:]]))


def resize(m, name, x, shape):
    image = [m.pick([size, 2 * size, 2 * size, m.between(1, 12)]) for size in shape[1:3]]
    corners, centres = m.pick([(False, False), (True, False), (False, True)])
    y = m.like(x, [shape[0], *image, shape[3]])
    return m.add(name, [x, m.integers(image)], y, alignCorners=corners, halfPixelCenters=centres)


@takes(("int8", "int16", "float32"), 4, 4)
def resize_nearest(m, x, shape):
    return resize(m, "RESIZE_NEAREST_NEIGHBOR", x, shape)


@takes(("int8",), 4, 4)
def resize_bilinear(m, x, shape):
    return resize(m, "RESIZE_BILINEAR", x, shape)


@takes(("int8", "int16", "float32"), 1, 4)
def stream(m, x, shape):
    """A window of earlier values, as streaming models keep it."""
    if is_asymmetric_int16(m, x):
        return None
    axis = m.between(0, len(shape) - 1)
    kept = changed(shape, axis, m.between(1, 4))
    handle = m.resource(random_values(m.rng, kept, m.dtype(x)) if m.rng.random() < 0.6 else None, x)
    past = m.add("READ_VARIABLE", [handle], m.like(x, kept))
    window = m.add(
        "CONCATENATION", [past, x], m.like(x, changed(shape, axis, kept[axis] + shape[axis])), axis=axis
    )
    index = [slice(-kept[axis], None) if i == axis else slice(None) for i in range(len(shape))]
    m.add("ASSIGN_VARIABLE", [handle, strided_slice_of(m, window, index, m.like(x, kept))], [])
    return m.pick([window, [past, window]])
