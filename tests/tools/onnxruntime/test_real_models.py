"""ResNets, MobileNetV3 and MiniLM, whole, against ONNX Runtime's exact kernels."""

from collections import Counter

import numpy as np
import onnx
import published
import pytest
import real_models
import resnet
from graphs import exact, lanewise_session, operators_left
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


@pytest.mark.parametrize("make", [real_models.published_minilm, real_models.full_range_minilm])
def test_minilm_gives_the_same_bits(make):
    model, sentences = make(), real_models.SENTENCES
    ours, theirs = lanewise_session(model, threads=2), exact(model)
    taken = Counter(node.op_type for node in taken_nodes(ours))
    assert (taken["MatMulInteger"], taken["Cast"], taken["DynamicQuantizeLinear"]) == (36, 36, 24)
    for batch in [""], sentences[:1], [" ".join(sentences * 4)], sentences:
        feeds = real_models.tokens(batch)
        (states,) = ours.run(None, feeds)
        np.testing.assert_array_equal(states, theirs.run(None, feeds)[0], strict=True)
    cat, kitten, rates = (v / np.linalg.norm(v) for v in (states * feeds["attention_mask"][..., None]).sum(1))
    assert cat @ kitten > 0.5 > 0.2 > cat @ rates
