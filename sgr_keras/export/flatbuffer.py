"""A TFLite file as an editable graph of ops and tensors. Tensors are referred to by index."""

import copy
from collections.abc import Iterable, Sequence

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema

type Op = schema.OperatorT
NO_TENSOR = -1  # An optional input that is left out.

_OP_NAMES = {code: name for name, code in vars(schema.BuiltinOperator).items() if name.isupper()}
_DTYPES = {code: name.lower() for name, code in vars(schema.TensorType).items() if name.isupper()}
# The axis of each op's weights that runs over its output channels. Input channels are always last.
OUTPUT_AXIS = {"CONV_2D": 0, "FULLY_CONNECTED": 0, "DEPTHWISE_CONV_2D": 3}


class FlatModel:
    def __init__(self, content: bytes) -> None:
        self.model = schema.ModelT.InitFromPackedBuf(content, 0)
        self.graph = self.model.subgraphs[0]
        self.graph.inputs, self.graph.outputs = _indices(self.graph.inputs), _indices(self.graph.outputs)
        self.ops: list[Op] = self.graph.operators or []
        self.tensors = self.graph.tensors
        for op in self.ops:
            op.inputs, op.outputs = _indices(op.inputs), _indices(op.outputs)

    def kind(self, op: Op) -> str:
        code = self.model.operatorCodes[op.opcodeIndex]
        number = max(code.builtinCode, code.deprecatedBuiltinCode)
        return _OP_NAMES.get(number, f"OP_{number}")

    def name(self, tensor: int) -> str:
        return (self.tensors[tensor].name or b"").decode(errors="replace")

    def label(self, op: Op) -> str:
        """The op's kind, and the Keras layer that it came from, for a message."""
        return f"{self.kind(op)} at {self.name(op.outputs[0]).split(';')[0]}"

    def shape(self, tensor: int) -> tuple[int, ...]:
        return tuple(_indices(self.tensors[tensor].shape))

    def dtype(self, tensor: int) -> str:
        return _DTYPES[self.tensors[tensor].type]

    def is_constant(self, tensor: int) -> bool:
        data = self.model.buffers[self.tensors[tensor].buffer].data
        return data is not None and len(data) > 0

    def value(self, tensor: int) -> np.ndarray:
        data = self.model.buffers[self.tensors[tensor].buffer].data
        return np.frombuffer(data, self.dtype(tensor)).reshape(self.shape(tensor))

    def is_map(self, tensor: int) -> bool:
        """Whether `tensor` is a float feature map of more than one pixel."""
        shape = self.shape(tensor)
        return len(shape) == 4 and shape[1] * shape[2] > 1 and self.dtype(tensor) == "float32"

    def variable_inputs(self, op: Op) -> list[int]:
        return [tensor for tensor in op.inputs if tensor != NO_TENSOR and not self.is_constant(tensor)]

    def has_weights(self, op: Op) -> bool:
        """Whether `op` is a convolution or dense layer whose kernel and bias are stored in the file."""
        return self.kind(op) in OUTPUT_AXIS and self.variable_inputs(op) == op.inputs[:1]

    def is_crop(self, op: Op) -> bool:
        """Whether `op` cuts a box out of its input, and keeps the order of the values and of the axes."""
        if self.kind(op) not in ("SLICE", "STRIDED_SLICE") or self.variable_inputs(op) != op.inputs[:1]:
            return False
        in_order = self.kind(op) == "SLICE" or bool((self.value(op.inputs[3]) == 1).all())
        return in_order and len(self.shape(op.inputs[0])) == len(self.shape(op.outputs[0]))

    def bias(self, op: Op) -> np.ndarray:
        if len(op.inputs) > 2 and op.inputs[2] != NO_TENSOR:
            return self.value(op.inputs[2])
        return np.zeros(self.shape(op.outputs[0])[-1], np.float32)

    def consumers(self, tensor: int) -> list[Op]:
        return [op for op in self.ops if tensor in op.inputs]

    def from_photo(self) -> set[int]:
        """The tensors whose values depend on the model's input."""
        reached = set(self.graph.inputs)
        for op in self.ops:
            if reached.intersection(op.inputs):
                reached.update(op.outputs)
        return reached

    def add_tensor(self, shape: Sequence[int], dtype: str = "float32", name: str = "") -> int:
        tensor = schema.TensorT()
        tensor.shape, tensor.name = list(shape), name.encode()
        tensor.type = getattr(schema.TensorType, dtype.upper())
        self.tensors.append(tensor)
        return len(self.tensors) - 1

    def add_constant(self, value: np.ndarray) -> int:
        """Constants are replaced and never edited, because several ops may share one."""
        tensor = self.add_tensor(value.shape, value.dtype.name)
        self.tensors[tensor].buffer = self._add_buffer(value.tobytes())
        return tensor

    def metadata(self, name: str) -> bytes:
        """The entry of this name, which is empty if there is none."""
        for entry in self.model.metadata or []:
            if entry.name == name.encode():
                return bytes(self.model.buffers[entry.buffer].data)
        return b""

    def set_metadata(self, name: str, content: bytes) -> None:
        entry = schema.MetadataT()
        entry.name, entry.buffer = name.encode(), self._add_buffer(content)
        others = [other for other in self.model.metadata or [] if other.name != entry.name]
        self.model.metadata = [*others, entry]

    def _add_buffer(self, content: bytes) -> int:
        self.model.buffers.append(schema.BufferT())
        self.model.buffers[-1].data = np.frombuffer(content, np.uint8)
        return len(self.model.buffers) - 1

    def scales(self, tensor: int) -> np.ndarray:
        return np.asarray(self.tensors[tensor].quantization.scale)

    def set_scale(self, tensor: int, scale: float | np.ndarray, zero_point: int = 0, axis: int = 0) -> None:
        quantization = schema.QuantizationParametersT()
        quantization.scale = np.atleast_1d(scale).astype(np.float32)
        quantization.zeroPoint = np.full(len(quantization.scale), zero_point, np.int64)
        quantization.quantizedDimension = axis
        self.tensors[tensor].quantization = quantization

    def new_op(self, kind: str, inputs: Iterable[int], output: int, options: object = None) -> Op:
        """Makes an op, for the caller to place in `ops`."""
        number, codes = getattr(schema.BuiltinOperator, kind), self.model.operatorCodes
        if all(code.builtinCode != number for code in codes):
            codes.append(schema.OperatorCodeT())
            codes[-1].builtinCode, codes[-1].deprecatedBuiltinCode = number, min(number, 127)
        op = schema.OperatorT()
        op.opcodeIndex = [code.builtinCode for code in codes].index(number)
        op.inputs, op.outputs = list(inputs), [output]
        if options is not None:
            op.builtinOptions = options
            op.builtinOptionsType = getattr(schema.BuiltinOptions, type(options).__name__.removesuffix("T"))
        return op

    def to_bytes(self) -> bytes:
        return self.part(self.ops, self.graph.inputs, self.graph.outputs, signature=True)

    def part(self, ops: list[Op], inputs: list[int], outputs: list[int], signature: bool = False) -> bytes:
        """A file that holds just `ops` and the tensors and constants that they use."""
        used = {*inputs, *outputs, *(tensor for op in ops for tensor in (*op.inputs, *op.outputs))}
        kept = sorted(used - {NO_TENSOR})
        renumbered = {NO_TENSOR: NO_TENSOR} | {old: new for new, old in enumerate(kept)}
        model, graph = copy.copy(self.model), copy.copy(self.graph)
        model.subgraphs, model.buffers = [graph], [schema.BufferT()]
        graph.inputs, graph.outputs = [renumbered[t] for t in inputs], [renumbered[t] for t in outputs]
        graph.operators = [copy.copy(op) for op in ops]
        codes = sorted({op.opcodeIndex for op in ops})
        model.operatorCodes = [self.model.operatorCodes[index] for index in codes]
        for op in graph.operators:
            op.inputs, op.outputs = [renumbered[t] for t in op.inputs], [renumbered[t] for t in op.outputs]
            op.opcodeIndex = codes.index(op.opcodeIndex)
        graph.tensors = [copy.copy(self.tensors[tensor]) for tensor in kept]
        model.metadata = [copy.copy(entry) for entry in self.model.metadata or []]
        places: dict[int, int] = {}
        for holder in (*graph.tensors, *model.metadata):
            buffer = self.model.buffers[holder.buffer]
            if buffer.data is not None and holder.buffer not in places:
                places[holder.buffer] = len(model.buffers)
                model.buffers.append(_AlignedBuffer(buffer.data))
            holder.buffer = places.get(holder.buffer, 0)
        model.signatureDefs = [_signature(graph)] if signature else None
        builder = flatbuffers.Builder(1 << 16)
        builder.Finish(model.Pack(builder), b"TFL3")
        return bytes(builder.Output())


class _AlignedBuffer:
    """The schema asks for constants on 16-byte boundaries, which its generated Python code does not give."""

    def __init__(self, data: np.ndarray) -> None:
        self.data = data

    def Pack(self, builder: flatbuffers.Builder) -> int:
        builder.Prep(16, len(self.data))
        data = builder.CreateNumpyVector(self.data)
        schema.BufferStart(builder)
        schema.BufferAddData(builder, data)
        return schema.BufferEnd(builder)


def _signature(graph: schema.SubGraphT) -> schema.SignatureDefT:
    def named(tensor: int) -> schema.TensorMapT:
        entry = schema.TensorMapT()
        entry.name, entry.tensorIndex = graph.tensors[tensor].name, tensor
        return entry

    signature = schema.SignatureDefT()
    signature.signatureKey = "serving_default"
    signature.inputs, signature.outputs = list(map(named, graph.inputs)), list(map(named, graph.outputs))
    return signature


def _indices(values: Iterable[int] | None) -> list[int]:
    return [] if values is None else [int(value) for value in values]
