"""Draws small networks. Each layer is made for the tensor that the one before it gave."""

import torch
from torch import nn
from torch.nn import functional

# Either side of the NPUs' microblocks, bricks and blocks.
DEPTHS = (1, 3, 4, 8, 12, 16, 17, 24, 33, 40, 70, 136)
MAX_ELEMENTS = 60_000


class Layer(nn.Module):
    """A function of the input and of a constant."""

    def __init__(self, function, constant=None):
        super().__init__()
        self.function = function
        self.register_buffer("constant", constant)

    def forward(self, x):
        return self.function(x) if self.constant is None else self.function(x, self.constant)


class Joined(nn.Module):
    def __init__(self, branch, join):
        super().__init__()
        self.branch, self.join = branch, join

    def forward(self, x):
        return self.join(x, self.branch(x))


def styled(draw, layer):
    """Gives the weights one of the patterns that Vela encodes differently."""
    weight = layer.weight.data
    nn.init.normal_(weight, std=weight[0].numel() ** -0.5)
    match draw.choice(("dense", "dense", "pruned", "few", "two of four")):
        case "pruned":
            weight *= torch.rand_like(weight) < draw.choice((0.03, 0.2, 0.5))
        case "few":
            step = weight.abs().max() / draw.choice((1, 3, 7, 12))
            weight.copy_((weight / step).round() * step)
            weight.flatten(1)[:, 0] = weight.max()
        case "two of four":
            weight[:, torch.arange(weight.shape[1]) % 4 >= 2] = 0
    return layer


def window(draw, x, sides=(1, 1, 2, 3, 3, 5, 9), strides=(1, 1, 1, 2, 2, 3, 4), dilations=(1, 1, 1, 2, 3)):
    kernel, dilation, padding = [], [], []
    for size in x.shape[2:]:
        kernel.append(draw.choice(sides))
        dilation.append(draw.choice(dilations))
        reach = (kernel[-1] - 1) * dilation[-1] + 1
        padding.append(reach // 2 if reach > size else draw.choice((0, reach // 2)))
    stride = [min(draw.choice(strides), size) for size in x.shape[2:]]
    return {"kernel_size": kernel, "stride": stride, "padding": padding, "dilation": dilation}


def convolution(draw, x):
    depth, groups = draw.choice(DEPTHS), 2 if x.shape[1] % 2 == 0 and draw.random() < 0.15 else 1
    return styled(draw, nn.Conv2d(x.shape[1], depth * groups, groups=groups, **window(draw, x)))


def pointwise(draw, x):
    return styled(draw, nn.Conv2d(x.shape[1], draw.choice(DEPTHS), 1, bias=draw.random() < 0.7))


def depthwise(draw, x):
    depth = x.shape[1]
    return styled(draw, nn.Conv2d(depth, depth * draw.choice((1, 1, 1, 2)), groups=depth, **window(draw, x)))


def transposed(draw, x):
    side = draw.choice((2, 3, 4))
    layer = nn.ConvTranspose2d(x.shape[1], draw.choice(DEPTHS), side, draw.choice((1, 2, 2)), side // 3)
    return styled(draw, layer)


def pooling(draw, x):
    shape = window(draw, x, sides=(1, 2, 3, 3, 5, 9), dilations=(1,))
    del shape["dilation"]
    if draw.random() < 0.5:
        return nn.MaxPool2d(**shape)
    return nn.AvgPool2d(**shape, count_include_pad=draw.random() < 0.5)


def activation(draw, x):
    kinds = (nn.ReLU, nn.ReLU6, nn.Sigmoid, nn.Tanh, nn.Hardswish, nn.GELU, nn.LeakyReLU, nn.SiLU, nn.ELU)
    return draw.choice((*(kind() for kind in kinds), Layer(torch.abs), Layer(torch.neg)))


def binary(draw):
    return draw.choice((torch.add, torch.add, torch.sub, torch.mul, torch.maximum, torch.minimum))


def with_constant(draw, x):
    function, constant = binary(draw), torch.randn([draw.choice((1, size)) for size in x.shape])
    return Layer(function if draw.random() < 0.5 else lambda x, other: function(other, x), constant)


def residual(draw, x):
    branch = styled(
        draw, nn.Conv2d(x.shape[1], x.shape[1], 3, padding=1, groups=draw.choice((1, x.shape[1])))
    )
    axis = draw.randrange(1, 4)
    join = draw.choice((binary(draw), binary(draw), lambda *parts: torch.cat(parts, axis)))
    return Joined(nn.Sequential(branch, activation(draw, x)), join)


def reduction(draw, x):
    function = draw.choice((torch.mean, torch.sum, torch.amax))
    axes = draw.choice(((1,), (2,), (3,), (2, 3)))
    return Joined(Layer(lambda x: function(x, axes, keepdim=True)), binary(draw))


def resize(draw, x):
    if draw.random() < 0.5:
        return nn.Upsample(scale_factor=draw.choice((2, 2, 3, 4)))
    size = [draw.choice((2 * side, 2 * side - 1, side + 3)) for side in x.shape[2:]]
    return nn.Upsample(size, mode="bilinear", align_corners=draw.random() < 0.5)


def movement(draw, x):
    axis, order = draw.randrange(1, 4), (0, *draw.sample((1, 2, 3), 3))
    start, margins = x.shape[axis] // 3, [draw.randrange(3) for _ in range(6)]
    functions = (
        lambda x: x.permute(order),
        lambda x: x.flip(axis),
        lambda x: x.narrow(axis, start, x.shape[axis] - start),
        lambda x: functional.pad(x, margins),
        lambda x: x.repeat(1, 1, 2, 1),
    )
    return Layer(draw.choice(functions))


def linear(draw, x):
    return styled(draw, nn.Linear(x.shape[3], draw.choice(DEPTHS)))


def selection(draw, x):
    compare = draw.choice((torch.gt, torch.ge, torch.eq))
    return Joined(activation(draw, x), lambda x, y: torch.where(compare(x, y), x, -y))


def attention(draw, x):
    # A U55 takes two operations for each column of a product.
    crop = Layer(lambda x: x[:, :3, :10])
    return nn.Sequential(crop, Joined(nn.Softmax(-1), lambda x, y: x @ y.transpose(2, 3)))


WEIGHTED = (convolution, convolution, pointwise, depthwise, transposed, residual, linear)
OTHERS = (pooling, activation, with_constant, reduction, resize, movement, selection, attention)


def network(draw):
    """The module, and the shape of its input."""
    shape = (1, draw.choice(DEPTHS[:-1]), draw.randint(3, 28), draw.randint(3, 28))
    layers, x, count = [], torch.randn(shape), draw.randint(3, 5)
    while len(layers) < count:
        layer = draw.choice(WEIGHTED if len(layers) % 2 == 0 else OTHERS + WEIGHTED[:2])(draw, x)
        with torch.no_grad():
            y = layer(x)
        # An output that hardly varies would hide mistakes.
        if 8 <= y.numel() <= MAX_ELEMENTS and y.unique().numel() >= 8:
            layers, x = [*layers, layer], y
    return nn.Sequential(*layers).eval(), shape
