"""The float and 4-bit models, and ViT in 8 bits. Given a folder, this saves them there with inputs.

LANEWISE_EXPORTED names the folder that export.py has filled."""

import json
import os
import shutil
import sys
from pathlib import Path
from pydoc_data.topics import topics

import numpy as np
import onnx
import real_models
import resnet
from huggingface_hub import hf_hub_download
from onnxruntime.quantization import quantize_dynamic
from tokenizers import Tokenizer


def exported(name):
    return Path(os.environ["LANEWISE_EXPORTED"]) / name


def empty_caches(batch=1, length=0):
    """SmolLM2's inputs for its past keys and values."""
    sizes = json.loads(exported("smollm2/genai_config.json").read_bytes())["model"]["decoder"]
    shape = batch, sizes["num_key_value_heads"], length, sizes["head_size"]
    return {
        f"past_key_values.{layer}.{part}": np.zeros(shape, np.float32)
        for layer in range(sizes["num_hidden_layers"])
        for part in ("key", "value")
    }


def prompt(tokens):
    ids = np.int64([tokens])
    return {"input_ids": ids, "attention_mask": np.ones_like(ids)} | empty_caches()


def story():
    """A few pages of plain English, as SmolLM2's tokens: the Python manual's, which every Python has."""
    pages = "".join(topics[name] for name in ("objects", "execmodel"))
    return Tokenizer.from_file(str(exported("smollm2/tokenizer.json"))).encode(pages).ids


def spectrogram():
    """Thirty seconds in Whisper's range, made with integers so that it is the same everywhere."""
    return {"input_features": np.float32(np.random.default_rng(0).integers(-128, 128, (1, 80, 3000))) / 128}


def picture():
    return {"image": resnet.photograph("chelsea.png")}


def text():
    return real_models.tokens([" ".join(real_models.SENTENCES * 4)], 128)


def link(source):
    return lambda target: target.symlink_to(source())


def int8_vit(target):
    quantize_dynamic(exported("vit.onnx"), target, op_types_to_quantize=["MatMul", "Gemm"])


def smollm2(target):
    shutil.copy(exported("smollm2/model.onnx"), target)
    shutil.copy(exported("smollm2/model.onnx.data"), target.parent)


# What writes a model's file, and what gives its inputs.
MODELS = {
    "smollm2-int4": (smollm2, lambda: prompt(story()[:200])),
    "minilm-fp32": (link(lambda: hf_hub_download(real_models.MINILM, "onnx/model.onnx")), text),
    "minilm-int8": (link(lambda: hf_hub_download(real_models.MINILM, "onnx/model_quantized.onnx")), text),
    "vit-fp32": (link(lambda: exported("vit.onnx")), picture),
    "vit-int8": (int8_vit, picture),
    "whisper-fp32": (
        link(lambda: hf_hub_download("Xenova/whisper-tiny", "onnx/encoder_model.onnx")),
        spectrogram,
    ),
    "resnet18-fp32": (lambda target: onnx.save(resnet.float_model("timm/resnet18.a1_in1k"), target), picture),
}


def save(name, folder):
    """Gives the model's path. Its inputs are in the .npz file beside it."""
    write, inputs = MODELS[name]
    path = folder / f"{name}.onnx"
    if not path.with_suffix(".npz").exists():
        path.unlink(missing_ok=True)
        write(path)
        np.savez(path.with_suffix(".npz"), **inputs())
    return path


if __name__ == "__main__":
    for model in MODELS:
        save(model, Path(sys.argv[1]))
