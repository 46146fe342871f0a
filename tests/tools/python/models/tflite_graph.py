"""Writes small TFLite models. A tensor is its index."""

import flatbuffers
import numpy as np
from test_fixed_point import table
from tflite_micro.tensorflow.lite.micro.python import schema_py_generated as schema


def serialize(model):
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), b"TFL3")
    return bytes(builder.Output())


def _options_kind(name):
    """Most options are named after their operator."""
    wanted = name.replace("_", "") + "OPTIONS"
    kinds = [kind for kind in vars(schema.BuiltinOptions) if kind.upper() == wanted]
    return kinds[0].removesuffix("Options") if kinds else "Pool2D" if "POOL" in name else "Reducer"


class Graph:
    def __init__(self, seed=1):
        self.rng = np.random.default_rng(seed)
        self.tensors, self.operators, self.codes, self.buffers = [], [], [], [table("Buffer")]
        self.once = None  # The subgraph that CALL_ONCE runs.
        self.called = []  # Each subgraph after the first, with its inputs and outputs.

    def tensor(self, shape, scale=None, zero=0, values=None, dtype="INT8", axis=0):
        scales = np.atleast_1d(scale).tolist()
        quant = table(
            "QuantizationParameters", scale=scales, zeroPoint=[zero] * len(scales), quantizedDimension=axis
        )
        fields = {"shapeSignature": [-1, *shape[1:]] if shape else []}
        if values is not None:
            fields = {"buffer": len(self.buffers)}
            self.buffers.append(table("Buffer", data=np.frombuffer(values.tobytes(), np.uint8)))
        kind = getattr(schema.TensorType, dtype.upper())
        quant = None if scale is None else quant
        self.tensors.append(table("Tensor", name="t", shape=shape, type=kind, quantization=quant, **fields))
        return len(self.tensors) - 1

    def shape(self, index):
        return list(self.tensors[index].shape)

    def dtype(self, index):
        """As numpy names it."""
        return next(k for k, v in vars(schema.TensorType).items() if v == self.tensors[index].type).lower()

    def quant(self, index):
        """The first scale, or None, and the zero point."""
        quant = self.tensors[index].quantization
        return (quant.scale[0], quant.zeroPoint[0]) if quant else (None, 0)

    def fixed(self, shape, scale=None, zero=0, dtype="INT8"):
        """A tensor without open sizes."""
        index = self.tensor([int(size) for size in shape], scale, zero, dtype=dtype)
        self.tensors[index].shapeSignature = None
        return index

    def like(self, other, shape=None):
        """A tensor with the dtype and quantization of another."""
        return self.fixed(
            self.shape(other) if shape is None else shape, *self.quant(other), self.dtype(other)
        )

    def variable(self, shape, scale=None, zero=0, dtype="INT8"):
        index = self.fixed(shape, scale, zero, dtype)
        self.tensors[index].isVariable = True
        return index

    def resource(self, first, like):
        """A new variable's handle. CALL_ONCE assigns it `first`, unless that is None."""
        name, scale, zero = f"variable{len(self.tensors)}", *self.quant(like)

        def handle_in(graph):
            return graph.add(
                "VAR_HANDLE", [], graph.fixed([], dtype="RESOURCE"), sharedName=name, container=""
            )

        if first is not None:
            values = self.subgraph().constant(first, scale, self.dtype(like), zero=zero)
            self.once.add("ASSIGN_VARIABLE", [handle_in(self.once), values], [])
        return handle_in(self)

    def child(self):
        graph = Graph()
        graph.rng, graph.codes, graph.buffers, graph.called = self.rng, self.codes, self.buffers, self.called
        return graph

    def number_of(self, child, inputs, outputs):
        """Makes it one of the model's subgraphs."""
        self.called.append((child, inputs, outputs))
        return len(self.called)

    def subgraph(self):
        if not self.once:
            self.once = self.child()
            self.add("CALL_ONCE", [], [], initSubgraphIndex=self.number_of(self.once, [], []))
            self.operators.insert(0, self.operators.pop())
        return self.once

    def open(self, signature, scale=1.0, zero=0, dtype="INT8"):
        """An input, stored with 1 for each open size as converters do."""
        index = self.tensor([abs(size) for size in signature], scale, zero, dtype=dtype)
        self.tensors[index].shapeSignature = signature
        return index

    def constant(self, values, scale=None, dtype="INT8", axis=0, zero=0):
        values = np.array(values, dtype.lower())
        return self.tensor(list(values.shape), scale, zero, values, dtype, axis)

    def integers(self, values):
        return self.constant(values, dtype="INT32")

    def activation(self, *shape):
        return self.tensor([1, *shape], self.rng.uniform(0.03, 0.06), int(self.rng.integers(-20, 20)))

    def weights(self, source, shape, axis, per_channel=True):
        scales = self.rng.uniform(0.001, 0.002, shape[axis] if per_channel else 1)
        filters = self.tensor(shape, scales, 0, self.rng.integers(-127, 128, shape, np.int8), axis=axis)
        bias = self.rng.integers(-5000, 5000, shape[axis], np.int32)
        bias_scales = scales * self.tensors[source].quantization.scale[0]
        return [source, filters, self.tensor([shape[axis]], bias_scales, 0, bias, "INT32")]

    def add(self, name, inputs, output, kind=None, **options):
        """`output` may be a list. `kind` names the table of options, if `name` does not give it."""
        code, outputs = (
            getattr(schema.BuiltinOperator, name),
            output if isinstance(output, list) else [output],
        )
        kind = kind or (_options_kind(name) if options else None)
        version = 2 if name == "BROADCAST_TO" else 1  # LiteRT has no first one.
        node = table("Operator", opcodeIndex=len(self.codes), inputs=inputs, outputs=outputs)
        if kind:
            node.builtinOptionsType = getattr(schema.BuiltinOptions, f"{kind}Options")
            node.builtinOptions = table(f"{kind}Options", **options)
        self.codes.append(
            table("OperatorCode", builtinCode=code, deprecatedBuiltinCode=min(code, 127), version=version)
        )
        self.operators.append(node)
        return output

    def _table(self, inputs, outputs):
        return table(
            "SubGraph", tensors=self.tensors, operators=self.operators, inputs=inputs, outputs=outputs
        )

    def file(self, inputs, outputs):
        graphs = [self._table(inputs, outputs), *(child._table(*ends) for child, *ends in self.called)]
        return serialize(
            table("Model", version=3, operatorCodes=self.codes, subgraphs=graphs, buffers=self.buffers)
        )
