"""Programs that branch, loop, or depend on their data."""

import torch
from executorch.exir.passes.init_mutable_pass import InitializedMutableBufferPass
from torch import nn
from torch._higher_order_ops.map import map as map_rows
from torch._higher_order_ops.scan import scan
from torch.export import Dim

from .program import Model, Program, program, three_calls

BRANCH = "JumpFalseCall MoveCall"
LOOP = "JumpFalseCall executorch_prim::et_copy_index"


def around(shape, *centres):
    """One call for each centre, so that the sum of the input picks the branch."""
    return [(torch.randn(shape) / 4 + centre,) for centre in centres]


@program
def cond():
    def forward(self, x):
        return torch.cond(x.sum() > 0, lambda x: self.high(x).relu(), lambda x: self.low(x) * 2, (x,)) + 1

    return Program(
        Model(forward, high=nn.Linear(6, 5), low=nn.Linear(6, 5)), around((2, 6), 1, -1, 2), BRANCH
    )


@program
def cond_nested():
    def positive(x):
        return torch.cond(x.mean() > 2, lambda x: x.sin(), lambda x: x * x, (x,)) - 1

    def negative(x):
        return torch.cond(x.mean() < -2, lambda x: x.exp(), lambda x: -x, (x + 0.5,))

    module = Model(lambda _, x: torch.cond(x.sum() > 0, positive, negative, (x,)))
    return Program(module, around((3, 4), 3, -1, 1, -4, 3), BRANCH)


@program
def cond_returning_operands():
    """PyTorch refuses a branch that returns an operand itself, so these return clones."""

    def forward(_, choice, x, y):
        a, b = x * 2, y + 1
        first, second = torch.cond(
            choice, lambda a, b: (a.clone(), a + b), lambda a, b: (b.clone(), a.clone()), (a, b)
        )
        return first, second * a - b

    calls = [(torch.tensor(choice), torch.randn(2, 5), torch.randn(2, 5)) for choice in (True, False, True)]
    return Program(Model(forward), calls, BRANCH)


@program
def cond_returning_views():
    """The view of the result is only an address in the file, so the branch's value must be copied there."""

    def forward(_, x):
        chosen = torch.cond(x.sum() > 0, lambda x: (x * 3).view(4, 3), lambda x: (x - 1).view(4, 3), (x,))
        return chosen.view(12) + x.view(12), chosen

    return Program(Model(forward), around((2, 6), -1, 1, -2), BRANCH)


@program
def cond_with_state():
    def forward(self, x):
        self.level.copy_(torch.cond(x.sum() > 0, lambda x, s: s + x, lambda x, s: s / 2, (x, self.level)))
        return self.level * 2

    backend = {"passes": [InitializedMutableBufferPass(["level"])]}
    return Program(Model(forward, level=torch.randn(5)), around((5,), 1, -1, 2), BRANCH, backend=backend)


@program
def cond_on_a_size():
    module = Model(lambda _, x: torch.cond(x.shape[0] > 4, lambda x: x.cos(), lambda x: x + 1, (x,)))
    calls = [(torch.randn(rows, 3),) for rows in (5, 2, 8)]
    return Program(module, calls, f"{BRANCH} executorch_prim::gt", ({0: Dim("rows", min=2, max=8)},))


@program
def map_over_rows():
    module = Model(lambda _, xs, y: map_rows(lambda x, y: (x * y).tanh() + y, xs, y) * 2)
    return Program(module, three_calls((4, 2, 3), (3,)), LOOP)


@program
def map_with_cond():
    def row(x):
        return torch.cond(x.sum() > 0, lambda x: x * 2, lambda x: x.abs().sqrt(), (x,))

    return Program(Model(lambda _, xs: map_rows(row, xs)), three_calls((6, 4)), f"{LOOP} MoveCall")


@program
def map_over_dynamic_rows():
    module = Model(lambda _, xs: map_rows(lambda x: x.sigmoid() * x, xs).sum(0))
    calls = [(torch.randn(rows, 3),) for rows in (6, 2, 4)]
    return Program(module, calls, LOOP, ({0: Dim("rows", min=2, max=6)},))


@program
def scan_as_a_recurrent_layer():
    def forward(self, first, xs):
        def step(state, x):
            state = torch.tanh(state @ self.weight + x)
            return state, state * 2

        return scan(step, first, xs)

    return Program(Model(forward, weight=torch.randn(4, 4) / 2), three_calls((2, 4), (5, 2, 4)), LOOP)


@program
def scan_with_two_carries():
    def step(carry, x):
        total, largest = carry
        return (total + x, torch.maximum(largest, x)), total - largest

    module = Model(lambda _, total, largest, xs: scan(step, (total, largest), xs))
    return Program(module, three_calls((3,), (3,), (7, 3)), LOOP)


def counted(*counts):
    return [(torch.randn(8, 3), torch.tensor(count)) for count in counts]


@program
def item_as_a_length():
    def forward(_, x, count):
        rows = count.item()
        torch._check(rows >= 1)
        torch._check(rows <= 8)
        return x[:rows] * 2, x.narrow(0, 0, rows).sum(0)

    return Program(Model(forward), counted(3, 8, 1), "aten::_local_scalar_dense")


@program
def item_as_an_index():
    def forward(_, x, position):
        row = position.item()
        torch._check(row >= 0)
        torch._check(row < 8)
        return x[row] + row

    return Program(Model(forward), counted(3, 7, 0), "aten::_local_scalar_dense")


@program
def item_as_a_factor():
    module = Model(lambda _, x: x * (x.max().item() + 0.5))
    return Program(module, three_calls((2, 5)), "aten::_local_scalar_dense")


def some_none_and_all_positive():
    return around((3, 4), 0, -5, 5, 0)


@program
def nonzero():
    def forward(_, x):
        positions = torch.nonzero(x > 0)
        return positions, positions.sum(0)

    return Program(Model(forward), some_none_and_all_positive(), "aten::nonzero")


@program
def masked_select():
    def forward(_, x):
        chosen = torch.masked_select(x, x > 0)
        return chosen * 2 + 1, chosen.sum()

    return Program(Model(forward), some_none_and_all_positive(), "aten::masked_select")
