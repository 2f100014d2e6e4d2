"""Regions of an image, which merge with their neighbours for their colour or for being small."""

from typing import NamedTuple

import numpy as np
from numba import float32, uint32, uint64

from spcrf._compile.jit import inline, kernel
from spcrf._compile.vectors import load, store, total
from spcrf._shared.typing import Floats, Integers

# Colours are stored in groups of this many bands, one vector each.
GROUP = 4

# The colour of nodata: too far from every real colour to merge with it.
NOWHERE = 1e6
_UNREACHABLE = (NOWHERE / 2) ** 2


class Forest(NamedTuple):
    """Union-find trees. A root is its tree's lowest member, and holds its size and mean colour."""

    parents: Integers  # (R,) uint32
    sizes: Integers  # (R,) uint32
    colors: Floats  # (G, R or more, GROUP)


class Regions:
    """Regions, numbered in raster order, and the pairs of them that touch.

    `sizes` and `colors` are as in a `Forest`. `edges` is (E, 2) uint32, and may list a pair more
    than once. Merging overwrites all three arrays.
    """

    def __init__(self, sizes: Integers, colors: Floats, edges: Integers) -> None:
        self.sizes, self.colors, self.edges = sizes, colors, edges
        self._renumberings: list[Integers] = [np.arange(len(sizes), dtype=np.uint32)]

    def fuse(self, distance: float) -> None:
        """Merge the ends of each edge in turn, if their means are by then within `distance`."""
        forest = self._new_forest()
        _fuse(forest, self.edges, distance**2)
        self._settle(forest)

    def prune(self, min_size: int) -> None:
        """Merge small regions with their nearest neighbour in colour, until none has one."""
        while self.sizes.min() < min_size:
            forest, count = self._new_forest(), len(self.sizes)
            _join_small(forest, self.edges, min(min_size, 2**32), np.empty(count, np.uint64))
            self._settle(forest)
            if len(self.sizes) == count:
                break

    def numbers(self) -> Integers:
        """Return the present number of each region that there was at the start."""
        numbers = self._renumberings[-1]
        for earlier in self._renumberings[-2::-1]:
            numbers = numbers.take(earlier)
        return numbers

    def _new_forest(self) -> Forest:
        return Forest(np.arange(len(self.sizes), dtype=np.uint32), self.sizes, self.colors)

    def _settle(self, forest: Forest) -> None:
        self.sizes = self.sizes[: _renumber(forest)]
        self.edges = self.edges[: _renumber_edges(self.edges, forest.parents)]
        self._renumberings.append(forest.parents)


def grow(colors: Floats, shape: tuple[int, ...], distance: float) -> tuple[Integers, Regions]:
    """Fuse the pixels of a (D, H, W) grid in raster order; return their ids and the regions."""
    ids = np.arange(np.prod(shape), dtype=np.uint32)
    forest = Forest(ids, np.ones_like(ids), colors)
    _grow(forest, shape, distance**2)
    count = _renumber(forest)
    ids = ids.reshape(shape)
    return ids, Regions(forest.sizes[:count], colors, touching_pairs(ids))


def touching_pairs(ids: Integers) -> Integers:
    """List the (E, 2) ids that share a side in a (D, H, W) uint32 map, some more than once."""
    edges = np.empty((ids.size * (2 if len(ids) == 1 else 3) + 1, 2), np.uint32)
    return edges[: _list_edges(ids, edges)]


@inline
def root(parents: Integers, member: int) -> int:
    root = parents[parents[member]]
    while parents[root] != root:
        parents[root] = parents[parents[root]]
        root = parents[root]
    parents[member] = root
    return root


@inline
def _distance(colors: Floats, a: int, b: int) -> np.float32:
    distance = float32(0)
    for group in range(len(colors)):
        start = group * colors.shape[1]
        gap = load(colors, (start + a) * GROUP, GROUP) - load(colors, (start + b) * GROUP, GROUP)
        distance += total(gap * gap)
    return distance


@inline
def _merge(forest: Forest, a: int, b: int) -> None:
    parents, sizes, colors = forest
    kept, lost = min(a, b), max(a, b)
    parents[lost] = kept
    sizes[kept] += sizes[lost]
    share = float32(sizes[lost]) / float32(sizes[kept])
    for group in range(len(colors)):
        start = group * colors.shape[1]
        color = load(colors, (start + kept) * GROUP, GROUP)
        gap = load(colors, (start + lost) * GROUP, GROUP) - color
        store(colors, (start + kept) * GROUP, color + gap * share)


@inline
def _merge_if_near(forest: Forest, a: int, b: int, limit: float) -> int:
    """Merge two roots if their squared distance is under `limit`. Return the root of `a`."""
    if a != b and _distance(forest.colors, a, b) < limit:
        _merge(forest, a, b)
        return min(a, b)
    return a


@kernel
def _grow(forest: Forest, shape: tuple[int, int, int], limit: float) -> None:
    depth, height, width = shape
    for row in range(depth * height):
        region = uint32(row * width)
        for pixel in range(row * width, (row + 1) * width):
            region = _merge_if_near(forest, uint32(pixel), region, limit)
            if row % height:
                above = root(forest.parents, uint32(pixel - width))
                region = _merge_if_near(forest, region, above, limit)
            if row >= height:
                behind = root(forest.parents, uint32(pixel - width * height))
                region = _merge_if_near(forest, region, behind, limit)


@kernel
def _fuse(forest: Forest, edges: Integers, limit: float) -> None:
    for edge in range(len(edges)):
        a, b = root(forest.parents, edges[edge, 0]), root(forest.parents, edges[edge, 1])
        _merge_if_near(forest, a, b, limit)


@inline
def _rank(distance: float | np.float32) -> np.uint64:
    """Put a distance above the 32 bits of a region's number, so that one `min` compares both."""
    return uint64(np.float32(distance).view(np.uint32)) << uint64(32)


@kernel
def _join_small(forest: Forest, edges: Integers, min_size: int, nearest: Integers) -> None:
    parents, sizes, colors = forest
    for region in range(len(sizes)):
        # A large region is its own nearest, and so is a small one with only nodata around it.
        nearest[region] = _rank(_UNREACHABLE if sizes[region] < min_size else 0) | uint64(region)
    for edge in range(len(edges)):
        a, b = edges[edge, 0], edges[edge, 1]
        rank = _rank(_distance(colors, a, b) + float32(1e-30))  # never a tie with that 0
        nearest[a] = min(nearest[a], rank | b)
        nearest[b] = min(nearest[b], rank | a)
    for region in range(len(sizes)):
        a, b = root(parents, uint32(region)), root(parents, uint32(nearest[region]))
        if a != b:
            _merge(forest, a, b)


# The kernels below write every candidate and count only those to keep, which saves branches.


@kernel
def _renumber(forest: Forest) -> np.uint32:
    """Move the roots to the front and count them. The parents become the new numbers."""
    parents, sizes, colors = forest
    count = uint32(0)
    for member in range(len(parents)):
        parent = parents[member]
        parents[member] = count
        parents[member] = parents[parent]
        sizes[count] = sizes[member]
        for group in range(len(colors)):
            start = group * colors.shape[1]
            store(colors, (start + count) * GROUP, load(colors, (start + member) * GROUP, GROUP))
        count = uint32(count + (parent == member))
    return count


@inline
def _append(edges: Integers, count: np.uint32, a: int, b: int, keep: bool) -> np.uint32:
    edges[count, 0], edges[count, 1] = a, b
    return uint32(count + (keep & (a != b)))


@kernel
def _renumber_edges(edges: Integers, numbers: Integers) -> np.uint32:
    count = uint32(0)
    for edge in range(len(edges)):
        count = _append(edges, count, numbers[edges[edge, 0]], numbers[edges[edge, 1]], True)
    return count


@kernel
def _list_edges(ids: Integers, edges: Integers) -> np.uint32:
    """A pair is left out where the parallel pair one step back lists the same two regions."""
    depth, height, width = ids.shape
    count = uint32(0)
    for layer in range(depth):
        for row in range(height):
            left = up_left = back_left = ids[layer, row, 0]
            for column in range(width):
                here, up = ids[layer, row, column], ids[layer, max(row - 1, 0), column]
                repeated = (row > 0) & (here == up) & (left == up_left)
                count = _append(edges, count, here, left, not repeated)
                count = _append(edges, count, here, up, (here != left) | (up != up_left))
                if layer:
                    back = ids[layer - 1, row, column]
                    count = _append(edges, count, here, back, (here != left) | (back != back_left))
                    back_left = back
                left, up_left = here, up
    return count
