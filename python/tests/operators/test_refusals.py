"""Values that PyTorch rejects only when it meets them are refused at run time too."""

import pytest
import torch
from running import BAKED, LOADED, Folder, loaded_on
from torch.utils._pytree import tree_leaves

from .emit import Method
from .listing import qualified
from .sample import Layout, evaluate

TABLE = torch.arange(12.0).reshape(4, 3)
ROW = torch.ones(1, 3)
WHOLE = torch.tensor([7, -9])


def index(value):
    return torch.tensor([value])


def divisor(value):
    return torch.tensor([2, value])


# Each makes an operator's arguments from one number, which may be 1 and may not be those listed.
CASES = {
    "embedding.out": (lambda i: (TABLE, index(i)), [4, -1]),
    "gather.out": (lambda i: (TABLE, 1, index(i)[None]), [3, -1]),
    "index.Tensor_out": (lambda i: (TABLE, [None, index(i)]), [3, -4, 2**32 + 1]),
    "index_put.out": (lambda i: (TABLE, [index(i)], ROW), [4, -5]),
    "index_select.out": (lambda i: (TABLE, 0, index(i)), [4, -1, 2**32 + 1]),
    "scatter.src_out": (lambda i: (TABLE, 0, index(i)[None], ROW), [4, -1]),
    "scatter.value_out": (lambda i: (TABLE, 0, index(i)[None], 2.0), [4, -1]),
    "scatter_add.out": (lambda i: (TABLE, 0, index(i)[None], ROW), [4, -1]),
    "masked_scatter.out": (lambda n: (ROW, torch.arange(3) < n, torch.ones(2)), [3]),
    "repeat_interleave.Tensor_out": (lambda n: (torch.tensor([2, n]), 3), [2, -1]),
    "div.out_mode": (lambda n: (WHOLE, divisor(n), "trunc"), [0]),
    "floor_divide.out": (lambda n: (WHOLE, divisor(n)), [0]),
    "fmod.Tensor_out": (lambda n: (WHOLE, divisor(n)), [0]),
    "remainder.Tensor_out": (lambda n: (WHOLE, divisor(n)), [0]),
}


@pytest.mark.parametrize(
    "mode", [BAKED, LOADED, loaded_on("cortex-m55")], ids=["baked", "loaded", "on a core"]
)
@pytest.mark.parametrize("name", CASES)
def test_a_bad_value_in_an_input_is_refused(command, tmp_path, name, mode):
    (arguments, bad_values), name = CASES[name], qualified(name)
    method = Method([Layout(name, 0, [evaluate(name, arguments(1))], constant_share=0).sample()])
    pte = method.serialise()
    Folder.write(tmp_path, pte, method.calls()).run(command, mode)
    for value in bad_values:
        with pytest.raises((RuntimeError, IndexError)):
            evaluate(name, arguments(value))
        inputs = [each for each in tree_leaves(arguments(value)) if isinstance(each, torch.Tensor)]
        assert Folder.write(tmp_path, pte, [inputs]).refusal(command, mode)
