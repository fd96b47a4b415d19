"""The operators that the installed ExecuTorch lists, and what PyTorch computes for each."""

from functools import cache
from importlib import import_module, resources

import torch
import yaml
from executorch.exir.operator.convert import get_op_overload, unwrap_op_overload
from executorch.exir.passes import executorch_prim_ops_registry as registry

for _definitions in (
    "dim_order_ops_registry",
    "_device_copy_ops_registry",
    "_quant_patterns_and_replacements",
):
    import_module(f"executorch.exir.passes.{_definitions}")

# The C++ runtime has these, and the wheel gives them no schema.
RUNTIME_ONLY = (
    "executorch_prim::floordiv.int(int a, int b) -> int",
    "executorch_prim::mod.int(int a, int b) -> int",
    "executorch_prim::et_view.default(Tensor self, SymInt[] size) -> Tensor",
    "executorch_prim::et_copy_index.tensor(Tensor self) -> Tensor",
)
# A functional operator takes these, where its out variant reads them from the result.
TENSOR_OPTIONS = ("dtype", "layout", "device", "pin_memory")


def qualified(name):
    return name if "::" in name.partition("(")[0] else f"aten::{name}"


def _name(schema):
    return f"{schema.name}.{schema.overload_name}".removesuffix(".")


def _registered(name):
    base, _, overload = qualified(name).partition(".")
    return get_op_overload(base, overload)._schema


def _parsed(text):
    # PyTorch reserves the overload name that ExecuTorch gives to et_view.
    return torch._C.parse_schema(qualified(text).replace(".default(", "("))


def _kernels(library, file):
    text = (resources.files("executorch") / "kernels" / library / file).read_text()
    for entry in yaml.safe_load(text):
        yield _parsed(entry["func"]) if "func" in entry else _registered(entry["op"])


def _primitives():
    schemas = (unwrap_op_overload(operator)._schema for operator in registry._EXECUTORCH_SYM_OPS)
    # The emitter cannot write a primitive that returns nothing.
    return [schema for schema in schemas if schema.returns] + [_parsed(text) for text in RUNTIME_ONLY]


SCHEMAS = {
    _name(schema): schema
    for schema in (
        *_kernels("portable", "functions.yaml"),
        *_kernels("quantized", "quantized.yaml"),
        *_primitives(),
        _registered("linear.out"),
    )
}
PYTHON_PRIMITIVES = {
    _name(operator._schema): function
    for function, operator in registry._PYTHON_SYM_OPS_TO_EXECUTORCH_SYM_OPS.items()
}


def _signature(schema, ignored):
    return [
        (each.name, str(each.type)) for each in schema.arguments if not (each.is_out or each.name in ignored)
    ]


@cache
def functional(name):
    """The overload that the exporter turns into this operator, if PyTorch has one."""
    schema = SCHEMAS[name]
    namespace, base = schema.name.split("::")
    packet = getattr(getattr(torch.ops, namespace), base, None)
    overloads = [getattr(packet, overload) for overload in packet.overloads()] if packet else []
    for ignored in ((), TENSOR_OPTIONS):
        for overload in overloads:
            is_functional = not any(each.is_out for each in overload._schema.arguments)
            if is_functional and _signature(overload._schema, ignored) == _signature(schema, ignored):
                return overload
    return None


def parameter_names(name):
    """The names of the values that a sampler returns, in order."""
    overload = functional(name)
    return [each.name for each in (overload._schema if overload else SCHEMAS[name]).arguments]
