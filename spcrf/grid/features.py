"""Node and edge features of an image, after Kumar and Hebert's discriminative random fields."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from spcrf._shared.errors import InputError
from spcrf.grid.graph import Graph

MAX_SCALE = 100


@dataclass(frozen=True)
class Case:
    """One image, or any other graph, as the model sees it.

    Attributes
    ----------
    graph : Graph
    node_features : (F, N) ndarray
    edge_features : (G, E) ndarray
    """

    graph: Graph
    node_features: np.ndarray
    edge_features: np.ndarray

    def potentials(self, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the (N,) fields and (E,) couplings of (F + G,) ``weights``, node weights first."""
        split = len(self.node_features)
        return weights[:split] @ self.node_features, weights[split:] @ self.edge_features

    def statistics(self, at_nodes: np.ndarray, at_edges: np.ndarray) -> np.ndarray:
        """Return the (F + G,) sums of the features, weighted by (N,) and (E,) values."""
        return np.concatenate([self.node_features @ at_nodes, self.edge_features @ at_edges])


Features = Callable[[np.ndarray], Case]


@dataclass(frozen=True)
class KumarHebert:
    """Features ``(1, f)`` of a pixel with values ``f``, and ``(1, |f - g|)`` of two neighbours.

    Parameters
    ----------
    scales
        ``f`` holds the channels, then their Gaussian means at each of these sigmas, in pixels.
        With ``()`` it is the channels alone, as in the CRF2D toolbox.
    quadratic_nodes, quadratic_edges
        Append every product of two of the values.
    normalized
        Follow the toolbox's code rather than its manual: scale quadratic node features to
        unit length; for an edge, expand before taking the difference and scale that to unit length.
    """

    scales: Sequence[float] = (1.0, 4.0)
    quadratic_nodes: bool = False
    quadratic_edges: bool = False
    normalized: bool = False

    def __post_init__(self) -> None:
        if not all(0 < scale <= MAX_SCALE for scale in self.scales):
            raise InputError(f"`scales=` must be over 0 and at most {MAX_SCALE}, not {self.scales}")
        object.__setattr__(self, "scales", tuple(self.scales))

    def counts(self, channels: int) -> tuple[int, int]:
        """Return the number of node features and of edge features."""
        values = channels * (1 + len(self.scales))
        linear, products = 1 + values, values * (values + 1) // 2
        return linear + products * self.quadratic_nodes, linear + products * self.quadratic_edges

    def __call__(self, image: np.ndarray) -> Case:
        """Return the features of a (D, H, W) image on its 4-neighbour lattice."""
        from scipy.ndimage import gaussian_filter

        _, rows, columns = image.shape
        graph = Graph.lattice(rows, columns)
        means = [gaussian_filter(image, scale, output=float, axes=(1, 2)) for scale in self.scales]
        values = np.concatenate([image, *means], dtype=float).reshape(-1, graph.size)

        nodes = _expand(values, self.quadratic_nodes)
        if not self.normalized:
            return Case(graph, nodes, _expand(_contrast(values, graph), self.quadratic_edges))

        if self.quadratic_nodes:
            nodes = _unit_length(nodes)
        edges = _unit_length(_contrast(_expand(values, self.quadratic_edges), graph))
        edges[0] = 1
        return Case(graph, nodes, edges)


def _expand(values: np.ndarray, quadratic: bool) -> np.ndarray:
    rows = [np.ones((1, values.shape[1])), values]
    if quadratic:
        rows += [values[index] * values[index:] for index in range(len(values))]
    return np.concatenate(rows)


def _contrast(values: np.ndarray, graph: Graph) -> np.ndarray:
    return np.abs(values.take(graph.edges[:, 0], axis=1) - values.take(graph.edges[:, 1], axis=1))


def _unit_length(features: np.ndarray) -> np.ndarray:
    lengths = np.linalg.norm(features, axis=0)
    return features / np.where(lengths > 0, lengths, 1)
