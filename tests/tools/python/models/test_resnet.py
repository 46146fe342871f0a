"""ResNet-18 on real photographs. Lanewise runs on its own results, never on ONNX Runtime's."""

from collections import Counter
from functools import partial

import numpy as np
import onnx
import onnxruntime
import pytest
import resnet
from interpreter import LANEWISE_OPS, Interpreter

from unsigned import with_unsigned_weights

# ImageNet classes.
EXPECTED = {
    "chelsea.png": {281: "tabby cat", 282: "tiger cat", 285: "Egyptian cat"},
    "coffee.png": {967: "espresso", 968: "cup"},
}


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return resnet.quantized_model("timm/resnet18.a1_in1k", tmp_path_factory.mktemp("resnet18"))


@pytest.fixture(scope="module")
def layers(model):
    return {node.output[0]: node.op_type for node in model.graph.node if node.op_type in LANEWISE_OPS}


@pytest.fixture(scope="module")
def session(model, layers):
    exact = with_unsigned_weights(model)
    exact.graph.output.extend(onnx.ValueInfoProto(name=name) for name in layers if name != "scores")
    return onnxruntime.InferenceSession(exact.SerializeToString(), providers=["CPUExecutionProvider"])


@pytest.fixture(scope="module")
def interpreter(model):
    return Interpreter(model)


def test_no_layer_is_left_in_floats(model, layers):
    counts = Counter(layers.values())
    assert (counts["QLinearConv"], counts["QGemm"]) == (20, 1)
    assert {node.op_type for node in model.graph.node} == {*LANEWISE_OPS, "Flatten"}
    print(f"\nLayers compared for each photograph: {dict(counts)}")


@pytest.mark.parametrize("name", resnet.PHOTOGRAPHS)
def test_every_layer_equals_onnx_runtime(name, layers, session, interpreter):
    feeds = {"image": resnet.photograph(name)}
    found = interpreter.run({"image": partial(resnet.photograph, name)})
    for layer, wanted in zip(layers, session.run(list(layers), feeds), strict=True):
        np.testing.assert_array_equal(found[layer], wanted, err_msg=layer, strict=True)
        assert len(np.unique(wanted)) > 10, f"{layer} is nearly constant, so it tests nothing"
    best = int(found["scores"].argmax())
    print(
        f"\n{name}: {len(layers)} layers equal, top class {best} {EXPECTED.get(name, {}).get(best, '')}",
        end="",
    )
    assert name not in EXPECTED or best in EXPECTED[name]
