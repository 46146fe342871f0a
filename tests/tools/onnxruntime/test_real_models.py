"""ResNets, MobileNetV3 and MiniLM, whole, against ONNX Runtime's exact kernels."""

from collections import Counter

import numpy as np
import onnx
import published
import pytest
import real_models
import resnet
from graphs import alone, exact, lanewise_session, operators_left
from huggingface_hub import hf_hub_download
from onnx import helper
from onnxruntime.quantization import QuantFormat

from lanewise.onnxruntime import taken_nodes


@pytest.mark.parametrize(
    ("depth", "form", "convolutions"),
    [(18, QuantFormat.QOperator, 20), (18, QuantFormat.QDQ, 20), (50, QuantFormat.QDQ, 53)],
)
def test_resnets_give_the_same_bits(depth, form, convolutions):
    model = real_models.resnet_model(depth, form)
    ours, theirs = lanewise_session(model, threads=2), exact(model)
    assert sum(node.op_type.endswith("Conv") for node in taken_nodes(ours)) == convolutions
    assert operators_left(ours) <= {"Flatten"}
    pictures = [resnet.photograph(name) for name in resnet.PHOTOGRAPHS[:3]]
    for batch in pictures[0], np.concatenate(pictures):
        (scores,) = ours.run(None, {"image": batch})
        np.testing.assert_array_equal(scores, theirs.run(None, {"image": batch})[0], strict=True)
        assert scores[0].argmax() in (281, 282, 285), "the first photograph shows a cat"


def test_mobilenet_v3_gives_the_same_bits(tmp_path):
    published.save("mobilenetv3", tmp_path)
    for form in "qdq-u8", "qoperator":
        model, feeds = (
            onnx.load(tmp_path / f"mobilenetv3-{form}.onnx"),
            dict(np.load(tmp_path / f"mobilenetv3-{form}.npz")),
        )
        ours = lanewise_session(model, threads=2)
        assert form == "qoperator" or not operators_left(ours) & {"Div", "HardSigmoid", "Softmax"}
        np.testing.assert_array_equal(ours.run(None, feeds)[0], exact(model).run(None, feeds)[0], strict=True)


def dynamic_layers(model):
    """A model of only the dynamically quantized layers, each from its input's floats to its bias."""
    inputs, nodes, made = [], [], set()
    for node in model.graph.node:
        if node.op_type == "DynamicQuantizeLinear":
            inputs.append(node.input[0])
        elif not made & set(node.input):
            continue
        nodes.append(node)
        made |= set() if node.op_type == "Add" else set(node.output)
    used = {name for node in nodes for name in node.input}
    body = helper.make_graph(
        nodes,
        "layers",
        [helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, None) for name in inputs],
        [helper.make_empty_tensor_value_info(node.output[0]) for node in nodes if node.op_type == "Add"],
        [constant for constant in model.graph.initializer if constant.name in used],
    )
    return helper.make_model(body, opset_imports=model.opset_import, ir_version=model.ir_version)


@pytest.mark.parametrize("make", [real_models.published_minilm, real_models.full_range_minilm])
def test_minilms_layers_give_the_same_bits(make):
    """The floats between them are Lanewise's own, and a change in their last bit can move a later step."""
    model, sentences = make(), real_models.SENTENCES
    ours, theirs, layers = lanewise_session(model, threads=2), exact(model), dynamic_layers(model)
    taken = Counter(node.op_type for node in taken_nodes(ours))
    assert (taken["MatMulInteger"], taken["DynamicQuantizeLinear"]) == (36, 24)
    inputs, results = ([value.name for value in ends] for ends in (layers.graph.input, layers.graph.output))
    model.graph.output.extend(helper.make_empty_tensor_value_info(name) for name in inputs + results)
    laid_open, their_layers = lanewise_session(model), exact(layers)
    unquantized = alone(onnx.load(hf_hub_download(real_models.MINILM, "onnx/model.onnx")))
    errors = np.zeros(2)
    for batch in [""], sentences[:1], [" ".join(sentences * 4)], sentences:
        feeds = real_models.tokens(batch)
        (states,), (same, *inner) = ours.run(None, feeds), laid_open.run(None, feeds)
        np.testing.assert_array_equal(states, same, strict=True)
        wanted = their_layers.run(None, dict(zip(inputs, inner, strict=False)))
        assert len(wanted) == 36
        np.testing.assert_equal(inner[len(inputs) :], wanted)
        truth = unquantized.run(None, feeds)[0]
        errors += [np.sum((found - truth) ** 2) for found in (states, theirs.run(None, feeds)[0])]
    assert errors[0] ** 0.5 < 1.1 * errors[1] ** 0.5
    cat, kitten, rates = (v / np.linalg.norm(v) for v in (states * feeds["attention_mask"][..., None]).sum(1))
    assert cat @ kitten > 0.5 > 0.2 > cat @ rates
