"""lanewise.torch: the swapped layers' numbers, and that PyTorch's own tools take them."""

import copy
import io
import pickle
from pathlib import Path

import pytest
import torch
from torch import nn

import lanewise.torch
from lanewise.torch import Int4Linear, Int8Conv2d, Int8Linear, quantize

SAMPLE = Path(__file__).with_name("format1.pt")


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(1)


def error(found, wanted):
    assert (found.shape, found.dtype) == (wanted.shape, wanted.dtype)
    return float((found - wanted).detach().float().norm() / wanted.detach().float().norm())


def network():
    layers = nn.Conv2d(3, 16, 3, padding=1), nn.ReLU(), nn.Flatten(), nn.Linear(16 * 36, 40), nn.GELU()
    return nn.Sequential(*layers, nn.Linear(40, 7, bias=False))


@pytest.mark.parametrize(("bits", "kind", "most"), [(8, Int8Linear, 0.012), (4, Int4Linear, 0.09)])
@pytest.mark.parametrize("shape", [(70,), (1, 70), (2, 3, 5, 70)])
@pytest.mark.parametrize("bias", [False, True])
def test_a_linear_layer_is_near_its_floats(bits, kind, most, shape, bias):
    layer, x = nn.Linear(70, 133, bias), torch.randn(shape)
    swapped = quantize(layer, bits)
    assert type(swapped) is kind
    assert 0 < error(swapped(x), layer(x)) < most
    assert swapped(x.new_empty(0, 70)).shape == (0, 133)


def test_integers_in_range_are_exact():
    layer = nn.Linear(3, 2)
    layer.weight.data, layer.bias.data = torch.tensor([[127.0, -3, 5], [1, 2, -127]]), torch.tensor([0.5, -1])
    assert quantize(layer)(torch.tensor([[255.0, 7, 0]])).tolist() == [[32364.5, 268]]


@pytest.mark.parametrize(
    "options",
    [
        {"kernel_size": 1, "bias": False},
        {"kernel_size": (3, 5), "stride": (2, 1), "padding": (1, 2), "dilation": (1, 2)},
        {"kernel_size": 3, "groups": 2, "padding": "valid"},
        {"kernel_size": 3, "groups": 8, "padding": 1, "padding_mode": "reflect"},
        {"kernel_size": (2, 4), "padding": "same"},
    ],
)
@pytest.mark.filterwarnings("ignore:Using padding='same'")
def test_a_convolution_is_near_its_floats_and_keeps_the_layout(options):
    layer, x = nn.Conv2d(8, 16, **options), torch.randn(2, 8, 11, 13)
    swapped = quantize(layer)
    assert type(swapped) is Int8Conv2d
    for images in x, x.contiguous(memory_format=torch.channels_last), x[0]:
        found, wanted = swapped(images), layer(images)
        assert 0 < error(found, wanted) < 0.02
        assert found.stride() == wanted.stride()


@pytest.mark.parametrize("bits", [8, 4])
def test_results_depend_on_neither_the_batch_nor_the_threads(bits):
    model, x = quantize(nn.Sequential(nn.Linear(512, 512)), bits), torch.randn(300, 512)
    before = torch.get_num_threads()
    try:
        torch.set_num_threads(3)
        together = model(x)
        torch.set_num_threads(1)
        assert torch.equal(together[7], model(x[7]))
        assert torch.equal(together, model(x))
    finally:
        torch.set_num_threads(before)
    assert lanewise.get_threads() == 1


def test_an_image_does_not_depend_on_the_batch():
    model, x = quantize(network()), torch.randn(3, 3, 6, 6) * torch.tensor([1, 9, 0.1]).view(3, 1, 1, 1)
    assert torch.equal(model(x)[2:], model(x[2:]))


def test_which_layers_are_swapped():
    shared, seen = nn.Linear(4, 4), []
    shared.register_forward_hook(lambda module, *_: seen.append(type(module)))
    model = nn.Sequential(shared, shared, nn.Sequential(nn.Linear(4, 4)), nn.MultiheadAttention(4, 1))
    swapped = quantize(model, skip=["2"])
    assert model[0] is shared
    assert swapped[0] is swapped[1]
    assert not any(type(module) is Int8Linear for module in swapped[2:].modules())
    swapped[0](torch.ones(4))
    assert seen == [Int8Linear]
    assert quantize(model, inplace=True) is model
    assert type(model[2][0]) is Int8Linear
    assert type(quantize(network(), 4)[0]) is nn.Conv2d


def test_pytorchs_own_encoder_runs_on_the_swapped_layers():
    model = nn.TransformerEncoder(nn.TransformerEncoderLayer(32, 2, 64, batch_first=True), 2).eval()
    x, mask = torch.randn(2, 5, 32), torch.zeros(2, 5, dtype=torch.bool)
    wanted = model(x, src_key_padding_mask=mask)
    with torch.no_grad():
        assert 1e-4 < error(quantize(model)(x, src_key_padding_mask=mask), wanted) < 0.02


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16, torch.float64])
def test_other_floats(dtype):
    model, x = network(), torch.randn(2, 3, 6, 6).to(dtype)
    converted = quantize(model).to(dtype)
    assert (converted[0].weight.dtype, converted[0].scales.dtype) == (dtype, torch.float32)
    wanted = model.to(dtype)(x)
    assert max(error(converted(x), wanted), error(quantize(model)(x), wanted)) < 0.04


def test_training_is_refused():
    model = quantize(network())
    assert not model.training
    with pytest.raises(RuntimeError, match="Int8Conv2d cannot be trained"):
        model.train()
    y = model(torch.randn(1, 3, 6, 6, requires_grad=True))
    with pytest.raises(RuntimeError, match="have no gradient"):
        y.sum().backward()


def test_refusals():
    broken = nn.Sequential(nn.Linear(2, 2))
    broken[0].weight.data[0, 0] = torch.nan
    for model, options, message in (
        (broken, {}, "the layer '0' cannot be quantized: its weight holds NaN"),
        (nn.Linear(2, 2, device="meta"), {}, "is on meta"),
        (broken, {"bits": 3}, "bits is 3"),
        (broken, {"bits": 4, "block_length": 20}, "block_length is 20"),
        (broken, {"skip": "head"}, "skip names 'head'"),
    ):
        with pytest.raises(ValueError, match=message):
            quantize(model, **options)
    with pytest.raises(ValueError, match=r"the kernel \[5, 5\] does not fit"):
        quantize(nn.Conv2d(3, 3, 5))(torch.ones(1, 3, 9, 2))
    for bits in 8, 4:
        with pytest.raises(lanewise.Error, match=r"\b5\b"):
            quantize(nn.Linear(4, 2), bits)(torch.ones(1, 5))
        with pytest.raises(TypeError, match="must hold floats"):
            quantize(nn.Linear(4, 2), bits)(torch.ones(1, 4, dtype=torch.int64))


@pytest.mark.parametrize("bits", [8, 4])
def test_saving_and_loading(bits):
    model, x, file = quantize(network(), bits), torch.randn(2, 3, 6, 6), io.BytesIO()
    torch.save(model.state_dict(), file)
    other = quantize(network(), bits)
    assert not torch.equal(other(x), model(x))
    other.load_state_dict(torch.load(io.BytesIO(file.getvalue()), weights_only=True))
    for twin in other, copy.deepcopy(model), pickle.loads(pickle.dumps(model)):
        assert torch.equal(twin(x), model(x))
    with pytest.raises(RuntimeError, match=r"0\.packed"):
        quantize(nn.Sequential(nn.Linear(64, 9)), bits).load_state_dict(
            quantize(nn.Sequential(nn.Linear(128, 9)), bits).state_dict()
        )


def sample_layers():
    return nn.ModuleList(
        [quantize(nn.Conv2d(16, 4, 3)), quantize(nn.Linear(5, 3)), quantize(nn.Linear(5, 3), 4)]
    )


def test_a_stored_state_gives_the_stored_results():
    stored, layers = torch.load(SAMPLE, weights_only=True), sample_layers()
    layers.load_state_dict(stored["state"])
    for layer, wanted in zip(layers, stored["outputs"], strict=True):
        assert torch.equal(layer(stored["input"]), wanted)


@pytest.mark.parametrize("bits", [8, 4])
def test_export(bits):
    model, file = quantize(network(), bits), io.BytesIO()
    shapes = [{0: torch.export.Dim("batch")}]
    torch.export.save(torch.export.export(model, (torch.randn(2, 3, 6, 6),), dynamic_shapes=shapes), file)
    program, x = torch.export.load(io.BytesIO(file.getvalue())), torch.randn(5, 3, 6, 6)
    assert f"lanewise.linear_int{bits}" in str(program.graph)
    assert torch.equal(program.module()(x), model(x))


@pytest.mark.parametrize("bits", [8, 4])
def test_compile(bits):
    model = quantize(nn.Sequential(nn.BatchNorm2d(3), network()), bits)  # Its gain wants a gradient.
    compiled = torch.compile(model, backend="aot_eager", fullgraph=True)
    for batch in 2, 3:
        x = torch.randn(batch, 3, 6, 6)
        assert torch.equal(compiled(x), model(x))


def test_the_operators_keep_pytorchs_rules():
    layers, x = sample_layers(), torch.randn(2, 16, 5, 5)
    conv, int8, int4 = layers
    moves = [1, 1], [0, 0], [1, 1], 1
    for images in x, x.contiguous(memory_format=torch.channels_last):
        for operator, operands in (
            (torch.ops.lanewise.conv2d_int8, (conv.packed, conv.scales, conv.bias, conv.shape, *moves)),
            (torch.ops.lanewise.linear_int8, (int8.packed, int8.scales, int8.bias, int8.shape)),
            (torch.ops.lanewise.linear_int4, (int4.packed, 32, int4.bias, int4.shape)),
        ):
            torch.library.opcheck(
                operator, (images, *operands), test_utils=["test_schema", "test_faketensor"]
            )


@pytest.mark.parametrize(
    "layer", [nn.GELU(), nn.GELU("tanh"), nn.LayerNorm(33), nn.LayerNorm(33, 0.1, elementwise_affine=False)]
)
def test_float_layers_keep_their_results(layer):
    for parameter in layer.parameters():
        nn.init.normal_(parameter)
    swapped, x = quantize(layer), torch.randn(33, 4, 5).permute(1, 2, 0) * 2
    assert type(swapped).__module__ == "lanewise.torch"
    assert swapped.state_dict().keys() == layer.state_dict().keys()
    assert error(swapped(x), layer(x)) < 1e-6
    assert swapped(x).stride() == layer(x).stride()
