"""The way that values take through one lattice, and the part of it that some pixels use."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from spcrf._compile import vectors as v
from spcrf._compile.jit import kernel
from spcrf._shared.typing import Bytes, Floats, Integers
from spcrf.engine import chains
from spcrf.engine.layout import BLOCK, Plane, take_pixels, whole_blocks
from spcrf.engine.memory import aligned


class Terminal(NamedTuple):
    """Where pixels meet a lattice: the tables of `vertices.embed`, and a plane of factors."""

    vertices: Integers
    weights: Floats
    scales: Plane


class Route(NamedTuple):
    """A filter: splat at the source, blur along each axis's chains, and slice at the target."""

    source: Terminal
    axes: Sequence[chains.Axis]
    target: Terminal
    size: int  # The number of vertices.
    gain: float = 1.0
    matrix: Floats | None = None  # Mixes the labels.

    def transposed(self) -> "Route":
        return self._replace(source=self.target, axes=self.axes[::-1], target=self.source)

    def split(self, pixels: Integers) -> tuple["Route", "Route"]:
        """Return the routes from these pixels: to each other, and to all pixels."""
        touched = np.zeros(self.size, np.uint8)
        outer = _take_simplices(self.source, pixels, touched)
        axes, needed = chains.between(self.axes, touched)

        # Numbering the needed vertices afresh packs them into little memory.
        needed[0] = 1
        old_numbers = np.flatnonzero(needed.view(bool))
        numbers = np.empty(self.size, np.int32)
        numbers[old_numbers] = np.arange(len(old_numbers))
        for entries in axes:
            chains.renumber(entries, numbers)
        source = target = outer._replace(vertices=aligned(outer.vertices.shape, np.int32))
        _renumber(outer.vertices.reshape(-1), numbers, source.vertices.reshape(-1))
        if self.target is not self.source:
            target = source._replace(scales=take_pixels(self.target.scales, pixels))
        within = self._replace(source=source, axes=axes, target=target, size=len(old_numbers))
        return within, self._replace(source=outer)


def _take_simplices(terminal: Terminal, pixels: Integers, touched: Bytes) -> Terminal:
    """Return the terminal of some of the pixels, and mark the vertices that they touch."""
    shape = (whole_blocks(len(pixels)) // BLOCK, *terminal.vertices.shape[1:])
    vertices, weights = aligned(shape, np.int32), aligned(shape)
    vertices[-1:], weights[-1:] = 0, 0
    taken = Terminal(vertices, weights, take_pixels(terminal.scales, pixels))
    _gather(terminal, pixels, taken, touched)
    return taken


@kernel
def _gather(old: Terminal, pixels: Integers, new: Terminal, touched: Bytes) -> None:
    """Copy some pixels' entries of (blocks, corners, BLOCK) tables, and mark their vertices."""
    for place in range(len(pixels)):
        if place % (BLOCK // 2) == 0:
            later = pixels[min(place + 4 * BLOCK, len(pixels) - 1)] // BLOCK
            for corner in range(old.vertices.shape[1]):
                v.prefetch(old.vertices[later], corner * BLOCK)
                v.prefetch(old.weights[later], corner * BLOCK)
        block, lane = divmod(np.uintp(pixels[place]), np.uintp(BLOCK))
        new_block, new_lane = divmod(np.uintp(place), np.uintp(BLOCK))
        for corner in range(old.vertices.shape[1]):
            vertex = old.vertices[block, corner, lane]
            new.vertices[new_block, corner, new_lane] = vertex
            new.weights[new_block, corner, new_lane] = old.weights[block, corner, lane]
            touched[np.uintp(vertex)] = 1


@kernel
def _renumber(vertices: Integers, numbers: Integers, out: Integers) -> None:
    for entry in range(len(vertices)):
        out[entry] = numbers[np.uintp(vertices[entry])]
