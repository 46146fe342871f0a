"""The real models, quantized as users do it. Given a folder, this saves them there with inputs."""

import re
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import onnx
import published
import resnet
from huggingface_hub import hf_hub_download
from onnxruntime.quantization import QuantFormat, quantize_dynamic

MINILM = "Xenova/all-MiniLM-L6-v2"
SENTENCES = (
    "A cat is asleep on the warm kitchen floor.",
    "The kitten sleeps beside the stove.",
    "Interest rates rose again this spring, and the markets fell in response to the news.",
)


def resnet_model(depth, form):
    with TemporaryDirectory() as folder:
        return resnet.quantized_model(f"timm/resnet{depth}.a1_in1k", Path(folder), form)


def minilm_folder():
    """With what a library needs to run the published model on text."""
    for name in (
        "onnx/model_quantized.onnx",
        "tokenizer.json",
        "tokenizer_config.json",
        "special_tokens_map.json",
    ):
        hf_hub_download(MINILM, name)
    return str(Path(hf_hub_download(MINILM, "config.json")).parent)


def published_minilm():
    """Its weights have seven bits, so ONNX Runtime's quick kernels are exact on it."""
    return onnx.load(hf_hub_download(MINILM, "onnx/model_quantized.onnx"))


def full_range_minilm():
    with TemporaryDirectory() as folder:
        target = Path(folder) / "int8.onnx"
        quantize_dynamic(onnx.load(hf_hub_download(MINILM, "onnx/model.onnx")), target)
        return onnx.load(target)


def tokens(sentences, length=None):
    """Every word of SENTENCES is in the vocabulary. `length` cuts the sentences short."""
    words = Path(hf_hub_download(MINILM, "vocab.txt")).read_text(encoding="utf-8").split("\n")
    numbers = {word: number for number, word in enumerate(words)}
    rows = [re.findall(r"\w+|\S", sentence.lower())[: length and length - 2] for sentence in sentences]
    ids = np.zeros((len(rows), max(map(len, rows)) + 2), np.int64)
    for row, line in zip(ids, rows, strict=True):
        row[: len(line) + 2] = [numbers[word] for word in ["[CLS]", *line, "[SEP]"]]
    return {"input_ids": ids, "attention_mask": np.int64(ids > 0), "token_type_ids": np.zeros_like(ids)}


def save_all(folder):
    picture, text = {"image": resnet.photograph("chelsea.png")}, tokens([" ".join(SENTENCES * 4)], 128)
    for name, make, feeds in (
        ("resnet18", lambda: resnet_model(18, QuantFormat.QOperator), picture),
        ("resnet50", lambda: resnet_model(50, QuantFormat.QDQ), picture),
        ("minilm-8bit", full_range_minilm, text),
    ):
        if not (folder / f"{name}.npz").exists():
            onnx.save(make(), folder / f"{name}.onnx")
            np.savez(folder / f"{name}.npz", **feeds)
    for name in published.MODELS:
        published.save(name, folder)


if __name__ == "__main__":
    save_all(Path(sys.argv[1]))
