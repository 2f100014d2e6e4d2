"""The way that values take through one lattice, and the part of it that some pixels use."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from spcrf import vectors as v
from spcrf.engine.layout import BLOCK, take_pixels, whole_blocks
from spcrf.engine.memory import aligned
from spcrf.jit import kernel

_FLAGS = 64  # Marks are scanned this many at a time.


@dataclass(frozen=True)
class Route:
    """A lattice's tables, as `vertices.embed` describes them, with one term's factors."""

    vertices: np.ndarray
    weights: np.ndarray
    neighbours: np.ndarray
    before: np.ndarray  # One plane: each pixel's factor on the way in.
    after: np.ndarray  # And on the way out.
    gain: float = 1.0
    matrix: np.ndarray | None = None  # Mixes the labels, at the vertices.

    def among(self, pixels: np.ndarray) -> tuple["Route", np.ndarray]:
        """Return the route that carries the same messages between these pixels alone.

        Also returns the old number of each of its vertices.
        """
        shape = (whole_blocks(len(pixels)) // BLOCK, *self.vertices.shape[1:])
        vertices, weights = aligned(shape, np.int32, zeroed=True), aligned(shape, zeroed=True)
        touched = np.zeros(self.neighbours.shape[2] + _FLAGS, np.uint8)
        _take_simplices(self.vertices, self.weights, pixels, vertices, weights, touched)

        old_numbers = self._on_paths(touched)
        numbers = np.zeros(len(touched), np.int32)
        numbers[old_numbers] = np.arange(len(old_numbers))
        neighbours = aligned(
            (*self.neighbours.shape[:2], whole_blocks(len(old_numbers))), np.int32, zeroed=True
        )
        _take_neighbours(self.neighbours, old_numbers, numbers, neighbours)
        _renumber(vertices.reshape(-1), numbers)
        before = take_pixels(self.before, pixels)
        route = replace(
            self,
            vertices=vertices,
            weights=weights,
            neighbours=neighbours,
            before=before,
            after=before if self.after is self.before else take_pixels(self.after, pixels),
        )
        return route, old_numbers

    def _on_paths(self, touched: np.ndarray) -> np.ndarray:
        """List the vertices that the blur passes on its way from a touched one to a touched one."""
        touched[0] = 1
        reached = [touched]
        for along in self.neighbours[:-1]:
            reached.append(_with_neighbours(reached[-1], along))
        on_path = returning = touched
        for along, before_step in zip(self.neighbours[:0:-1], reached[:0:-1], strict=True):
            returning = _with_neighbours(returning, along) & before_step
            on_path = on_path | returning
        return np.flatnonzero(on_path.view(bool))


def _with_neighbours(marks: np.ndarray, neighbours: np.ndarray) -> np.ndarray:
    grown = marks.copy()
    _mark_neighbours(marks, neighbours, grown)
    return grown


@kernel
def _mark_neighbours(marks: Any, neighbours: Any, grown: Any) -> None:
    for first in range(0, neighbours.shape[1], _FLAGS):
        marked = v.bits(v.load(marks, first, _FLAGS) != 0)
        while marked:
            vertex = np.uintp(first + v.first_bit(marked))
            grown[np.uintp(neighbours[0, vertex])] = grown[np.uintp(neighbours[1, vertex])] = 1
            marked &= marked - 1


@kernel
def _take_simplices(
    vertices: Any, weights: Any, pixels: Any, new_vertices: Any, new_weights: Any, touched: Any
) -> None:
    for place in range(len(pixels)):
        block, lane = divmod(np.uintp(pixels[place]), np.uintp(BLOCK))
        new_block, new_lane = divmod(np.uintp(place), np.uintp(BLOCK))
        for corner in range(vertices.shape[1]):
            vertex = vertices[block, corner, lane]
            new_vertices[new_block, corner, new_lane] = vertex
            new_weights[new_block, corner, new_lane] = weights[block, corner, lane]
            touched[np.uintp(vertex)] = 1


@kernel
def _renumber(vertices: Any, numbers: Any) -> None:
    for entry in range(len(vertices)):
        vertices[entry] = numbers[np.uintp(vertices[entry])]


@kernel
def _take_neighbours(neighbours: Any, old_numbers: Any, numbers: Any, out: Any) -> None:
    for axis in range(len(neighbours)):
        for side in range(2):
            for vertex in range(len(old_numbers)):
                neighbour = neighbours[axis, side, np.uintp(old_numbers[vertex])]
                out[axis, side, vertex] = numbers[np.uintp(neighbour)]
