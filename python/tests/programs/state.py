"""Programs that keep or change something between calls."""

import torch
from executorch.exir.passes import MemoryPlanningPass
from executorch.exir.passes.init_mutable_pass import InitializedMutableBufferPass
from torch import nn
from torch.export import Dim

from .program import Model, Program, program, three_calls

WRITE_BACK = "aten::copy_"


def accumulate(self, x):
    before = self.total * 2
    self.total.add_(x)
    self.count.add_(1)
    return before, self.total / self.count


def accumulator(total, count):
    return Model(accumulate, total=total, count=torch.tensor([count]))


@program
def state_from_zero():
    return Program(accumulator(torch.zeros(2, 3), 0), three_calls((2, 3)), WRITE_BACK)


@program
def state_stored():
    backend = {"passes": [InitializedMutableBufferPass(["total", "count"])]}
    return Program(accumulator(torch.randn(2, 3), 5), three_calls((2, 3)), WRITE_BACK, backend=backend)


@program
def state_partly_stored():
    backend = {"passes": [InitializedMutableBufferPass(["count"])], "emit_mutable_buffer_names": True}
    return Program(accumulator(torch.zeros(2, 3), 5), three_calls((2, 3)), WRITE_BACK, backend=backend)


@program
def state_as_a_delay_line():
    """The shift reads what it overwrites, and the result is the state of an earlier call."""

    def forward(self, x):
        oldest = self.line[0].clone()
        self.line.copy_(torch.cat([self.line[1:], x[None]]))
        return oldest

    return Program(Model(forward, line=torch.zeros(2, 5)), three_calls((5,)) * 2, WRITE_BACK)


@program
def state_shared_by_methods():
    def drain(self, x):
        self.total.mul_(0.5).sub_(x)
        self.count.add_(2)
        return self.total + self.count

    other = Program(Model(drain, total=torch.zeros(2, 3), count=torch.tensor([0])), three_calls((3,)))
    backend = {"memory_planning_pass": MemoryPlanningPass(share_mutable_buffers=True)}
    module = accumulator(torch.zeros(2, 3), 0)
    return Program(module, three_calls((2, 3)), WRITE_BACK, backend=backend, other_methods={"drain": other})


def cached_attention(steps, uses, **options):
    def forward(self, x, positions):
        query, key, value = self.project(x).chunk(3, -1)
        self.keys[:, positions] = key
        self.values[:, positions] = value
        visible = torch.arange(8) <= positions[:, None]
        scores = (query @ self.keys.transpose(1, 2)).masked_fill(~visible, -torch.inf)
        return scores.softmax(-1) @ self.values

    module = Model(forward, project=nn.Linear(6, 12), keys=torch.zeros(2, 8, 4), values=torch.zeros(2, 8, 4))
    calls = [(torch.randn(2, len(positions), 6), torch.tensor(positions)) for positions in steps]
    return Program(module, calls, uses, **options)


@program
def kv_cache():
    return cached_attention([[0], [1], [2], [3]], "aten::index_put")


@program
def kv_cache_in_place():
    return cached_attention([[0], [1], [2], [3]], "aten::index_put_", backend={"run_reinplace_pass": True})


@program
def kv_cache_with_a_prompt():
    tokens = Dim("tokens", min=1, max=4)
    steps = [[0, 1, 2], [3], [4, 5, 6, 7]]
    return cached_attention(steps, "aten::index_put", dynamic_shapes=({1: tokens}, {0: tokens}))


@program
def mutated_input():
    def forward(_, x, y):
        before = x + y
        x.mul_(y).add_(1)
        return before * x

    return Program(Model(forward), three_calls((3, 4), (4,)), WRITE_BACK, mutated_inputs=(0,))
