"""Exports models that are published for PyTorch alone, as their users would: `export.py FOLDER`."""

import subprocess
import sys
from pathlib import Path

import torch
import transformers
from huggingface_hub import constants


def vit(target):
    model = transformers.AutoModelForImageClassification.from_pretrained("google/vit-base-patch16-224")
    names = {"input_names": ["image"], "output_names": ["scores"]}
    batch = {"image": {0: "batch"}, "scores": {0: "batch"}}
    example = (torch.zeros(1, 3, 224, 224),)
    torch.onnx.export(
        model.eval(), example, target, dynamo=False, opset_version=14, dynamic_axes=batch, **names
    )


def smollm2(target):
    """A folder for onnxruntime-genai."""
    builder = [
        sys.executable,
        "-m",
        "onnxruntime_genai.models.builder",
        "-m",
        "HuggingFaceTB/SmolLM2-135M-Instruct",
    ]
    options = ["-o", target, "-p", "int4", "-e", "cpu", "--extra_options", "hf_token=false"]
    subprocess.run([*builder, "-c", constants.HF_HUB_CACHE, *options], check=True)


if __name__ == "__main__":
    vit(Path(sys.argv[1]) / "vit.onnx")
    smollm2(Path(sys.argv[1]) / "smollm2")
