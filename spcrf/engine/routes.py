"""The way that values take through one lattice, and the part of it that some pixels use."""

from typing import NamedTuple

import numpy as np

from spcrf._compile import vectors as v
from spcrf._compile.jit import kernel
from spcrf._shared.typing import Bytes, Floats, Integers
from spcrf.engine import chains
from spcrf.engine.layout import BLOCK, Plane, take_pixels, whole_blocks
from spcrf.engine.memory import aligned
from spcrf.engine.vertices import ROW, renumber


class Terminal(NamedTuple):
    """Where pixels meet a lattice: the tables of `vertices.embed`, and a plane of factors."""

    vertices: Integers
    weights: Floats
    scales: Plane


class Route(NamedTuple):
    """A filter: splat at the source, blur along each axis's chains, and slice at the target."""

    source: Terminal
    axes: chains.Axes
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
        axes, numbers, size = chains.between(self.axes, touched)
        source = target = outer._replace(vertices=aligned(outer.vertices.shape, np.int32))
        renumber(outer.vertices.ravel(), numbers, source.vertices.ravel(), 0, outer.vertices.size)
        if self.target is not self.source:
            target = source._replace(scales=take_pixels(self.target.scales, pixels))
        within = self._replace(source=source, axes=axes, target=target, size=size)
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
    each = old.vertices[0].size
    for place in range(len(pixels)):
        if place % (BLOCK // 2) == 0:
            later = pixels[min(place + 4 * BLOCK, len(pixels) - 1)] // BLOCK * each
            for entry in range(later, later + each, BLOCK):
                v.prefetch(old.vertices, entry)
                v.prefetch(old.weights, entry)
        source = pixels[place] // BLOCK * each + pixels[place] % BLOCK
        target = place // BLOCK * each + place % BLOCK
        for corner in range(0, each, BLOCK):
            vertex = v.load(old.vertices, source + corner, 1)
            v.store(new.vertices, target + corner, vertex)
            v.store(new.weights, target + corner, v.load(old.weights, source + corner, 1))
            touched[np.uint32(vertex[0]) // ROW] = 1
