"""Transformers and a float ResNet, whole: beside ONNX Runtime, and in reproducible sessions."""

import hashlib
import os
import subprocess
import sys

import numpy as np
import onnxruntime
import pytest
import real_models
import transformer_models
from graphs import options

import lanewise.onnxruntime

# How far the first output may be from ONNX Runtime's, as a share of its norm. Where activations are
# quantized as the model runs, a last bit moves some of them by a step.
ERRORS = {"fp32": 1e-4, "int8": 0.1, "int4": 0.1}

DIGEST = """
import hashlib, sys, numpy, lanewise.onnxruntime
session = lanewise.onnxruntime.session(sys.argv[1] + ".onnx", reproducible=True)
print(hashlib.sha256(b"".join(session.run(None, dict(numpy.load(sys.argv[1] + ".npz"))))).hexdigest())
"""


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("models")


def ours(path, threads=2, **choices):
    return lanewise.onnxruntime.session(path, options(threads), **choices)


def theirs(path):
    settings = options(2)
    settings.add_session_config_entry("session.x64quantprecision", "1")
    return onnxruntime.InferenceSession(path, settings)


def groups(session):
    infos = session.get_provider_graph_assignment_info()
    return sum(group.ep_name == lanewise.onnxruntime.PROVIDER for group in infos)


@pytest.mark.parametrize("name", transformer_models.MODELS)
def test_a_model_is_right_and_reproducible(name, folder):
    path = transformer_models.save(name, folder)
    feeds = dict(np.load(path.with_suffix(".npz")))
    wanted = theirs(path).run(None, feeds)[0]
    for reproducible in False, True:
        session = ours(path, threads=1 + 2 * reproducible, reproducible=reproducible)
        found = session.run(None, feeds)
        assert np.linalg.norm(found[0] - wanted) <= ERRORS[name[-4:]] * np.linalg.norm(wanted)
        assert groups(session) in ((0, 1) if name.startswith("resnet") else (1, 2))
    # The stage `reproducible` runs small inputs on other CPUs. These are whole ones, at another thread count.
    lower = {"LANEWISE_ISA": "avx2"} if lanewise.tier() in ("avxvnni", "avx512") else {}
    command = [sys.executable, "-c", DIGEST, path.with_suffix("")]
    digest = subprocess.check_output(command, env=os.environ | lower, text=True)
    assert digest.strip() == hashlib.sha256(b"".join(found)).hexdigest()


def test_a_sentence_does_not_depend_on_its_batch(folder):
    session = ours(transformer_models.save("minilm-fp32", folder), reproducible=True)
    (together,) = session.run(None, real_models.tokens(real_models.SENTENCES))
    for sentence, padded in zip(real_models.SENTENCES, together, strict=True):
        ((alone,),) = session.run(None, real_models.tokens([sentence]))
        np.testing.assert_array_equal(padded[: len(alone)], alone, strict=True)


def test_a_generated_token_has_the_logits_that_it_has_in_a_prompt(folder):
    session, tokens = ours(transformer_models.save("smollm2-int4", folder)), transformer_models.story()[:80]
    names = [
        "logits",
        *(name.replace("past_key_values", "present") for name in transformer_models.empty_caches()),
    ]
    ((wanted,),) = session.run(["logits"], transformer_models.prompt(tokens))
    caches, start = transformer_models.empty_caches(), 0
    for end in 1, 2, 3, 60, *range(61, 81):
        feeds = {"input_ids": np.int64([tokens[start:end]]), "attention_mask": np.ones((1, end), np.int64)}
        (found,), *present = session.run(names, feeds | caches)
        np.testing.assert_array_equal(found, wanted[start:end], strict=True)
        caches, start = dict(zip(caches, present, strict=True)), end


def perplexity(session, tokens, page=512):
    losses = []
    for start in range(0, len(tokens), page):
        text = tokens[start : start + page]
        logits = session.run(["logits"], transformer_models.prompt(text))[0][0, :-1]
        logits -= logits.max(1, keepdims=True)
        losses += list(np.log(np.exp(logits).sum(1)) - logits[np.arange(len(logits)), text[1:]])
    return float(np.exp(np.mean(losses)))


def test_the_perplexity_is_onnx_runtimes(folder):
    path, tokens = transformer_models.save("smollm2-int4", folder), transformer_models.story()[:2048]
    found, wanted = perplexity(ours(path), tokens), perplexity(theirs(path), tokens)
    print(f"The perplexity is {found:.3f}, and ONNX Runtime's {wanted:.3f}")
    assert found == pytest.approx(wanted, rel=0.01)
    assert found < 40
