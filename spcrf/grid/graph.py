"""The graphs that inference runs on."""

from functools import lru_cache

import numpy as np
from numpy.typing import ArrayLike

from spcrf._shared.checks import as_number
from spcrf._shared.errors import InputError


class Graph:
    """An undirected graph, indexed for message passing.

    Parameters
    ----------
    size
        The number of nodes.
    edges
        (E, 2) node numbers. List each edge once.
    order
        (size,) the order in which a sweep visits the nodes. By default, counting order.

    Attributes
    ----------
    ends : (2E,) ndarray
        The node at each edge end. End ``k`` belongs to edge ``k // 2`` and faces end ``k ^ 1``.
    incident, starts : ndarray
        The ends at node ``i`` are ``incident[starts[i]:starts[i + 1]]``.
    """

    def __init__(self, size: int, edges: ArrayLike, order: ArrayLike | None = None) -> None:
        size = as_number(size, "a graph's size", int, 0)
        edges = np.asarray(edges) if np.size(edges) else np.empty((0, 2), np.int32)
        if edges.ndim != 2 or edges.shape[1] != 2 or edges.dtype.kind not in "iu":
            raise InputError(f"edges must be (E, 2) integers, not {edges.shape} {edges.dtype}")
        if edges.size and not 0 <= edges.min() <= edges.max() < size:
            raise InputError(f"edges must join nodes numbered from 0 to {size - 1}")
        if (edges[:, 0] == edges[:, 1]).any():
            raise InputError("an edge joins a node to itself: remove it")
        nodes = np.arange(size)
        if order is not None and not np.array_equal(np.sort(order, axis=None), nodes):
            raise InputError(f"the order must list each of the {size} nodes once")
        self.size = size
        self.order = np.ravel(nodes if order is None else order).astype(np.uint32)
        self.edges = np.array(edges, np.uint32, order="C")
        self.ends = self.edges.ravel()
        self.incident = np.argsort(self.ends, kind="stable").astype(np.uint32)
        self.starts = np.zeros(size + 1, np.uint32)
        self.starts[1:] = np.cumsum(np.bincount(self.ends, minlength=size))
        self.links = self.order, self.starts, self.incident, self.ends

    def products(self, values: np.ndarray) -> np.ndarray:
        """Return, for each edge, the product of the (N,) ``values`` at its two nodes."""
        return values.take(self.edges[:, 0]) * values.take(self.edges[:, 1])

    @staticmethod
    @lru_cache(maxsize=4)
    def lattice(rows: int, columns: int) -> "Graph":
        """Return the 4-neighbour lattice: nodes row by row, edges across and then edges down."""
        nodes = np.arange(rows * columns, dtype=np.uint32).reshape(rows, columns)
        across = np.stack([nodes[:, :-1], nodes[:, 1:]], axis=-1).reshape(-1, 2)
        down = np.stack([nodes[:-1], nodes[1:]], axis=-1).reshape(-1, 2)
        # In raster order, strong couplings would carry the first corner's label over the image.
        black = np.not_equal.outer(np.arange(rows) % 2, np.arange(columns) % 2)
        checkerboard = np.concatenate([nodes[~black], nodes[black]])
        return Graph(nodes.size, np.concatenate([across, down]), checkerboard)
