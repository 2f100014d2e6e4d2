"""The judge's network. This is its one definition: the graph that inference runs is its export."""

import itertools

import torch
from torch import Tensor, nn
from torch.nn import functional

WIDTHS = (16, 32, 64, 96)  # At strides 2, 4, 8 and 16.
ENCODER_DEPTHS = (1, 1, 2, 4)
DECODER_DEPTHS = (1, 2, 1)
LOOKS = 8  # The learned features in which a pixel is compared with each side of an edge.


class Conv(nn.Module):
    """A convolution whose weight is a matrix, which is what the Muon optimiser takes."""

    def __init__(self, inputs: int, outputs: int, size: int, stride: int = 1, gain: float = 1):
        super().__init__()
        fan_in = size * size * inputs
        self.weight = nn.Parameter(torch.randn(outputs, fan_in) * gain / fan_in**0.5)
        self.bias = nn.Parameter(torch.zeros(outputs))
        self._shape, self._stride = (outputs, size, size, inputs), stride

    def forward(self, x: Tensor) -> Tensor:
        weight = self.weight.view(self._shape).permute(0, 3, 1, 2)
        return functional.conv2d(x, weight, self.bias, self._stride, (self._shape[1] - 1) // 2)


class Stage(nn.ModuleList):
    """Residual convolutions at one stride."""

    def __init__(self, width: int, depth: int) -> None:
        super().__init__(Conv(width, width, 3, gain=0.5) for _ in range(depth))

    def forward(self, x: Tensor) -> Tensor:
        for conv in self:
            x = x + conv(x.relu())
        return x


class Sides(nn.Module):
    """Tell each pixel whether it looks more like the inside or the outside that lie around it."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.looks, self.side = Conv(width, LOOKS, 1), Conv(width, LOOKS, 1, gain=0.1)
        self.out = Conv(LOOKS, width, 1, gain=0.5)

    def forward(self, x: Tensor, belief: Tensor) -> Tensor:
        looks, inside = self.looks(x), torch.sigmoid(self.side(x) + belief)
        sums = functional.avg_pool2d(torch.cat([looks * inside, inside, looks], 1), 4)
        inner, share, total = functional.avg_pool2d(sums, 5, 1, 2, False, False).chunk(3, 1)
        means = torch.cat([inner / (share + 0.02), (total - inner) / (1.02 - share)], 1)
        inner, outer = _enlarge(means, 4).chunk(2, 1)
        return x + self.out((looks - outer).abs() - (looks - inner).abs())


class Network(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        steps = list(itertools.pairwise(WIDTHS))
        self.down = nn.ModuleList([Conv(8, WIDTHS[0], 4, 2), *(Conv(a, b, 3, 2) for a, b in steps)])
        self.encoders = nn.ModuleList(map(Stage, WIDTHS, ENCODER_DEPTHS))
        self.up = nn.ModuleList(Conv(b, a, 1, gain=0.5) for a, b in steps)
        self.sides = nn.ModuleList(map(Sides, WIDTHS[:-1]))
        self.decoders = nn.ModuleList(map(Stage, WIDTHS, DECODER_DEPTHS))
        self.head = Conv(WIDTHS[0], 16, 3, gain=0.05)

    def forward(self, picture: Tensor, margin: Tensor, vote: Tensor) -> Tensor:
        near, far = torch.tanh(margin / 2), 2 * torch.tanh(margin / 8)
        red, green, blue = picture.chunk(3, 1)
        brightness = (red + green + blue) / 192 - 2
        hues = (red - green) / 24, (red + green - 2 * blue) / 64
        x = torch.cat([brightness, *hues, near, far, vote, vote.abs(), torch.ones_like(vote)], 1)
        x = x.contiguous(memory_format=torch.channels_last)
        skips: list[Tensor] = []
        for down, encoder in zip(self.down, self.encoders, strict=True):
            x = encoder(down(x.relu() if skips else x))
            skips.append(x)
        for level in reversed(range(len(self.up))):
            x = skips[level] + _enlarge(self.up[level](x.relu()), 2)
            x = self.sides[level](x, functional.avg_pool2d(1.5 * (near + vote), 2 << level))
            x = self.decoders[level](x)
        change, *trust = functional.pixel_shuffle(self.head(x.relu()), 2).chunk(4, 1)
        return change + (1 + trust[0]) * near + (1 + trust[1]) * far + (1 + trust[2]) * vote


def _enlarge(x: Tensor, factor: int) -> Tensor:
    return functional.interpolate(x, scale_factor=factor, mode="bilinear")
