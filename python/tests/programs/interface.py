"""Programs that differ in how their inputs, outputs and weights reach them."""

import torch
from executorch.exir.passes import MemoryPlanningPass
from torch import nn
from torch.export import Dim

from .program import Model, Program, program, three_calls


def unplanned(inputs, outputs, dynamic_shapes=None, rows=(4, 4, 4)):
    def forward(self, x, y):
        hidden = self.layer(x.view(-1, 6)).relu()
        return hidden + y, hidden.view(-1), x

    planning = MemoryPlanningPass(alloc_graph_input=not inputs, alloc_graph_output=not outputs)
    calls = [(torch.randn(count, 2, 3), torch.randn(5)) for count in rows]
    module = Model(forward, layer=nn.Linear(6, 5))
    return Program(module, calls, "", dynamic_shapes, {"memory_planning_pass": planning})


@program
def unplanned_inputs():
    return unplanned(inputs=True, outputs=False)


@program
def unplanned_outputs():
    return unplanned(inputs=False, outputs=True)


@program
def unplanned_and_dynamic():
    return unplanned(True, True, ({0: Dim("rows", min=2, max=6)}, None), rows=(4, 6, 2))


@program
def numbers_in_and_out():
    """The exporter fixes a number input at its example's value."""

    def forward(_, x, count, gain, negate):
        y = x[:count] * gain
        return -y if negate else y, count + 1, gain / 2, not negate

    return Program(Model(forward), [(x, 3, 0.75, True) for (x,) in three_calls((5, 2))])


@program
def numbers_computed():
    def forward(_, x):
        return x + 1, x.shape[0] * 2, x.sum().item(), x.argmax().item(), x.shape[0] > 3

    calls = [(torch.randn(rows, 2),) for rows in (4, 2, 6)]
    return Program(Model(forward), calls, "aten::_local_scalar_dense", ({0: Dim("rows", min=2, max=6)},))


@program
def outputs_repeated_and_constant():
    def forward(self, x):
        y = x * self.table
        return y, x, y, self.table

    return Program(Model(forward, table=torch.randn(4)), three_calls((2, 4)))


@program
def constant_methods():
    constants = {
        "sample_rate": 16000,
        "threshold": 0.625,
        "is_causal": True,
        "window": torch.hann_window(6),
        "limits": (3, 2.5, torch.tensor([[1, 2], [3, 4]], dtype=torch.int32)),
    }
    return Program(nn.Linear(4, 2), three_calls((1, 4)), constant_methods=constants)


def with_external_weights(file_of, width=7):
    first, second = nn.Conv2d(2, width, 3), nn.Linear(width, 3)
    module = Model(lambda self, x: self.second(self.first(x).relu().mean((2, 3))), first=first, second=second)
    return Program(module, three_calls((1, 2, 6, 6)), backend={"external_constants": file_of})


def file_for_each_layer(node):
    """Leaves the last bias in the program."""
    return None if "second_bias" in node.name else "first" if "first" in node.name else "second"


@program
def weights_in_one_file():
    return with_external_weights(True)


@program
def weights_in_two_files():
    return with_external_weights(file_for_each_layer)
