"""Seeded random models. Each family of operators has a file random_<family>.py, with a list STEPS.

A step takes the model and one of its tensors. It appends operators and returns their result or a list of
results, or returns None, having added nothing, if the tensor's type or shape does not suit it.
"""

import importlib
import math
from pathlib import Path

from tflite_graph import Graph
from tflite_judge import random_values

_MOST_ELEMENTS = 4000  # Of a tensor that a step is given.


class RandomModel(Graph):
    def __init__(self, seed):
        super().__init__(seed)
        self.inputs, self.made = [], []

    def between(self, least, most):
        return int(self.rng.integers(least, most + 1))

    def pick(self, choices):
        return choices[self.rng.integers(len(choices))]

    def result(self, shape, dtype):
        """A tensor with a new quantization, whose values span a few units. That of int16 is symmetric."""
        scale = self.rng.uniform(0.02, 0.06)
        pairs = {"int8": (scale, self.between(-30, 30)), "uint8": (scale, self.between(98, 158))}
        return self.fixed(shape, *(pairs | {"int16": (scale / 256, 0)}).get(dtype, (None, 0)), dtype)

    def input(self, tensor):
        self.inputs.append(tensor)
        return tensor

    def other(self, x, shape=None, same_quant=False):
        """A second operand of x's dtype: an earlier tensor, a constant or a new input."""
        shape, dtype = self.shape(x) if shape is None else list(shape), self.dtype(x)
        fitting = [
            each
            for each in self.inputs + self.made
            if (self.shape(each), self.dtype(each)) == (shape, dtype)
            and (not same_quant or self.quant(each) == self.quant(x))
        ]
        if fitting and self.rng.random() < 0.6:
            return self.pick(fitting)
        new = self.like(x, shape) if same_quant else self.result(shape, dtype)
        if self.rng.random() < 0.5:
            return self.input(new)
        scale, zero = self.quant(new)
        self.tensors.pop()
        return self.constant(random_values(self.rng, shape, dtype), scale, dtype, zero=zero)


def all_steps():
    names = sorted(path.stem for path in Path(__file__).parent.glob("random_*.py"))
    return [step for name in names for step in importlib.import_module(name).STEPS]


def random_model(seed, steps, length):
    """The file of a model of `length` steps. What no operator reads is an output, as are a few others."""
    m = RandomModel(seed)
    while not m.made:
        m = RandomModel(m.between(0, 2**31))
        rank = m.pick([1, 2, 3, 4, 4, 4, 4, 5])
        shape = [m.pick([1, 1, 2]), *(m.between(1, 7) for _ in range(rank - 2))][: rank - 1]
        shape.append(m.pick([1, 2, 3, 4, 8, 12, 17, 36]))
        m.input(m.result(shape, m.pick(["int8"] * 6 + ["int16"] * 4 + ["uint8", "int32", "float32", "bool"])))
        _grow(m, steps, length)
    read = {index for operator in m.operators for index in operator.inputs}
    outputs = [each for each in m.made if each not in read or m.rng.random() < 0.2]
    for code in m.codes:  # Old files have only the field of one byte, and some new ones only the other.
        if code.builtinCode < 127 and m.rng.random() < 0.3:
            setattr(code, m.pick(["builtinCode", "deprecatedBuiltinCode"]), 0)
    return m.file(m.inputs, outputs or m.made[-1:])


def _grow(m, steps, length):
    for _ in range(20 * length):
        tensors = m.inputs[:1] + m.made
        x = tensors[-1] if m.rng.random() < 0.7 else m.pick(tensors)
        made = m.pick(steps)(m, x) if math.prod(m.shape(x)) <= _MOST_ELEMENTS else None
        if made is not None:
            m.made += made if isinstance(made, list) else [made]
            length -= 1
        if not length:
            return
