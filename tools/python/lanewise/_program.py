"""Running programs."""

import os
import threading
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from . import _core
from ._arrays import BFLOAT16, Array, Tensor, numpy_dtype
from ._error import Error
from ._files import write_files
from ._operands import PICKLE_FORMAT, Quant, pickled_values

_KEPT_BINDINGS = 4


@dataclass(frozen=True)
class TensorInfo:
    """An input or output of a program. `quant` is None unless it is one fixed pair."""

    __module__ = "lanewise"

    name: str
    dtype: np.dtype[Any]
    shape: tuple[int, ...]
    quant: Quant | None


def _text(name: bytes) -> str:
    return name.decode(errors="backslashreplace")


class _Instance(NamedTuple):
    """A loaded file with memories of its own, for one run at a time. The rest is as run_as_given takes it."""

    loaded: object
    inputs: tuple[Array, ...] = ()
    outputs: tuple[Callable[[], Array], ...] = ()


def _array_on(loaded: object, index: int) -> Array | None:
    _, code, shape, _, _ = _core.program_tensor(loaded, index)
    memory = _core.tensor_bytes(loaded, index)
    return np.ndarray(shape, numpy_dtype(code), memory) if memory and code != BFLOAT16 else None


def _instance(loaded: object, inputs: list[int], outputs: list[int]) -> _Instance:
    arrays = [array for index in inputs + outputs if (array := _array_on(loaded, index)) is not None]
    if len(arrays) < len(inputs + outputs):
        return _Instance(loaded)
    return _Instance(loaded, tuple(arrays[: len(inputs)]), tuple(each.copy for each in arrays[len(inputs) :]))


class Program:
    """A list of commands with its constants and its memory plan, from a program file's bytes or its path.

    It can be pickled, and is right on any CPU; bytes(program) gives the file. Persistent tensors keep their
    values from run to run, and start afresh in a copy or after `reset`.
    """

    __module__ = "lanewise"

    def __init__(self, file: bytes | bytearray | memoryview | str | os.PathLike[str]) -> None:
        if isinstance(file, str | os.PathLike):
            file = Path(file).read_bytes()
        self._file = file if type(file) is bytes else bytes(memoryview(file))
        if self._file[4:8] == b"TFL3":
            raise Error("this is a TFLite model: lanewise.tflite.import_model turns it into a program")
        self._loaded = loaded = _core.load_program(self._file)
        symbols = _core.program_symbols(loaded)
        self._names = tuple(_text(name) for name, _ in symbols)
        self._values = tuple(value for _, value in symbols)
        self._inputs = _core.program_tensors(loaded, "input")
        self._outputs = _core.program_tensors(loaded, "output")
        # For each input, the symbol of each axis, or -1.
        self._axes = [_core.program_tensor(loaded, index)[3] for index in self._inputs]
        # A run borrows memory that is bound to its symbols' values, so runs can overlap. State forbids that.
        self._latest = [_instance(loaded, self._inputs, self._outputs)]  # For the last run's values.
        self._idle = {self._values: self._latest}
        self._turn = threading.Lock() if _core.program_tensors(loaded, "persistent") else None

    def _info(self, index: int) -> TensorInfo:
        name, code, shape, _, pair = _core.program_tensor(self._loaded, index)
        return TensorInfo(_text(name), numpy_dtype(code), shape, Quant(*pair) if pair else None)

    @property
    def inputs(self) -> tuple[TensorInfo, ...]:
        return tuple(map(self._info, self._inputs))

    @property
    def outputs(self) -> tuple[TensorInfo, ...]:
        return tuple(map(self._info, self._outputs))

    @property
    def symbols(self) -> dict[str, int]:
        return dict(zip(self._names, self._values, strict=True))

    def bind(self, /, **symbols: int) -> "Program":
        """A new program, with other values for these symbols. "batch" also stands for "batch#2" and so on."""
        if unknown := symbols.keys() - set(self._names):
            raise ValueError(f"the program has no symbol {min(unknown)!r}, but only {list(self._names)}")
        return Program(_core.bind_program(self._loaded, tuple(map(symbols.get, self._names))))

    def run(
        self,
        *inputs: Tensor | Mapping[str, Tensor],
        dequantize: bool = False,
        out: Sequence[Tensor] | None = None,
    ) -> list[Any]:
        """Takes an array for each input, or one dict of them by name, and gives a list of the outputs.

        An array of a tensor's dtype holds its stored values, and one of floats holds real values. Outputs are
        stored values, or float32 with `dequantize`. Symbols follow the inputs' sizes, unless the program has
        persistent tensors: use `bind` then.
        """
        if out is not None or dequantize:
            results = None
        elif self._turn:
            with self._turn:
                loaded, targets, copiers = self._latest[0]
                results = _core.run_as_given(loaded, inputs, targets, copiers)
        else:
            idle = self._latest
            try:
                loaded, targets, copiers = instance = idle.pop()
            except IndexError:
                results = None
            else:
                results = _core.run_as_given(loaded, inputs, targets, copiers)
                idle.append(instance)
        return results or self._convert_and_run(inputs, dequantize, out)

    def _convert_and_run(
        self, inputs: Sequence[Any], dequantize: bool, out: Sequence[Tensor] | None
    ) -> list[Any]:
        arrays: Sequence[object] = inputs
        if len(inputs) == 1 and type(inputs[0]) is not np.ndarray and isinstance(inputs[0], Mapping):
            arrays = self._by_name(inputs[0])
        if len(arrays) != len(self._inputs):
            raise TypeError(
                f"the inputs are {[each.name for each in self.inputs]}, but {len(arrays)} are given"
            )
        if out is not None and (not isinstance(out, (list, tuple)) or len(out) != len(self._outputs)):
            raise TypeError(
                f"out must be a list with an array for each of {[each.name for each in self.outputs]}"
            )
        if self._turn:
            with self._turn:
                return self._run(self._loaded, arrays, dequantize, out)
        values = self._values_for(arrays) if self._values else ()
        idle = self._idle.get(values)
        if idle is None:
            if len(self._idle) >= _KEPT_BINDINGS:
                self._idle = {}
            idle = self._idle.setdefault(values, [])
        try:
            instance = idle.pop()
        except IndexError:
            file = self._file if values == self._values else _core.bind_program(self._loaded, values)
            instance = _instance(_core.load_program(file), self._inputs, self._outputs)
        try:
            return self._run(instance.loaded, arrays, dequantize, out)
        finally:
            idle.append(instance)
            self._latest = idle

    def reset(self) -> None:
        """Gives the persistent tensors their first values again, as between two recordings."""
        if self._turn:
            with self._turn:
                _core.reset_program(self._loaded)

    def _by_name(self, given: Mapping[str, Tensor]) -> list[Tensor]:
        names = [each.name for each in self.inputs]
        if given.keys() != set(names):
            raise ValueError(f"the inputs are {names}, but {list(given)} are given")
        return [given[name] for name in names]

    def _values_for(self, arrays: Sequence[object]) -> tuple[int, ...]:
        """If two inputs disagree, the later one is refused when it is filled."""
        values = list(self._values)
        for array, axes in zip(reversed(arrays), reversed(self._axes), strict=True):
            shape = _core.inspect("an input", array)[1]
            if len(shape) == len(axes):
                for axis, symbol in enumerate(axes):
                    if symbol >= 0:
                        values[symbol] = shape[axis]
        return tuple(values)

    def _run(
        self, loaded: object, arrays: Sequence[object], dequantize: bool, out: Sequence[object] | None
    ) -> list[Any]:
        for n, index in enumerate(self._inputs):
            _core.fill_input(loaded, index, arrays[n])
        _core.run_program(loaded)
        like = arrays[0] if arrays else None
        return [
            _core.fetch_output(loaded, index, dequantize, like, out[n] if out else None)
            for n, index in enumerate(self._outputs)
        ]

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes the program's file. What had that name stays until the new file is whole."""
        write_files({Path(path): self._file})

    def __bytes__(self) -> bytes:
        return self._file

    def __repr__(self) -> str:
        ends = (
            ", ".join(f"{each.name}: {each.dtype}{list(each.shape)}" for each in side)
            for side in (self.inputs, self.outputs)
        )
        return "<Program ({}) -> ({})>".format(*ends)

    def __getstate__(self) -> tuple[Any, ...]:
        return PICKLE_FORMAT, self._file

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        Program.__init__(self, *pickled_values(self, state))
