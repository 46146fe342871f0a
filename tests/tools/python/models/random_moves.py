"""Steps of random models that move data."""

import math


def reshape(m, x):
    count, shape = math.prod(m.shape(x)), []
    for _ in range(m.between(0, 3)):
        shape.append(m.pick([size for size in range(1, 9) if count % size == 0]))
        count //= shape[-1]
    return m.add("RESHAPE", [x, m.integers([*shape, m.pick([count, -1])])], m.like(x, [*shape, count]))


STEPS = [reshape]
