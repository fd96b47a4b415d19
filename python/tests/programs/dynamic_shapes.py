"""Programs whose sizes vary up to a bound. Each is called at several sizes on one instance."""

import torch
from torch import nn
from torch.export import Dim
from torch.nn import functional

from .program import Model, Program, program

LONGEST = 12


@program
def dynamic_batch():
    module = nn.Sequential(nn.Flatten(), nn.Linear(12, 7), nn.ReLU(), nn.Linear(7, 3), nn.Softmax(1))
    calls = [(torch.randn(batch, 3, 4),) for batch in (3, 6, 1, 4)]
    return Program(module, calls, "executorch_prim::et_view", ({0: Dim("batch", min=1, max=6)},))


@program
def dynamic_sequence():
    """Causal attention, whose mask and positions are computed from the length."""

    def forward(self, tokens):
        length = tokens.shape[1]
        x = self.words(tokens) + self.places(torch.arange(length))
        query, key, value = self.project(self.norm(x)).view(1, length, 3, 2, 4).permute(2, 0, 3, 1, 4)
        mixed = functional.scaled_dot_product_attention(query, key, value, is_causal=True)
        x = x + mixed.transpose(1, 2).reshape(1, length, 8)
        return x, x[:, -1]

    members = {"words": nn.Embedding(20, 8), "places": nn.Embedding(LONGEST, 8), "norm": nn.LayerNorm(8)}
    calls = [(torch.randint(20, (1, length)),) for length in (5, LONGEST, 2, 7)]
    shapes = ({1: Dim("length", min=2, max=LONGEST)},)
    return Program(Model(forward, project=nn.Linear(8, 24), **members), calls, "aten::sym_size", shapes)


def images(memory_format):
    def forward(self, x):
        features = functional.max_pool2d(self.first(x).relu(), 2)
        return functional.interpolate(features, scale_factor=2.0), self.second(features).mean((2, 3))

    module = Model(forward, first=nn.Conv2d(3, 5, 3, padding=1), second=nn.Conv2d(5, 4, 3, 2, 1))
    sizes = ((12, 16), (20, 24), (9, 13), (17, 8))
    calls = [(torch.randn(1, 3, *size).to(memory_format=memory_format),) for size in sizes]
    shapes = ({2: Dim.DYNAMIC(min=8, max=20), 3: Dim.DYNAMIC(min=8, max=24)},)
    return Program(module, calls, "aten::convolution", shapes)


@program
def dynamic_image():
    return images(torch.contiguous_format)


@program
def dynamic_image_channels_last():
    return images(torch.channels_last)


@program
def dynamic_sizes_in_arithmetic():
    def forward(_, a, b):
        joined = torch.cat([a, b])
        rows = joined.shape[0]
        return joined.reshape(rows * 2, 2) / rows, torch.ones(rows // 2 + 1), a @ b.T

    calls = [(torch.randn(a, 4), torch.randn(b, 4)) for a, b in ((3, 4), (5, 7), (2, 2), (5, 3))]
    shapes = ({0: Dim("a", min=2, max=5)}, {0: Dim("b", min=2, max=7)})
    return Program(Model(forward), calls, "executorch_prim::floordiv executorch_prim::mul", shapes)
