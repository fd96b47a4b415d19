"""Writes samples as a program, laid out as the exporter's emitter lays out their operators."""

import math
from dataclasses import replace

import torch
from executorch.exir import schema
from executorch.exir._serialize._program import PTEFile, serialize_pte_binary
from executorch.exir.tensor import scalar_type_enum
from executorch.exir.version import EXECUTORCH_SCHEMA_VERSION
from torch.utils._pytree import tree_leaves

from .listing import SCHEMAS
from .sample import Computed, Slot

ALIGNMENT = 16
MOST_INPUTS = MOST_OUTPUTS = 32
NUMBERS = {bool: schema.Bool, int: schema.Int, float: schema.Double, str: schema.String}
NUMBER_DTYPES = {bool: torch.bool, int: torch.int64, float: torch.float64}
# What the emitter passes for a result that PyTorch leaves out.
ABSENT = Slot([torch.empty(0, dtype=torch.uint8)], [0], [0], dynamic=False)


def _is_input(operand):
    return isinstance(operand, Computed) or (isinstance(operand, Slot) and not operand.constant)


def batches(samples):
    """Groups samples into as few methods as can take their inputs and outputs."""
    batch, inputs, outputs = [], 0, 0
    for sample in samples:
        more_inputs = sum(map(_is_input, tree_leaves(sample.arguments)))
        if batch and (inputs + more_inputs > MOST_INPUTS or outputs + len(sample.results) > MOST_OUTPUTS):
            yield batch
            batch, inputs, outputs = [], 0, 0
        batch.append(sample)
        inputs, outputs = inputs + more_inputs, outputs + len(sample.results)
    if batch:
        yield batch


class Method:
    """A method that runs some samples one after another, each in memory of its own."""

    def __init__(self, samples):
        self.values, self.operators, self.instructions = [], [], []
        self.constants = [schema.Buffer(b"")]
        self.arena_size = 0
        self.inputs = {}
        self.outputs = []
        for sample in samples:
            self.outputs += SPECIAL.get(sample.name, Method.operator)(self, sample)
        self.call_count = max(len(sample.calls) for sample in samples) if self.inputs else 1

    def calls(self):
        """The inputs of each call."""
        return [[each[call % len(each)] for each in self.inputs.values()] for call in range(self.call_count)]

    def value(self, value):
        self.values.append(schema.EValue(value))
        return len(self.values) - 1

    def tensor(self, slot, planned=True):
        first = slot.values[0]
        buffer, allocation = 0, None
        if slot.constant:
            buffer = len(self.constants)
            stored = torch.empty(first.numel(), dtype=first.dtype)
            stored.copy_(first.permute(slot.dim_order).flatten())
            self.constants.append(schema.Buffer(stored.view(torch.uint8).numpy().tobytes()))
        elif planned:
            allocation = schema.AllocationDetails(1, self.arena_size, 0)
            self.arena_size += math.ceil(math.prod(slot.bounds) * first.itemsize / ALIGNMENT) * ALIGNMENT
        dynamism = schema.TensorShapeDynamism
        tensor = schema.Tensor(
            scalar_type=scalar_type_enum(first.dtype),
            storage_offset=0,
            sizes=slot.bounds,
            dim_order=slot.dim_order,
            requires_grad=False,
            layout=0,
            data_buffer_idx=buffer,
            allocation_info=allocation,
            shape_dynamism=dynamism.DYNAMIC_BOUND if slot.dynamic else dynamism.STATIC,
        )
        return self.value(tensor)

    def instruction(self, name, *arguments):
        base, _, overload = name.partition(".")
        operator = schema.Operator(base, overload)
        if operator not in self.operators:
            self.operators.append(operator)
        call = schema.KernelCall(self.operators.index(operator), list(arguments))
        self.instructions.append(schema.Instruction(call))

    def number_result(self):
        """The emitter writes an integer here whatever the primitive returns."""
        return self.value(schema.Int(0))

    def computed(self, values):
        """What `.item()` on an input becomes."""
        tensors = [torch.tensor(each, dtype=NUMBER_DTYPES[type(each)]) for each in values]
        source, result = self.argument(Slot(tensors, [], [], dynamic=False)), self.number_result()
        self.instruction("aten::_local_scalar_dense", source, result)
        return result

    def list_of(self, items, element):
        if isinstance(element, torch.BoolType):
            return schema.BoolList(items)
        if isinstance(element, torch.FloatType):
            return schema.DoubleList(items)
        indices = [-1 if item is None else self.argument(item) for item in items]
        if isinstance(element, torch.OptionalType):
            return schema.OptionalTensorList(indices)
        return (
            schema.TensorList(indices) if isinstance(element, torch.TensorType) else schema.IntList(indices)
        )

    def argument(self, value, kind=None):
        if isinstance(value, Slot):
            index = self.tensor(value)
            if not value.constant:
                self.inputs[index] = value.values
            return index
        if isinstance(value, Computed):
            return self.computed(value.values)
        if isinstance(value, list):
            kind = kind.getElementType() if isinstance(kind, torch.OptionalType) else kind
            return self.value(self.list_of(value, kind.getElementType()))
        if isinstance(value, torch.dtype):
            return self.value(schema.Int(int(scalar_type_enum(value))))
        return self.value(schema.Null() if value is None else NUMBERS[type(value)](value))

    def arguments(self, sample):
        parameters = (each for each in SCHEMAS[sample.name].arguments if not each.is_out)
        return [self.argument(sample.arguments.get(p.name, p.default_value), p.type) for p in parameters]

    def operator(self, sample):
        """The arguments in the schema's order, then the result. Returns the sample's outputs."""
        arguments = self.arguments(sample)
        outs = [each for each in SCHEMAS[sample.name].arguments if each.is_out]
        if not outs:
            result = arguments[0] if isinstance(sample.results[0], Slot) else self.number_result()
            self.instruction(sample.name, *arguments, result)
            return [result]
        results = [self.tensor(each or ABSENT, planned=each is not None) for each in sample.results]
        is_list = isinstance(outs[0].type, torch.ListType)
        arguments += [self.value(schema.TensorList(results))] if is_list else results
        returned = self.value(schema.TensorList(results)) if is_list or len(outs) > 1 else results[0]
        self.instruction(sample.name, *arguments, returned)
        return [index for index, each in zip(results, sample.results, strict=True) if each is not None]

    def view(self, sample):
        """A view has no memory of its own, and the exporter never makes one an output."""
        [slot] = sample.results
        view, copy = self.tensor(slot, planned=False), self.tensor(slot)
        self.instruction(f"{sample.name}.default", *self.arguments(sample), view)
        self.instruction("aten::clone.out", view, self.argument(None), copy, copy)
        return [copy]

    def stack_rows(self, sample):
        """Copies a tensor row by row, as an unrolled `map` would."""
        [source], [slot] = self.arguments(sample), sample.results
        rows = Slot(
            [each[0] for each in slot.values], slot.bounds[1:], list(range(len(slot.bounds) - 1)), False
        )
        row, stacked = self.tensor(rows), self.tensor(replace(slot, dynamic=True))
        for index in range(slot.bounds[0]):
            self.instruction(
                "aten::select_copy.int_out", source, self.argument(0), self.argument(index), row, row
            )
            self.instruction(sample.name, stacked, row, self.argument(index))
        return [stacked]

    def serialise(self):
        inputs = list(self.inputs)
        plan = schema.ExecutionPlan(
            name="forward",
            container_meta_type=schema.ContainerMetadata("", ""),
            values=self.values,
            inputs=inputs,
            outputs=self.outputs,
            chains=[schema.Chain(inputs, self.outputs, self.instructions, None)],
            operators=self.operators,
            delegates=[],
            non_const_buffer_sizes=[0, self.arena_size],
        )
        program = schema.Program(
            version=EXECUTORCH_SCHEMA_VERSION,
            execution_plan=[plan],
            constant_buffer=self.constants,
            backend_delegate_data=[],
            segments=[],
            constant_segment=schema.SubsegmentOffsets(0, []),
        )
        return bytes(serialize_pte_binary(PTEFile(program), extract_delegate_segments=True))


SPECIAL = {
    "executorch_prim::et_view": Method.view,
    "executorch_prim::et_copy_index.tensor": Method.stack_rows,
}
