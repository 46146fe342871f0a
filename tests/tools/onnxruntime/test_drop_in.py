"""The provider under InferenceSession's own arguments, and inside libraries that make their own sessions."""

import fastembed
import numpy as np
import onnxruntime
import pytest
import real_models
from fastembed.common.model_description import ModelSource, PoolingType
from graphs import Graph, options

import lanewise.onnxruntime
from lanewise.onnxruntime import PROVIDER, session, taken_nodes

CPU = "CPUExecutionProvider"


@pytest.fixture
def registered(monkeypatch):
    monkeypatch.setattr(onnxruntime.InferenceSession, "__init__", onnxruntime.InferenceSession.__init__)
    monkeypatch.setattr(onnxruntime, "get_available_providers", onnxruntime.get_available_providers)
    lanewise.onnxruntime.register()
    lanewise.onnxruntime.register()


@pytest.fixture
def model():
    g = Graph()
    return g.model(g.node("Tan", [g.dequantize(g.conv(g.input((1, 16, 8, 8)), 16, 16))])).SerializeToString()


def operators(made):
    return [node.op_type for node in taken_nodes(made)]


def entry(made, name):
    return made.get_session_options().get_session_config_entry(f"ep.{PROVIDER.lower()}.{name}")


def test_session_takes_inference_sessions_arguments(model):
    for made in (
        session(path=model, options=options(2)),
        session(path_or_bytes=model, sess_options=options(2), providers=[CPU], enable_fallback=True),
        session(model, options(), [CPU, (PROVIDER, {"threads": 2})], disabled_optimizers=["ReshapeFusion"]),
        session(model, None, [PROVIDER, CPU], [{"threads": "2"}, {}]),
    ):
        assert type(made) is onnxruntime.InferenceSession
        assert (made.get_providers(), entry(made, "threads")) == ([PROVIDER, CPU], "2")
        assert "QLinearConv" in operators(made)
    other = "AzureExecutionProvider"
    assert session(model, providers=[other]).get_providers() == [other, PROVIDER, CPU]


def test_wrong_arguments_are_named(model):
    for arguments, kind, message in (
        ({"path_or_bytes": model}, TypeError, "one model"),
        ({"reproducable": True}, TypeError, "no argument 'reproducable'"),
        ({"providers": PROVIDER}, TypeError, "must be a list"),
        ({"providers": [(PROVIDER, {"thread": 1})]}, ValueError, "no option 'thread'"),
        ({"providers": [PROVIDER], "provider_options": []}, ValueError, "1 providers, but 0"),
    ):
        with pytest.raises(kind, match=message):
            session(model, **arguments)


def test_by_name(model, registered):
    assert onnxruntime.get_available_providers()[-2:] == [PROVIDER, CPU]
    made = onnxruntime.InferenceSession(model, providers=[(PROVIDER, {"quantize_by_row": True}), CPU])
    assert operators(made) == operators(session(model)) != []
    assert entry(made, "quantize_by_row") == "True"
    assert operators(onnxruntime.InferenceSession(model, providers=[CPU])) == []
    with pytest.raises(Exception, match="cannot be reproducible: the Tan node"):
        onnxruntime.InferenceSession(model, options(log=4), [(PROVIDER, {"reproducible": 1})])


def test_fastembed(registered):
    fastembed.TextEmbedding.add_custom_model(
        "minilm-int8",
        PoolingType.MEAN,
        normalization=True,
        sources=ModelSource(hf=real_models.MINILM),
        dim=384,
        model_file="onnx/model_quantized.onnx",
    )
    ours, theirs = (
        fastembed.TextEmbedding(
            "minilm-int8", specific_model_path=real_models.minilm_folder(), providers=[name]
        )
        for name in (PROVIDER, CPU)
    )
    assert operators(ours.model.model).count("MatMulInteger") == 36
    found, wanted = (np.stack(list(model.embed(real_models.SENTENCES))) for model in (ours, theirs))
    assert (found * wanted).sum(1).min() > 0.97


def test_a_model_in_onnx_runtimes_own_format(model, tmp_path):
    saving = options()
    saving.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
    saving.optimized_model_filepath = str(tmp_path / "model.ort")
    onnxruntime.InferenceSession(model, saving)
    made, usual = session(tmp_path / "model.ort"), session(model)
    assert operators(made) == operators(usual) != []
    feeds = {made.get_inputs()[0].name: np.arange(1024).astype(np.uint8).reshape(1, 16, 8, 8)}
    np.testing.assert_array_equal(made.run(None, feeds), usual.run(None, feeds))


def test_saving_a_context_is_refused(model, tmp_path):
    settings = options(log=4)
    settings.add_session_config_entry("ep.context_enable", "1")
    settings.add_session_config_entry("ep.context_file_path", str(tmp_path / "context.onnx"))
    with pytest.raises(Exception, match=r"ep\.context_enable is not supported"):
        session(model, settings)
    assert not list(tmp_path.iterdir())
