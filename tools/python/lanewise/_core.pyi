"""The extension, from tools/python/extension. It checks every argument, and releases the GIL for the work."""

from typing import Any, Literal, TypeVar

from ._arrays import Array

_Like = TypeVar("_Like")
_Shape = tuple[int, ...]

def version() -> tuple[int, int, int]: ...
def tier() -> str: ...
def set_threads(count: int, /) -> None: ...
def get_threads() -> int: ...
def lend_threads(count: int, start: int, /) -> None: ...
def dynamic_layer(
    input: Any, weights: Any, shape: _Shape, scales: Any, bias: Any, out: Any, geometry: object, /
) -> Any: ...
def inspect(name: str, array: object, /) -> tuple[int, _Shape, _Shape]: ...
def convert(
    input: _Like,
    input_quant: object,
    output_quant: object,
    rounding: str,
    from_reals: bool,
    dtype: object,
    out: object,
    /,
) -> _Like: ...
def binary(
    function: str,
    a: _Like,
    b: object,
    a_quant: object,
    b_quant: object,
    output_quant: object,
    fixed_point: bool,
    clamp: object,
    dtype: object,
    out: object,
    /,
) -> _Like: ...
def pool(
    kind: str,
    input: _Like,
    window: object,
    stride: object,
    dilation: object,
    padding: object,
    input_quant: object,
    output_quant: object,
    fixed_point: bool,
    clamp: object,
    out: object,
    /,
) -> _Like: ...
def activate(
    input: _Like, function: object, input_quant: object, output_quant: object, dtype: object, out: object, /
) -> _Like: ...
def activation_table(function: str, input_quant: object, output_quant: object, dtype: object, /) -> Array: ...
def softmax(
    function: str, input: _Like, axis: int, beta: float, input_quant: object, dtype: object, out: object, /
) -> _Like: ...
def reduce(
    function: str,
    input: _Like,
    axis: object,
    keepdims: bool,
    input_quant: object,
    output_quant: object,
    dtype: object,
    out: object,
    /,
) -> _Like: ...
def norm(
    centres: bool,
    input: _Like,
    gain: object,
    beta: object,
    epsilon: float,
    residual: object,
    bias: object,
    sum_out: object,
    out: object,
    /,
) -> _Like: ...
def rotary(
    input: _Like, cos: object, sin: object, pairing: str, first: object, positions: object, out: object, /
) -> _Like: ...
def lstm(
    input: _Like,
    input_weights: object,
    recurrent_weights: object,
    bias: object,
    hidden: object,
    cell: object,
    quants: tuple[object, ...],
    cell_clip: float,
    out: object,
    /,
) -> _Like: ...
def svdf(
    features: _Like,
    weights: object,
    bias: object,
    state: object,
    rank: int,
    weights_quant: object,
    state_quant: object,
    output_quant: object,
    out: object,
    /,
) -> _Like: ...
def gated(gate: _Like, up: object, function: str, out: object, /) -> _Like: ...
def power(input: _Like, exponent: float, out: object, /) -> _Like: ...
def attention(
    query: _Like,
    key: object,
    value: object,
    mask: object,
    past_length: object,
    past_lengths: object,
    key_lengths: object,
    key_cache: object,
    value_cache: object,
    scale: float | None,
    causal: bool,
    window: int | None,
    dtype: object,
    out: object,
    /,
) -> _Like: ...
def dynamic_quantize(
    input: object, per_row: bool, symmetric: bool, dtype: object, out: object, /
) -> tuple[Any, object, object]: ...
def layer(
    input: _Like,
    weights: object,
    bias: object,
    quants: tuple[object, object, object],
    multipliers: object,
    single_round: bool,
    clamp: object,
    dtype: object,
    out: object,
    fusion: tuple[object, ...] | None,
    geometry: tuple[object, ...] | None,
    /,
) -> _Like: ...
def pack(
    weights: object,
    quant: object,
    input_shape: object,
    input_dtype: object,
    geometry: tuple[object, ...] | None,
    /,
) -> bytes: ...
def pack_blocks(
    data: object, scales: object, zero_points: object, format: int, block_length: int, k: int, /
) -> bytes: ...
def linear(
    input: _Like,
    weights: tuple[object, ...],
    bias: object,
    clamp: object,
    residual: object,
    activation: object,
    dtype: object,
    out: object,
    /,
) -> _Like: ...
def embedding(indices: _Like, weights: tuple[object, ...], out: object, /) -> _Like: ...
def multiplier(real: float, /) -> tuple[int, int]: ...
def preprocess(
    planes: object,
    size: object,
    color_in: str | None,
    color_out: str,
    matrix: str | None,
    full_range: bool,
    crop: object,
    resize: object,
    fit: str,
    interpolation: str,
    fill: object,
    scale: object,
    bias: object,
    output_quant: object,
    dtype: object,
    out: object,
    /,
) -> tuple[Any, Array]: ...
def load_program(file: bytes, /) -> object: ...
def program_symbols(program: object, /) -> tuple[tuple[bytes, int], ...]: ...
def program_tensors(program: object, kind: Literal["input", "output", "persistent"], /) -> list[int]: ...
def program_tensor(
    program: object, index: int, /
) -> tuple[bytes, int, _Shape, _Shape, tuple[float, int] | None]: ...
def bind_program(program: object, values: tuple[int | None, ...], /) -> bytes: ...
def fill_input(program: object, index: int, array: object, /) -> None: ...
def tensor_bytes(program: object, index: int, /) -> memoryview | None: ...
def run_as_given(program: object, arrays: object, inputs: object, outputs: object, /) -> list[Any] | None: ...
def reset_program(program: object, /) -> None: ...
def gather(
    input: _Like, indices: object, axis: int, batch_axes: int, points: bool, out: _Like | None, /
) -> _Like: ...
def resize(
    input: _Like,
    size: object,
    method: str,
    align_corners: bool,
    half_pixel_centers: bool,
    out: _Like | None,
    /,
) -> _Like: ...
def run_program(program: object, /) -> None: ...
def fetch_output(program: object, index: int, dequantize: bool, like: object, out: object, /) -> Any: ...
def operation(name: str, /) -> tuple[bytes, int, list[tuple[str, str | None, int, int, int, int, int]]]: ...
def new_builder() -> object: ...
def add_symbol(builder: object, name: str, value: int, /) -> int: ...
def add_tensor(
    builder: object,
    name: str,
    kind: str,
    values: object,
    dtype: object,
    shape: object,
    strides: object,
    offset: int,
    quant: object,
    alignment: int,
    alias_of: str | None,
    packed_from: str | None,
    /,
) -> bytes: ...
def add_command(builder: object, block: bytes, /) -> None: ...
def add_formula(builder: object, target: str, place: int, formula: str, /) -> None: ...
def add_condition(builder: object, formula: str, who: str, /) -> None: ...
def build_program(builder: object, /) -> bytes: ...
