"""PyTorch's tensors, through its C exchange table, as in a release without that, and through __dlpack__."""

import ctypes
import weakref

import numpy as np
import pytest
import torch
from torch.fx.experimental.proxy_tensor import make_fx
from torch.nn import functional

import lanewise
from common import gemm_program
from lanewise import Quant, _arrays


class WithoutTable(torch.Tensor):
    __dlpack_c_exchange_api__ = None


@pytest.fixture(params=["table", "older", "subclass"])
def tensor(request, monkeypatch):
    """Makes a tensor, of the kind under test, from another or from a shape and an integer dtype."""
    torch.manual_seed(1)
    kind = WithoutTable if request.param == "subclass" else torch.Tensor
    if request.param == "older":
        monkeypatch.delattr(torch.Tensor, "__dlpack_c_exchange_api__")
    _arrays.exchange_api.cache_clear()
    _arrays.allocating_api.cache_clear()

    def make(source, dtype=None):
        if dtype:
            source = torch.randint(torch.iinfo(dtype).min, torch.iinfo(dtype).max + 1, source, dtype=dtype)
        return source.as_subclass(kind) if source.layout == torch.strided else source

    return make


def assert_same(found, wanted):
    assert isinstance(found, torch.Tensor)
    assert (found.dtype, found.tolist()) == (wanted.dtype, wanted.tolist())


def test_gemm_on_views(tensor):
    a, b = tensor((3, 11, 14), torch.uint8)[:, 1::2, ::2], tensor((9, 7), torch.int8).T
    wanted = a.int() @ b.int()
    for weights in (b, b.expand(3, 7, 9), lanewise.pack_gemm_weights(b), b.numpy()):
        assert_same(lanewise.gemm(a, weights), wanted)
    assert isinstance(lanewise.gemm(a.numpy(), b), np.ndarray)
    whole = tensor(torch.zeros(3, 9, 10, dtype=torch.int32))
    view = whole.transpose(1, 2)[:, 1::2]
    assert lanewise.gemm(a, b, out=view) is view
    assert_same(view, wanted)
    assert not whole[:, :, ::2].any()


@pytest.mark.parametrize("memory_format", [torch.contiguous_format, torch.channels_last])
def test_convolutions_equal_pytorchs(tensor, memory_format):
    x = tensor((2, 6, 9, 8), torch.uint8).contiguous(memory_format=memory_format)
    w, bias = tensor((4, 6, 3, 2), torch.int8), tensor((4,), torch.int16).int()
    moves, last = {"stride": (2, 1), "padding": (1, 0), "dilation": (1, 2)}, (0, 2, 3, 1)
    wanted = functional.conv2d(x.double(), w.double(), bias.double(), **moves).int()
    out = torch.empty_like(wanted)
    lanewise.conv(x.permute(last), w.permute(last), bias, **moves, out=out.permute(last))
    assert_same(out, wanted)
    moves["output_padding"] = (1, 0)
    wanted = functional.conv_transpose2d(x.double(), w.transpose(0, 1).double(), bias.double(), **moves).int()
    assert_same(
        lanewise.transposed_conv(x.permute(last), w.permute(last), bias, **moves), wanted.permute(last)
    )


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16, torch.float64])
def test_float_dtypes(tensor, dtype):
    x = tensor(torch.randn(7, 20))[:, ::3].T
    narrow = lanewise.convert(x, dtype)
    assert_same(narrow, x.to(dtype))
    assert_same(lanewise.convert(x, out=tensor(torch.empty(7, 7, dtype=dtype)).T), narrow)
    scales = 2.0 ** -torch.arange(7)
    wanted = (narrow.float() / scales).round().clamp(-128, 127).to(torch.int8)
    assert_same(lanewise.quantize(narrow, Quant(scales, axis=1), torch.int8), wanted)


def test_the_other_operations_give_tensors(tensor):
    x = tensor((1, 6, 8, 3), torch.uint8)
    assert_same(lanewise.max_pool(x), x.amax((1, 2), keepdim=True))
    assert_same(lanewise.add(x, x[0, 0]), (x.int() + x[0, 0]).clamp(max=255).to(torch.uint8))
    assert_same(lanewise.preprocess(x, (8, 6), color_out="bgr")[0], x.flip(3))
    w = tensor((3, 5), torch.int8)
    assert_same(gemm_program(w.numpy()).run(x[0, 0])[0], x[0, 0].int() @ w.int())
    assert_same(lanewise.convert(tensor(torch.empty(0, 3))), torch.empty(0, 3))
    assert_same(lanewise.convert(tensor(torch.tensor(2.5)), "int8"), torch.tensor(2, dtype=torch.int8))


def test_gradients_are_not_dropped_in_silence(tensor):
    x = tensor(torch.ones(3)).requires_grad_()
    with pytest.raises(ValueError, match=r"^input requires a gradient.*detach"):
        lanewise.convert(x)
    with pytest.raises(ValueError, match=r"^out requires a gradient"):
        lanewise.convert(torch.zeros(3), out=x)
    assert_same(lanewise.convert(x.detach()), torch.ones(3))


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: torch.ones(3, device="meta"), "meta"),
        (lambda: torch.ones(3).to_sparse(), "layout|strided"),
        (lambda: torch.ones(3, dtype=torch.bool), "bool"),
        (lambda: torch.ones(3, dtype=torch.complex64).conj().imag, "resolve_neg"),
    ],
)
def test_tensors_without_plain_values_are_refused(tensor, make, message):
    with pytest.raises((BufferError, ValueError, lanewise.Error), match=f"^input.*({message})"):
        lanewise.convert(tensor(make()))


def test_an_expanded_out_is_refused(tensor):
    out = tensor(torch.zeros(3))
    with pytest.raises(lanewise.Error, match="output"):
        lanewise.convert(torch.ones(2, 3), out=out.expand(2, 3))
    assert not out.any()


def test_a_gpus_tensor_is_refused():
    class OnCuda:
        """PyTorch's own export, with the device that a GPU's would have."""

        def __dlpack__(self, **options):
            capsule = torch.ones(3).__dlpack__(**options)
            pointer = ctypes.pythonapi.PyCapsule_GetPointer
            pointer.restype, pointer.argtypes = ctypes.c_void_p, [ctypes.py_object, ctypes.c_char_p]
            ctypes.c_int32.from_address(pointer(capsule, b"dltensor_versioned") + 40).value = 2
            return capsule

    with pytest.raises(lanewise.Error, match=r"^input: .*device_type is 2"):
        lanewise.convert(OnCuda())


def test_tensors_are_let_go(tensor):
    x = tensor(torch.ones(3))
    alive = weakref.ref(x.untyped_storage())
    lanewise.convert(x)
    with pytest.raises(lanewise.Error):
        lanewise.gemm(x, x)
    assert alive()
    del x
    assert alive() is None


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@pytest.mark.parametrize("trace", [torch.jit.trace, lambda function, x: make_fx(function)(x)])
@pytest.mark.parametrize("dtype", [torch.float32, torch.uint8])
def test_a_tracer_does_not_bake_a_result_in(trace, dtype):
    with pytest.raises(ValueError, match="PyTorch is tracing"):
        trace(lambda x: lanewise.convert(x) + 1, torch.ones(3, dtype=dtype))
