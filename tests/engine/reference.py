"""Slow, obvious versions of what the engine does, in float64."""

import numpy as np
from scipy.special import softmax


def simplex(feature):
    """Return the corners of the simplex around one point, and its barycentric weights."""
    d = len(feature)
    scaled = feature * (d + 1) * np.sqrt(2 / 3) / np.sqrt(np.arange(1, d + 1) * np.arange(2, d + 2))
    point = np.array([scaled[j:].sum() - (j * scaled[j - 1] if j else 0) for j in range(d + 1)])
    origin = np.rint(point / (d + 1)).astype(int) * (d + 1)
    rank = np.argsort(np.argsort(origin - point, kind="stable")) + origin.sum() // (d + 1)
    origin += (d + 1) * ((rank < 0).astype(int) - (rank > d))
    rank %= d + 1
    corners = np.array([origin + k - (d + 1) * (rank > d - k) for k in range(d + 1)])
    weights = np.linalg.lstsq(np.vstack([corners.T, np.ones(d + 1)]), [*point, 1])[0]
    return [tuple(corner) for corner in corners], weights


def lattice_matrix(features):
    """Return the (N, N) matrix of the lattice filter for (d, N) features."""
    d, points = features.shape
    simplices = [simplex(feature) for feature in features.T.astype(float)]
    numbers = {corner: None for corners, _ in simplices for corner in corners}
    numbers = {corner: number for number, corner in enumerate(numbers)}
    splat = np.zeros((len(numbers), points))
    for point, (corners, weights) in enumerate(simplices):
        splat[[numbers[corner] for corner in corners], point] = weights

    values = splat
    for step in 1 - (d + 1) * np.eye(d + 1, dtype=int):
        blurred = values.copy()
        for corner, number in numbers.items():
            for neighbour in tuple(corner + step), tuple(corner - step):
                if neighbour in numbers:
                    blurred[number] += values[numbers[neighbour]] / 2
        values = blurred
    return splat.T @ values / (1 + 2.0**-d)


def normalized(matrix, normalization):
    density = matrix.sum(axis=1)
    return {
        "NONE": matrix,
        "BEFORE": matrix / density,
        "AFTER": matrix / density[:, None],
        "SYMMETRIC": matrix / np.sqrt(np.outer(density, density)),
    }[normalization.name]


def mean_field(logits, terms, iterations, q=None):
    """Run mean field on (L, N) logits; each term is an (L, L) reward and an (N, N) kernel."""
    q = softmax(logits, axis=0) if q is None else q
    for _ in range(iterations):
        q = softmax(logits + sum(reward @ q @ kernel.T for reward, kernel in terms), axis=0)
    return q
