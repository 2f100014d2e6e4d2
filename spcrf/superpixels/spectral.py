"""Spectral clustering of a bipartite graph, by Transfer Cut and k-means."""

import numpy as np
from scipy import linalg, sparse
from scipy.sparse.linalg import eigsh

from spcrf._shared.typing import Doubles, Integers

# Up to this many columns, a dense eigensolver is as quick as a sparse one.
DENSE_SIZE = 300
# The eigenvalues wanted crowd just above 0; inverting about this point spreads them out.
SHIFT = -1e-6
MOST_KMEANS_STEPS = 300


def transfer_cut(ties: sparse.csr_array, repeats: Doubles, count: int) -> tuple[Doubles, Doubles]:
    """Solve a bipartite graph's normalised cut on its small side, and transfer it to the other.

    `ties` are the (X, Y) weights between the sides, and `repeats` how many equal nodes each of the
    X rows stands for. Returns the whole graph's `count` smallest eigenvalues, at most Y, in rising
    order; and their (X, count) eigenvectors on the X side, the constant one included.
    """
    walk = sparse.diags_array(1 / ties.sum(axis=1)) @ ties
    small = ties.T @ sparse.diags_array(repeats) @ walk
    scale = sparse.diags_array(small.sum(axis=1) ** -0.5)
    laplacian = sparse.eye_array(small.shape[0]) - scale @ small @ scale
    values, vectors = _lowest_eigenpairs((laplacian + laplacian.T) / 2, count)
    # An eigenvalue of 1 has nothing to transfer: the floor keeps its rounding errors small.
    kept = np.sqrt(np.maximum(1 - values, 1e-12))
    return 1 - kept, walk @ (scale @ vectors) / kept


def _lowest_eigenpairs(matrix: sparse.csr_array, count: int) -> tuple[Doubles, Doubles]:
    size = matrix.shape[0]
    if size <= max(DENSE_SIZE, 8 * count):
        return linalg.eigh(matrix.toarray(), subset_by_index=(0, count - 1))
    start = np.random.default_rng(0).standard_normal(size)
    values, vectors = eigsh(matrix.tocsc(), count, sigma=SHIFT, v0=start)
    order = np.argsort(values)
    return values[order], vectors[:, order]


def cluster_directions(rows: Doubles, weights: Doubles, count: int, first: int) -> Integers:
    """Label (n, d) rows, scaled to unit length, by weighted k-means. A cluster may be empty.

    The first centre is row `first`, and each further one the row farthest from those before it.
    """
    points = rows / (np.linalg.norm(rows, axis=1, keepdims=True) + 1e-10)
    centres = np.empty((count, points.shape[1]))
    likeness = np.full(len(points), -np.inf)
    for index in range(count):
        centres[index] = points[likeness.argmin() if index else first]
        likeness = np.maximum(likeness, points @ centres[index])

    labels = np.full(len(points), -1)
    for _ in range(MOST_KMEANS_STEPS):
        nearest = (points @ centres.T - np.square(centres).sum(axis=1) / 2).argmax(axis=1)
        if np.array_equal(nearest, labels):
            break
        labels = nearest
        members = sparse.coo_array(
            (weights, (labels, np.arange(len(points)))), (count, len(points))
        )
        totals = members.sum(axis=1)[:, None]
        np.divide(members @ points, totals, out=centres, where=totals > 0)
    return labels
