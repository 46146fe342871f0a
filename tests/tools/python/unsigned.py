"""ONNX Runtime's uint8 × int8 kernels saturate on AVX2, and its uint8 × uint8 ones are exact."""

import numpy as np
from onnx import ModelProto, TensorProto, numpy_helper


def with_unsigned_weights(model):
    """The same network, with 128 added to its int8 weights and to their zero points."""
    result = ModelProto.FromString(model.SerializeToString())
    for constant in result.graph.initializer:
        if constant.data_type == TensorProto.INT8:
            shifted = (numpy_helper.to_array(constant).astype(np.int16) + 128).astype(np.uint8)
            constant.CopyFrom(numpy_helper.from_array(shifted, constant.name))
    return result
