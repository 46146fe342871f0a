"""The option quantize_by_row."""

import numpy as np
import onnx
import pytest
import real_models
from graphs import MICROSOFT, Graph, exact, operators_left, options

import lanewise.onnxruntime


def by_row(model, threads=1):
    return lanewise.onnxruntime.session(model.SerializeToString(), options(threads), quantize_by_row=True)


def dynamic_layer(g, op, quantized, weights, trailing=0, **attributes):
    """As onnxruntime.quantization writes it."""
    values, scale, zero = quantized
    sums = g.node(op, [values, weights.name, zero, g.constant(weights.zero)], **attributes)
    factor = g.node("Mul", [scale, g.constant(weights.scale)])
    scaled = g.node("Mul", [g.node("Cast", [sums], to=onnx.TensorProto.FLOAT), factor])
    return g.node("Add", [scaled, g.constant(np.float32(g.rng.normal(size=(24, *[1] * trailing))))])


def uneven(g, *shape, axes):
    """Its ranges differ along the first axes."""
    spread = np.exp(g.rng.normal(size=shape[:axes] + (1,) * (len(shape) - axes)))
    return np.float32((g.rng.normal(size=shape) + 0.5) * spread)


@pytest.mark.parametrize("shape", [(3, 17, 40), (40,), (0, 5, 40)])
@pytest.mark.parametrize("threads", [1, 2])
def test_each_row_gets_what_onnx_runtime_gives_it_alone(shape, threads):
    g = Graph()
    x = g.feed(uneven(g, *shape, axes=len(shape) - 1), "unknown")
    quantized = g.node("DynamicQuantizeLinear", [x], 3)
    results = [dynamic_layer(g, "MatMulInteger", quantized, g.weights((40, 24), axis)) for axis in (None, 1)]
    weights = g.weights((40, 24), 1, seven_bits=True)
    results.append(g.node("DynamicQuantizeMatMul", [x, *g.triple(weights)], domain=MICROSOFT))
    model = g.model(*results)
    ours, theirs = by_row(model, threads), exact(model)
    assert operators_left(ours) == set()
    found = ours.run(None, g.feeds)
    assert [result.shape for result in found] == [(*shape[:-1], 24)] * 3
    for index in np.ndindex(shape[:-1]):
        np.testing.assert_equal([result[index] for result in found], theirs.run(None, {x: g.feeds[x][index]}))


def test_each_image_gets_what_onnx_runtime_gives_it_alone():
    g = Graph()
    x = g.feed(uneven(g, 3, 5, 8, 9, axes=1), ["images", 5, 8, 9])
    y = x
    for channels in 5, 24:
        quantized = g.node("DynamicQuantizeLinear", [y], 3)
        y = dynamic_layer(g, "ConvInteger", quantized, g.weights((24, channels, 3, 3)), 2, pads=[1] * 4)
    (found,), theirs = by_row(g.model(y)).run(None, g.feeds), exact(g.model(y))
    for image in range(3):
        np.testing.assert_array_equal(found[[image]], theirs.run(None, {x: g.feeds[x][[image]]})[0])


@pytest.mark.parametrize("reader", ["output", "sums", "dequantize"])
def test_what_needs_one_scale_is_refused(reader):
    g = Graph()
    quantized = g.node("DynamicQuantizeLinear", [g.feed(uneven(g, 4, 40, axes=1))], 3)
    weights = g.weights((40, 24))
    other = {
        "output": lambda: quantized[1],
        "sums": lambda: g.node("MatMulInteger", [quantized[0], weights.name, quantized[2]]),
        "dequantize": lambda: g.node("DequantizeLinear", quantized),
    }[reader]()
    with pytest.raises(Exception, match=r"DynamicQuantizeLinear\d+ cannot be quantized by row, since"):
        by_row(g.model(dynamic_layer(g, "MatMulInteger", quantized, weights), other))


def test_a_sentence_has_the_same_bits_in_any_batch():
    model, sentences = real_models.published_minilm(), real_models.SENTENCES
    usual = lanewise.onnxruntime.session(model.SerializeToString(), options())
    for session, is_alike in (by_row(model, 2), True), (usual, False):
        together = session.run(None, real_models.tokens(sentences))[0]
        for states, sentence in zip(together, sentences, strict=True):
            (alone,) = session.run(None, real_models.tokens([sentence]))[0]
            assert np.array_equal(states[: len(alone)], alone) == is_alike
