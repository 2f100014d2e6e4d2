"""Gaussian filtering on the device. It has the very vertices of `spcrf.engine.Lattice`."""

import functools
import math

import numpy as np
import torch
import triton
from torch import Tensor

from spcrf._shared.arrays import size_text
from spcrf._shared.errors import InputError
from spcrf._shared.typing import Bools
from spcrf.backends.scene import Features
from spcrf.cuda import filtering, vertices
from spcrf.cuda.device import block, launch, padded, upload
from spcrf.cuda.limits import MOST_CORNERS, MOST_LANES, lanes_for
from spcrf.engine.lattice import DENSITY_POWERS, Normalization
from spcrf.engine.simplices import axis_steps, elevation_scales


class Lattice:
    """The lattice of an image's features. Pixels that are not `valid` neither send nor receive.

    Attributes
    ----------
    corners, weights : (d + 1, room) tensors
        Each point's vertices, and its share in each. The padding has none.
    size : int
        The number of vertices, with padding. Vertex 0 stays empty.
    """

    def __init__(self, features: Features, valid: Bools | None, device: torch.device) -> None:
        self.points, widths = math.prod(features.shape), _widths(features)
        count, room = len(widths) + 1, padded(self.points)
        if count * room > MOST_CORNERS:
            raise InputError(
                f"{size_text(features.shape)} is too large to filter on a GPU in one piece; "
                'crop it, or give `engine="numba"`'
            )
        integers = functools.partial(torch.zeros, dtype=torch.int32, device=device)
        capacity = triton.next_power_of_2(count * room * 5 // 4)
        table = integers(capacity, dtype=torch.int64), integers(capacity), capacity - 1
        keys = torch.empty(padded(count * room + 1), dtype=torch.int64, device=device)
        slots, found = integers(count, room), torch.ones(1, dtype=torch.int32, device=device)
        self.weights = torch.empty(count, room, dtype=torch.float32, device=device)
        divisors, scales, steps = _constants(widths, device)

        present = _present(valid, self.points, device)
        inputs = _planes(features, len(widths), device), present, divisors, scales, steps
        outputs = *table, keys, found, slots, self.weights
        shapes = len(widths), triton.next_power_of_2(count), block(8)
        launch(vertices.embed, (room // block(8),), *inputs, *outputs, *shapes)
        self.corners = table[1].index_select(0, slots.view(-1)).view(count, room)
        self.weights[:, self.points :] = 0

        # Waiting for the count lets all later buffers fit it, and not the worst case.
        vertex_count = int(found)
        self.size = padded(vertex_count)
        self._neighbours = integers(count, 2, self.size)
        grid = self.size // block(2), count
        launch(vertices.link, grid, keys, vertex_count, steps, *table, self._neighbours, block(2))

    def filter(
        self, values: Tensor, normalization: Normalization, transpose: bool = False
    ) -> Tensor:
        """Apply the kernel, or its transpose, to each row of (K, points) values, in float32."""
        before, after = DENSITY_POWERS[normalization][:: -1 if transpose else 1]
        values = values.float() * self._density**-before if before else values.float()
        # Gradients come in any size. One that is not finite spoils all the result, as it should.
        peak = values.abs().amax().clamp_min(torch.finfo(torch.float32).tiny)
        filtered = self._filter_units((values / peak).contiguous(), transpose).mul_(peak)
        return filtered.mul_(self._density**-after) if after else filtered

    def symmetric_weights(self) -> Tensor:
        """Return `weights` with which splat and slice normalise the filter symmetrically."""
        weights = self.weights.clone()
        weights[:, : self.points] *= self._density.rsqrt()
        return weights

    def blurred(self, values: Tensor, gain: float, transpose: bool = False) -> Tensor:
        """Blur the (size, lanes) values of the vertices along every axis, first to last or back."""
        count, lanes = len(self._neighbours), values.shape[1]
        gain /= 1 + 2.0 ** (1 - count)
        axes = self._neighbours.flip(0) if transpose else self._neighbours
        for neighbours in axes.split(3 if count == 3 else 2):
            out = torch.empty_like(values, dtype=torch.float32)
            shapes = len(neighbours), lanes, block(lanes)
            launch(
                filtering.blur, (self.size // block(lanes),), values, neighbours, gain, out, *shapes
            )
            values, gain = out, 1.0
        return values

    @functools.cached_property
    def _density(self) -> Tensor:
        """Each point's response to all ones; 1 for those without data, which have none."""
        density = self._filter_units(self.weights.new_ones(1, self.points))[0]
        return density.masked_fill_(density <= 0, 1)

    def _filter_units(self, values: Tensor, transpose: bool = False) -> Tensor:
        """Filter C-ordered values from -1 to 1, with no normalisation."""
        (count, room), lanes = self.corners.shape, lanes_for(len(values))
        grid, shapes = (room // block(lanes),), (count, lanes, block(lanes))
        out = torch.empty_like(values)
        for source, target in zip(values.split(MOST_LANES), out.split(MOST_LANES), strict=True):
            tables = len(source), self.points, self.corners, self.weights
            held = self.corners.new_zeros(self.size, lanes, dtype=torch.int64)
            launch(filtering.splat, grid, source, *tables, held, *shapes)
            held = self.blurred(held, 1 / filtering.SPLAT_UNIT.value, transpose)
            launch(filtering.slice_into, grid, target, *tables, held, *shapes)
        return out


def _widths(features: Features) -> tuple[float, ...]:
    """Return what divides each feature: the column, the row, any slice, and then the bands."""
    bands = 0 if features.colors is None else features.colors.shape[-1]
    return *features.sigmas[::-1], *[features.color_sigmas or 0] * bands


def _planes(features: Features, count: int, device: torch.device) -> Tensor:
    """Return (count, room) features in the order of `_widths`, not yet divided by them."""
    shape, points = features.shape, math.prod(features.shape)
    planes = torch.zeros(count, padded(points), dtype=torch.float32, device=device)
    grids, origin = planes[:, :points].unflatten(1, shape), features.origin or (0,) * len(shape)
    for axis, (side, start) in enumerate(zip(shape[::-1], origin[::-1], strict=True)):
        grids[axis] = torch.arange(start, start + side, device=device).view(side, *[1] * axis)
    if features.colors is not None:
        # Copying in the array's own order spares the host a transposition.
        order = np.argsort(features.colors.strides, kind="stable")[::-1].tolist()
        colors = upload(features.colors.transpose(order), device)
        grids[len(shape) :] = colors.movedim(tuple(range(len(order))), order).movedim(-1, 0)
    return planes


def _present(valid: Bools | None, points: int, device: torch.device) -> Tensor:
    """Mark the points that have vertices. As in pydensecrf, some at the origin make up fours."""
    present = torch.zeros(padded(points), dtype=torch.uint8, device=device)
    present[: points + -points % 4] = 1
    if valid is not None:
        present[:points] = upload(valid.ravel(), device)
    return present


@functools.lru_cache(64)
def _constants(widths: tuple[float, ...], device: torch.device) -> list[Tensor]:
    count = len(widths) + 1
    arrays = np.array(widths, np.float32), elevation_scales(count), axis_steps(count)
    return [upload(array, device) for array in arrays]
