"""Bipartite graph partitioning of superpixels: a few large segments from many small ones.

Li, Wu and Chang, "Segmentation using superpixels: a bipartite graph partitioning approach", 2012.
"""

import math
from collections.abc import Sequence

import numpy as np
from scipy import sparse
from skimage.color import rgb2lab

from spcrf._shared.colors import Colors
from spcrf._shared.typing import Bools, Floats, Integers
from spcrf.superpixels.ids import joint_codes, number_from_zero, segment_means
from spcrf.superpixels.meanshift import meanshift
from spcrf.superpixels.regions import touching_pairs
from spcrf.superpixels.scikit import as_rgb_or_bands, felzenszwalb
from spcrf.superpixels.spectral import cluster_directions, transfer_cut

MEMBERSHIP_WEIGHT = 1e-3  # the paper's alpha
COLOR_FALLOFF = 20.0  # its beta
WEAKEST_LINK = 1e-5

MEANSHIFT_COLOR_RADII = (7.0, 9.0, 11.0)
# Felzenszwalb's (sigma, scale, min_size), for images of little and of much colour variance.
PLAIN_LAYERS = ((0.5, 100, 50), (0.8, 200, 100))
VARIED_LAYERS = ((0.8, 150, 50), (0.8, 200, 100), (0.8, 300, 100))


def bgps(colors: Colors, *, count: int) -> Integers:
    """Cut an image into at most `count` segments, which need not be connected."""
    if colors.valid is not None and not colors.valid.any():
        return np.zeros(colors.shape, np.int32)
    lab = lab_colors(colors)
    return SuperpixelGraph(superpixel_layers(colors, lab), lab, colors.valid).cut(count)


def lab_colors(colors: Colors) -> Floats:
    """Return CIELAB for grey and RGB, and other bands on the scale of its lightness."""
    values = as_rgb_or_bands(colors)
    bands = values.shape[-1]
    return rgb2lab(values) if bands == 3 else values * (100 / math.sqrt(bands))


def superpixel_layers(colors: Colors, lab: Floats) -> list[Integers]:
    """Return the paper's three mean-shift layers, then its two or three Felzenszwalb layers."""
    variances = [band.var() for band in np.moveaxis(lab, -1, 0)]
    plain = sum(variances) < 500 or (len(variances) == 3 and sum(variances[1:]) < 100)
    return [
        meanshift(colors, (1.0, 1.0), spatial_radius=7, color_radius=radius, min_size=100)
        for radius in MEANSHIFT_COLOR_RADII
    ] + [
        felzenszwalb(colors, sigma=sigma, scale=scale, min_size=min_size)
        for sigma, scale, min_size in (PLAIN_LAYERS if plain else VARIED_LAYERS)
    ]


class SuperpixelGraph:
    """Ties each pixel to its superpixels, and each superpixel to its most alike neighbours.

    Pixels that share all their superpixels have the same row, so one *cell* stands for them.

    Attributes
    ----------
    cells : (H, W) int32
        Each pixel's cell. Nodata has the last number, and no row.
    ties : (cells + S, S) sparse array
        The rows of the cells, then those of the superpixels.
    repeats : (cells + S,) array
        How many nodes each row stands for.
    """

    def __init__(self, layers: Sequence[Integers], lab: Floats, valid: Bools | None) -> None:
        pixels = np.arange(layers[0].size) if valid is None else np.flatnonzero(valid)
        _, examples, cells, sizes = np.unique(
            joint_codes(layers).ravel()[pixels],
            return_index=True,
            return_inverse=True,
            return_counts=True,
        )
        self.cells = np.full(layers[0].shape, len(sizes), np.int32)
        self.cells.ravel()[pixels] = cells

        memberships, affinities = [], []
        for layer in layers:
            # Superpixels of nodata hold no cell, and drop out here.
            present, holders = np.unique(layer.ravel()[pixels[examples]], return_inverse=True)
            memberships.append(sparse.eye_array(len(present), format="csr")[holders])
            affinities.append(_affinities(layer, lab, present))
        links = sparse.block_diag(affinities)
        self.ties = sparse.vstack([MEMBERSHIP_WEIGHT * sparse.hstack(memberships), links], "csr")
        self.repeats = np.concatenate([sizes, np.ones(links.shape[0])])

    def cut(self, count: int) -> Integers:
        """Return the (H, W) ids of at most `count` segments, and one more for any nodata."""
        superpixels = self.ties.shape[1]
        cell_count = len(self.repeats) - superpixels
        if count >= cell_count:
            return self.cells
        count = min(count, superpixels)
        _, vectors = transfer_cut(self.ties, self.repeats, count)
        first = self.cells[self.cells < cell_count][0]
        clusters = cluster_directions(vectors[:cell_count], self.repeats[:cell_count], count, first)
        return number_from_zero(np.append(clusters, count)[self.cells])


def _affinities(layer: Integers, lab: Floats, present: Integers) -> sparse.sparray:
    """Link each of the `present` superpixels to itself and to its most alike neighbour."""
    size = len(present)
    pairs = touching_pairs(layer[None].view(np.uint32))
    pairs = np.searchsorted(present, np.sort(pairs[np.isin(pairs, present).all(axis=1)], axis=1))
    a, b = np.divmod(np.unique(pairs[:, 0] * size + pairs[:, 1]), size)
    if len(a) == 0:
        return sparse.eye_array(size)

    means = segment_means(lab, layer, None)[present]
    distances = np.linalg.norm(means[a] - means[b], axis=1)
    # The authors also subtract the least distance, which welds a pair however unlike they are.
    distances /= distances.max() or 1
    nearest = np.full(size, np.inf)
    np.minimum.at(nearest, a, distances)
    np.minimum.at(nearest, b, distances)
    kept = (distances == nearest[a]) | (distances == nearest[b])
    weights = np.exp(-COLOR_FALLOFF * distances[kept]) + WEAKEST_LINK
    upper = sparse.coo_array((weights, (a[kept], b[kept])), shape=(size, size))
    return upper + upper.T + sparse.eye_array(size)
