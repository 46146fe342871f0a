"""Saves the transformer models with inputs for run_model.c: `small_models.py FOLDER [whole]`.

Emulators take minutes for a billion float products. So unless `whole` is given, each model keeps all its
nodes and layers, and gets a small input. ViT's and Whisper's tables of positions are cut to fit."""

import struct
import sys
from pathlib import Path

import numpy as np
import onnx
import real_models
import transformer_models
from onnx import helper, numpy_helper


def shrink(path, feeds, sizes, positions=(0, 0)):
    """Crops the input to `sizes`, and the table with the first number of positions to the second."""
    model, ((name, array),) = onnx.load(path), feeds.items()
    for value in *model.graph.input, *model.graph.output:
        value.type.tensor_type.ClearField("shape")
    del model.graph.value_info[:]
    constants = [node.attribute[0].t for node in model.graph.node if node.op_type == "Constant"]
    for tensor in *model.graph.initializer, *constants:
        if tensor.dims[-2:-1] == [positions[0]]:
            tensor.CopyFrom(
                numpy_helper.from_array(numpy_helper.to_array(tensor)[..., : positions[1], :], tensor.name)
            )
    path.unlink()
    onnx.save(model, path)
    return {name: array[(..., *map(slice, sizes))]}


def small_inputs(name, path, feeds):
    match name.split("-")[0]:
        case "smollm2":
            return transformer_models.prompt(transformer_models.story()[:3])
        case "minilm":
            return real_models.tokens(["A cat is asleep", "The kitten"])
        case "vit":
            return shrink(path, feeds, (16, 16), (197, 2))
        case "whisper":
            return shrink(path, feeds, (18,), (1500, 9))
    return shrink(path, feeds, (40, 40))


def write_inputs(path, feeds):
    with path.open("wb") as file:
        for name, array in feeds.items():
            sizes = (*array.shape, *[0] * 8)[:8]
            dtype = helper.np_dtype_to_tensor_dtype(array.dtype)
            file.write(
                struct.pack("<64s11q", name.encode(), dtype, array.nbytes, array.ndim, *sizes)
                + array.tobytes()
            )


def main(folder, whole):
    for name in transformer_models.MODELS:
        path = transformer_models.save(name, folder)
        feeds = dict(np.load(path.with_suffix(".npz")))
        write_inputs(path.with_suffix(".inputs"), feeds if whole else small_inputs(name, path, feeds))


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2:] == ["whole"])
